use flow_core::prelude::*;

fn main() -> flow_core::Result<()> {
    pipeline! {
        from "moves.csv" as { user: String, day: Date, valor: i64, note: Option<String> };
        scan by user with size = 0 { size += note?.len() as i64; };
    }
    .show()?;
    Ok(())
}
