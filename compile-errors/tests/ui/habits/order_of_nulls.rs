use std::cmp::max;

use flow_core::prelude::*;

#[derive(Row)]
struct Pair {
    id: i64,
    a: Option<i64>,
    b: Option<i64>,
}

fn main() {
    let _ = pipeline! { from "f.csv" as Pair; filter a < b; };
    let _ = pipeline! { from "f.csv" as Pair; filter a >= Some(id); };
    let _ = pipeline! { from "f.csv" as Pair; filter (a, id) < (b, id); };
    let _ = pipeline! { from "f.csv" as Pair; filter (..b).contains(&a); };
    let _ = pipeline! { from "f.csv" as Pair; derive { x = a.min(b) }; };
    let _ = pipeline! { from "f.csv" as Pair; derive { x = a.or(b).clamp(a, b) }; };
    let _ = pipeline! { from "f.csv" as Pair; derive { x = a.cmp(&b).is_lt() }; };
    let _ = pipeline! { from "f.csv" as Pair; derive { x = max(a, b) }; };
    let _ = pipeline! { from "f.csv" as Pair; derive { x = [a, b].into_iter().min().unwrap() }; };
    let _ = pipeline! { from "f.csv" as Pair; filter { let less = |p, q| p < q; less(a, b) }; };
    let _ = pipeline! { from "f.csv" as Pair; filter holds!(a > b); };
    let _ = pipeline! { from "f.csv" as Pair; scan with best = None::<i64> { if best < a { best = a; } }; };
    let _ = pipeline! { from "f.csv" as Pair; filter a == b && (a, id) != (b, id) && [a, b].contains(&a) && a? < b?; };
}
