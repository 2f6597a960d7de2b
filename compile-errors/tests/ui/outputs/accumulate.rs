use flow_core::prelude::*;

fn main() {
    let sales = pipeline! { from "sales.csv" as { id: i64 }; accumulate { count() }; };
    let _ = sales.shared();
}
