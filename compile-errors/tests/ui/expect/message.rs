use flow_core::prelude::*;

fn main() {
    let _ = pipeline! {
        from "sales.csv" as { id: i64, day: Date, net: Decimal, shop: Option<i64> };
        expect net > dec!(0), "a sale is positive";
    };
}
