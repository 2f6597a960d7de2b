use flow_core::prelude::*;

#[derive(Row)]
struct Total {
    valr: i64,
}

fn main() -> flow_core::Result<()> {
    pipeline! {
        from "moves.csv" as { user: String, day: Date, valor: i64, note: Option<String> };
        into Total;
    }
    .show()?;
    Ok(())
}
