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
    let _ = pipeline! { from "f.csv" as Flight; group by day { n = count(*) }; };
    let _ = pipeline! { from "f.csv" as Flight; group by day { n = count(distinct tailnum) }; };
    let _ = pipeline! { from "f.csv" as Flight; filter units > 0 and miles > 9.0; };
    let _ = pipeline! { from "f.csv" as Flight; filter units in [1, 2]; };
    let _ = pipeline! { from "f.csv" as Flight; filter delay != null; };
    let _ = pipeline! { from "f.csv" as Flight; filter delay is null; };
    let _ = pipeline! { from "f.csv" as Flight; derive { x = coalesce(delay, 0) }; };
    let _ = pipeline! { from "f.csv" as Flight; group by day { x = round(avg(units), 2) }; };
    let _ = pipeline! { from "f.csv" as Flight; select { *, y = 1 }; };
    let _ = pipeline! { from "f.csv" as Flight; group by day { n = count() }; having n > 1; };
    let _ = pipeline! { from "f.csv" as Flight; limit 10; };
    let _ = pipeline! { from "f.csv" as Flight; order by day desc; };
    let _ = pipeline! { from "f.csv" as Flight; let planes = { from "p.csv" as { tailnum: String }; }; join p in planes on tailnum; };
}
