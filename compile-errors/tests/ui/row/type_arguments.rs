use flow_core::prelude::*;

struct Sale<T>(T);

fn main() {
    let _ = pipeline! {
        from "sales.csv" as Sale<f64>;
    };
}
