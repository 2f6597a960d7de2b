use flow_core::prelude::*;

#[derive(Row)]
struct Sale {
    id: i64,
    net: i64,
}

fn main() {
    let _ = pipeline! {
        from "sales.csv" as Sale;
        apply Sale();
    };
}
