use flow_core::prelude::*;

fn main() -> flow_core::Result<()> {
    pipeline! {
        from "files.csv" as { size: i64, path: std::path::PathBuf };
        filter size > 0;
        sort path;
    }
    .show()?;
    Ok(())
}
