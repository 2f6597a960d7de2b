use flow_core::prelude::*;

fn main() {
    let _ = pipeline! {
        from "sales.csv" as { id: i64, day: Date, net: Decimal, shop: Option<i64> };
        derive { each = match id { 0 => net / 2, _ => net } };
    };
}
