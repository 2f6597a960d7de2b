use flow_core::prelude::*;

#[derive(Row)]
struct Note {
    note: String,
}

fn main() -> flow_core::Result<()> {
    pipeline! {
        from "moves.csv" as { user: String, day: Date, valor: i64, note: Option<String> };
        into Note;
    }
    .show()?;
    Ok(())
}
