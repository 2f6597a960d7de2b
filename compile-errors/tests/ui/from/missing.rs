use flow_core::prelude::*;

fn main() -> flow_core::Result<()> {
    pipeline! {
        filter true;
    }
    .show()?;
    Ok(())
}
