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
    let _ = pipeline! { from "f.csv" as Flight; filter delay < 0; };
    let _ = pipeline! { from "f.csv" as Flight; derive { x = delay + 1 }; };
    let _ = pipeline! { from "f.csv" as Flight; filter delay > units; };
    let _ = pipeline! { from "f.csv" as Flight; filter 60 <= delay; };
    let _ = pipeline! { from "f.csv" as Flight; derive { x = delay - other }; };
    let _ = pipeline! { from "f.csv" as Flight; filter delay == 0; };
    let _ = pipeline! { from "f.csv" as Flight; derive { x = units * 2 + delay }; };
    let _ = pipeline! { from "f.csv" as Flight; scan with total = 0 { total += units + delay; }; };
    let _ = pipeline! { from "f.csv" as Flight; left join p in { from "p.csv" as { n: i64, seats: i64 }; } on units == p.n; filter p.seats > 100; };
}
