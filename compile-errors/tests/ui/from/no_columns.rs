use flow_core::prelude::*;

fn main() -> flow_core::Result<()> {
    pipeline! {
        from "moves.csv";
        filter valor > 0;
    }
    .show()?;
    Ok(())
}
