use flow_core::prelude::*;

fragment! {
    total() { aggregate { sum(net) }; }
}

fn main() {
    let _ = pipeline! {
        from "sales.csv" as { net: String };
        apply total();
    };
}
