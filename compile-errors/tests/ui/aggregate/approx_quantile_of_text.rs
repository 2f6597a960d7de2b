use flow_core::prelude::*;

fn main() {
    let _ = pipeline! {
        from "notes.csv" as { note: String };
        aggregate { middle = approx_quantile(note, 0.5) };
    };
}
