use flow_core::prelude::*;

pub struct Move {
    pub valor: i64,
}

fn main() -> flow_core::Result<()> {
    pipeline! {
        from "moves.csv" as Move;
    }
    .show()?;
    Ok(())
}
