use flow_core::prelude::*;

fn main() -> flow_core::Result<()> {
    pipeline! {
        from "moves.csv" as { user: String, day: Date, valor: i64, note: Option<String> };
        group by grouping sets ((user, day), ()) { count() };
    }
    .show()?;
    Ok(())
}
