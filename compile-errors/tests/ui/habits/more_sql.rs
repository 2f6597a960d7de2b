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
    let _ = pipeline! { from "f.csv" as Flight; where units > 0; };
    let _ = pipeline! { from "f.csv" as Flight; filter units between 1 and 9; };
    let _ = pipeline! { from "f.csv" as Flight; filter tailnum like "N%"; };
    let _ = pipeline! { from "f.csv" as Flight; filter units <> 3; };
    let _ = pipeline! { from "f.csv" as Flight; filter not delay.is_some(); };
    let _ = pipeline! { from "f.csv" as Flight; derive { x = case when units > 0 then 1 else 0 end }; };
    let _ = pipeline! { from "f.csv" as Flight; select { units * 2 as twice }; };
    let _ = pipeline! { from "f.csv" as Flight; group by day { sum(units) as total }; };
    let _ = pipeline! { from "f.csv" as Flight; derive { x = upper(tailnum) }; };
    let _ = pipeline! { from "f.csv" as Flight; derive { m = date_trunc("month", day) }; };
    let _ = pipeline! { from "f.csv" as Flight; window { n = sum(units) over (partition by day) }; };
    let _ = pipeline! { from "f.csv" as Flight; group by day { n = count() filter (where units > 0) }; };
    let _ = pipeline! { from "f.csv" as Flight; let planes = { from "p.csv" as { tailnum: String }; }; left outer join p in planes on tailnum == p.tailnum; };
    let _ = pipeline! { from "f.csv" as Flight; let planes = { from "p.csv" as { tailnum: String }; }; join p in planes using (tailnum); };
    let _ = pipeline! { from "f.csv" as Flight; select distinct tailnum; };
}
