use flow_core::prelude::*;

#[derive(Row)]
struct Sale {
    id: i64,
    net: i64,
}

fn large(sales: Pipeline<'_, Sale>) -> Pipeline<'_, Sale> {
    sales
}

fn main() {
    let _ = pipeline! {
        let sales = { from "sales.csv" as Sale; };
        from large(sales) as Sale;
    };
}
