use flow_core::prelude::*;

fn main() -> flow_core::Result<()> {
    pipeline! {
        from "moves.csv" as { user: String, day: Date, valor: i64, note: Option<String> };
        filter valr > 0;
    }
    .show()?;
    Ok(())
}
