use flow_core::prelude::*;

fragment! {
    halve(x) { derive { x = x / 2 }; apply halve(x); }
}

fn main() {}
