use flow_core::prelude::*;

fragment! {
    latest(key, at) { distinct by key order by at desc; }
}

fn main() {}
