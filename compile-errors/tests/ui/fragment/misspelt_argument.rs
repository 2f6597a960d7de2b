use flow_core::prelude::*;

fragment! {
    latest(key, at) { distinct by key order at desc; }
}

fn main() {
    let _ = pipeline! {
        from "sales.csv" as { id: i64, day: Date, net: Decimal, shop: Option<i64> };
        apply latest(id, dya);
    };
}
