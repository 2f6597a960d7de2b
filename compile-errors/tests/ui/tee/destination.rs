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
    let _ = pipeline! { from "f.csv" as Flight; tee { filter units > 0; }; };
    let _ = pipeline! { from "f.csv" as Flight; write "out.csv"; };
    let _ = pipeline! { from "f.csv" as Flight; tee { select { unit }; write "out.csv"; }; };
}
