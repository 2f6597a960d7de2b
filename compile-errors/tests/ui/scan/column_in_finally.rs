use flow_core::prelude::*;

fn main() {
    let _ = pipeline! {
        from "sales.csv" as { id: i64, day: Date, net: Decimal, shop: Option<i64> };
        scan by shop order day with n = 0 { n += 1; } finally { emit! { shop, n, day }; };
    };
}
