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
    let _ = pipeline! { from "f.csv" as Flight; derive { n = row_number() }; };
    let _ = pipeline! { from "f.csv" as Flight; filter units > average(units); };
    let _ = pipeline! { from "f.csv" as Flight; derive { x = lag(units) }; };
    let _ = pipeline! { from "f.csv" as Flight; group by day { n = rank() }; };
    let _ = pipeline! { from "f.csv" as Flight; derive { x = max(units, 0) }; };
}
