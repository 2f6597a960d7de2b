use flow_core::prelude::*;

#[derive(Row)]
struct Line<T> {
    value: T,
}

fn main() {}
