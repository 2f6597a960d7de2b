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
    let _ = pipeline! { from "f.csv" as Flight; asof join r in { from "r.csv" as { day: Date }; } on day == r.day; };
    let _ = pipeline! { from "f.csv" as Flight; full asof join r in { from "r.csv" as { day: Date }; } on day >= r.day; };
    let _ = pipeline! { from "f.csv" as Flight; asof join r in { from "r.csv" as { since: Date }; } on at >= r.since; };
}
