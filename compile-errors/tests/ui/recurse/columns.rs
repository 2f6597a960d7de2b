use flow_core::prelude::*;

fn main() -> flow_core::Result<()> {
    pipeline! {
        from { n = 1, depth = 0 };
        recurse { select { n = n + 1 }; };
    }
    .show()?;
    Ok(())
}
