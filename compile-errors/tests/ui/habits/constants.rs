use flow_core::prelude::*;

#[derive(Row)]
struct Flight {
    tailnum: String,
    at: Timestamp,
    day: Date,
    delay: Option<i64>,
    other: Option<i64>,
    units: i64,
    miles: f64,
    price: Decimal,
}

fn main() {
    let _ = pipeline! { from "f.csv" as Flight; filter day > date!("2025-02-30"); };
    let _ = pipeline! { from "f.csv" as Flight; filter day > date!("03/01/2025"); };
    let _ = pipeline! { from "f.csv" as Flight; filter price > dec!(1e40); };
    let _ = pipeline! { from "f.csv" as Flight; filter day > "2025-01-01"; };
}
