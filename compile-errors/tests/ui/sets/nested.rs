use flow_core::prelude::*;

fn main() -> flow_core::Result<()> {
    pipeline! {
        from "moves.csv" as { user: String, day: Date, valor: i64, note: Option<String> };
        group by rollup(user, cube(day, note)) { count() };
    }
    .show()?;
    Ok(())
}
