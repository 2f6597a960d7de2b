use flow_core::prelude::*;

#[derive(Row)]
struct Line {
    #[column(rename = "Value")]
    value: i64,
}

fn main() {}
