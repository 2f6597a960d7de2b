use flow_core::prelude::*;

#[derive(Row)]
struct Sale {
    id: i64,
    net: i64,
}

fn above(limit: i64) -> Pipeline<'static, Sale> {
    pipeline! {
        from "sales.csv" as Sale;
        filter net > limit;
        into Sale;
    }
}

fn main() {}
