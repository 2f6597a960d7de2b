use flow_core::prelude::*;

struct Longest;

fn main() -> flow_core::Result<()> {
    pipeline! {
        from "moves.csv" as { user: String, day: Date, valor: i64, note: Option<String> };
        aggregate { longest = Longest.of(user) };
    }
    .show()?;
    Ok(())
}
