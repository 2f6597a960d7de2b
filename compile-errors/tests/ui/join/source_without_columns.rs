use flow_core::prelude::*;

fn main() {
    let _ = pipeline! {
        from "sales.csv" as { id: i64, day: Date, net: Decimal, shop: Option<i64> };
        join s in csv("shops.csv") on shop == s.id;
    };
}
