use flow_core::prelude::*;

fragment! {
    in_euros(amount, name) {
        filter amount > 0;
        derive { name = amount * rate };
    }
}

fn main() {
    let _ = pipeline! {
        from "sales.csv" as { net: i64, rate: f64 };
        apply in_euros(net, euros);
    };
}
