use flow_core::prelude::*;

fn main() -> flow_core::Result<()> {
    pipeline! {
        from "moves.csv" as { user: String, day: Date, valor: i64, note: Option<String> };
        join u in users on user == u.user;
        filter u.age > 18;
    }
    .show()?;
    Ok(())
}
