use flow_core::prelude::*;

#[derive(Row)]
struct Reading {
    #[column(epoch = "millis")]
    at: Timestamp,
}

#[derive(Row)]
struct Price {
    #[column(unit = "")]
    net: Decimal,
}

#[derive(Row)]
struct Wide {
    #[column(rest)]
    days: Vec<i64>,
}

fn main() {}
