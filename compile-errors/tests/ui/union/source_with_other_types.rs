use flow_core::prelude::*;

fn main() {
    let _ = pipeline! {
        from "new.csv" as { id: i64 };
        union "old.csv" as { id: String };
    };
}
