use flow_core::prelude::*;

fn main() -> flow_core::Result<()> {
    pipeline! {
        from { n = 1 };
        recurse { select { n = n.to_string() }; };
    }
    .show()?;
    Ok(())
}
