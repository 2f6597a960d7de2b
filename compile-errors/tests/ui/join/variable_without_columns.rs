use flow_core::prelude::*;

fn main() {
    let shops = "shops.csv";
    let _ = pipeline! {
        from "sales.csv" as { id: i64, day: Date, net: Decimal, shop: Option<i64> };
        join s in shops on shop == s.id;
    };
}
