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
    let _ = pipeline! { from "f.csv" as Flight; window order day { x = moving(units, 3) }; };
    let _ = pipeline! { from "f.csv" as Flight; window { x = over_range(sum(units), 0..3) }; };
    let _ = pipeline! { from "f.csv" as Flight; window order day { x = over_range(sum(units), 0..3) }; };
    let _ = pipeline! { from "f.csv" as Flight; window order day { x = over_rows(sum(units), 3) }; };
    let _ = pipeline! { from "f.csv" as Flight; window order day { x = ntile() }; };
}
