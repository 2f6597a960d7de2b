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
    let _ = pipeline! { from "f.csv" as Flight; derive { x = 1 - price }; };
    let _ = pipeline! { from "f.csv" as Flight; derive { x = units * price }; };
    let _ = pipeline! { from "f.csv" as Flight; derive { x = price * 0.5 }; };
    let _ = pipeline! { from "f.csv" as Flight; filter price > 100; };
    let _ = pipeline! { from "f.csv" as Flight; derive { x = miles / units }; };
    let _ = pipeline! { from "f.csv" as Flight; filter miles > 100; };
    let _ = pipeline! { from "f.csv" as Flight; derive { x = price * miles }; };
}
