use flow_core::prelude::*;

fn main() {
    let _ = pipeline! {
        let shops = { from "shops.csv" as { id: i64, city: String }; };
        from "sales.csv" as { id: i64, day: Date, net: Decimal, shop: Option<i64> };
        semi join one s in shops on shop == s.id;
    };
}
