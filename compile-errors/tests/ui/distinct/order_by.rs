use flow_core::prelude::*;

fn main() {
    let _ = pipeline! {
        from "sales.csv" as { id: i64, day: Date, net: Decimal, shop: Option<i64> };
        distinct by id order by day desc;
    };
}
