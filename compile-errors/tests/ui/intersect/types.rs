use flow_core::prelude::*;

fn main() -> flow_core::Result<()> {
    pipeline! {
        let other = { from { valor = "none" }; };
        from "moves.csv" as { user: String, day: Date, valor: i64, note: Option<String> };
        select { valor };
        intersect other;
    }
    .show()?;
    Ok(())
}
