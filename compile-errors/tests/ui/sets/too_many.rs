use flow_core::prelude::*;

fn main() -> flow_core::Result<()> {
    pipeline! {
        from "moves.csv" as { user: String, day: Date, valor: i64, note: Option<String> };
        group by cube(a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8, i = 9, user, day, valor, note) { count() };
    }
    .show()?;
    Ok(())
}
