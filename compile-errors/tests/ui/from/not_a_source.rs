use flow_core::prelude::*;

fn main() -> flow_core::Result<()> {
    pipeline! {
        from 42 as { a: i64 };
    }
    .show()?;
    Ok(())
}
