use flow_core::prelude::*;

#[derive(Row)]
struct Line {
    seen: std::collections::HashSet<i64>,
}

fn main() {}
