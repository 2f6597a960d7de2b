use flow_core::prelude::*;

fragment! {
    with_city(key) { join s in shops on key == s.id; }
}

fn main() {
    let _ = pipeline! {
        from "sales.csv" as { id: i64, day: Date, net: Decimal, shop: Option<i64> };
        apply with_city(shop);
    };
}
