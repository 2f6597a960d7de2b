#![deny(deprecated)]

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
    let _ = pipeline! { from "f.csv" as Flight; filter delay > other; };
    let _ = pipeline! { from "f.csv" as Flight; filter delay? > 60 || other? > 60; };
    let _ = pipeline! { from "f.csv" as Flight; filter !(units > 0 && delay? > 60); };
    let _ = pipeline! { from "f.csv" as Flight; filter delay == other && (units > 0 || delay? > 60) && (holds!(delay? > 1) || holds!(other? > 1)); };
}
