use flow_core::prelude::*;

fn main() {
    let _ = pipeline! {
        from "a.csv" as { #[column(file)] source: i64 };
    };
}
