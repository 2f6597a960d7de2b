use flow_core::prelude::*;

fn main() -> flow_core::Result<()> {
    pipeline! {
        from "a.csv" as { a: i64, a: String };
    }
    .show()?;
    Ok(())
}
