use flow_core::prelude::*;

fn main() -> flow_core::Result<()> {
    pipeline! {
        from "moves.csv" as { user: String, day: Date, valor: i64, note: Option<String> };
        scan { emit! { user, valor }; emit! { user }; };
    }
    .show()?;
    Ok(())
}
