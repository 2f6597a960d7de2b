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
    let _ = pipeline! { from "f.csv" as Flight; group by day { x = units.mean() }; };
    let _ = pipeline! { from "f.csv" as Flight; group by day { units.sum() }; };
    let _ = pipeline! { from "f.csv" as Flight; derive { m = at.month() }; };
    let _ = pipeline! { from "f.csv" as Flight; filter delay.is_null(); };
    let _ = pipeline! { from "f.csv" as Flight; derive { x = delay.fill_null(0) }; };
    let _ = pipeline! { from "f.csv" as Flight; filter units.is_in([1, 2]); };
    let _ = pipeline! { from "f.csv" as Flight; derive { x = units.cum_sum() }; };
    let _ = pipeline! { from "f.csv" as Flight; filter col("units") > 0; };
    let _ = pipeline! { from "f.csv" as Flight; select { (units + 1).alias("more") }; };
}
