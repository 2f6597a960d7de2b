use flow_core::prelude::*;

fn main() {
    let _ = pipeline! {
        from "a.csv" as { year: i64, units: i64 };
        partition by yaer;
    };
}
