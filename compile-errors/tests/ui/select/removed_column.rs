use flow_core::prelude::*;

fn main() -> flow_core::Result<()> {
    let valor = 1;
    println!("{valor}");
    pipeline! {
        from "moves.csv" as { user: String, day: Date, valor: i64, note: Option<String> };
        select { user };
        filter valor > 0;
    }
    .show()?;
    Ok(())
}
