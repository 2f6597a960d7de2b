use flow_core::prelude::*;

fn main() {
    let _ = pipeline! {
        from "a.csv" as { day: Date, units: i64 };
        partition by year = day.year();
    };
}
