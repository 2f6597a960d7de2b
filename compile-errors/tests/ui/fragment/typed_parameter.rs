use flow_core::prelude::*;

fragment! {
    above(limit: i64) { filter net > limit; }
}

fn main() {}
