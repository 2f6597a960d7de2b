use flow_core::prelude::*;

fn main() -> flow_core::Result<()> {
    pipeline! {
        from { n = 1 };
        recurse { group by rollup(n) {}; };
    }
    .show()?;
    Ok(())
}
