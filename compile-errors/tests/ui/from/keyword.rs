use flow_core::prelude::*;

fn main() -> flow_core::Result<()> {
    pipeline! {
        from "a.csv" as { type: String };
    }
    .show()?;
    Ok(())
}
