use flow_core::prelude::*;

fn main() -> flow_core::Result<()> {
    pipeline! {
        from "moves.csv" as { user: String, day: Date, valor: i64, note: Option<String> };
        fold by user with n = 0 { emit! { n }; };
    }
    .show()?;
    Ok(())
}
