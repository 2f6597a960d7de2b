use flow_core::prelude::*;

fn main() {
    let list = vec![1, 2];
    let _ = pipeline! {
        from "sales.csv" as { id: i64, day: Date, net: Decimal, shop: Option<i64> };
        filter list.contains(&shop);
    };
}
