use flow_core::prelude::*;

#[derive(Row)]
struct Sale {
    id: i64,
    net: i64,
}

fn none() -> Pipeline<'static, Sale> {
    let rows = Vec::<Sale>::new();
    pipeline! {
        from &rows as Sale;
        into Sale;
    }
}

fn main() {}
