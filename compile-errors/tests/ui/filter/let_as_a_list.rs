use flow_core::prelude::*;

fn main() {
    let _ = pipeline! {
        let known = { from "known.csv" as { id: i64 }; };
        from "sales.csv" as { id: i64, day: Date, net: Decimal, shop: Option<i64> };
        filter known.contains(&id);
    };
}
