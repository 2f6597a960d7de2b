use flow_core::prelude::*;

fn main() {
    let _ = pipeline! {
        let refunds = { from "refunds.csv" as { id: i64 }; };
        from "sales.csv" as { id: i64, day: Date, net: Decimal, shop: Option<i64> };
        filter exists(refunds);
    };
}
