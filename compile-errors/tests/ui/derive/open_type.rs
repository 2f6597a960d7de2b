use flow_core::prelude::*;

fn main() -> flow_core::Result<()> {
    pipeline! {
        from "notes.csv" as { note: String };
        derive { words = note.split(' ').collect() };
    }
    .show()?;
    Ok(())
}
