use flow_core::prelude::*;

fragment! {
    tidy(text) { derive { text = text.trim() }; }
    positive(x) { filter x > 0; }
}

fn main() {
    let _ = pipeline! {
        from "sales.csv" as { id: i64, day: Date, net: Decimal, shop: Option<i64> };
        apply tidy(id);
        apply positive(id);
    };
}
