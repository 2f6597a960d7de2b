use flow_core::prelude::*;

#[derive(Row)]
struct Sale {
    id: i64,
    net: i64,
}

fn all() -> Pipeline<'static, Sale> {
    pipeline! {
        from "sales.csv" as Sale;
        filter net > 0;
    }
}

fn main() {}
