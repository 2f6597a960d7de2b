use flow_core::prelude::*;

fn main() {
    let sales = pipeline! { from "sales.csv" as { id: i64 }; }.shared();
    let _ = pipeline! { from &sales as { net: i64 }; };
}
