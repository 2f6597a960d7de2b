use flow_core::prelude::*;

#[derive(Row)]
struct Note {
    user: String,
}

fn main() -> flow_core::Result<()> {
    pipeline! {
        from "moves.csv" as { user: String, day: Date, valor: i64, note: Option<String> };
        into Note;
        take 1;
    }
    .show()?;
    Ok(())
}
