use flow_core::prelude::*;

fn main() -> flow_core::Result<()> {
    pipeline! {
        from "input.csv" as { n: i64 };
        recurse { filter n < 3; aggregate { n = max(n).unwrap_or(0) + 1 }; };
    }
    .show()?;
    Ok(())
}
