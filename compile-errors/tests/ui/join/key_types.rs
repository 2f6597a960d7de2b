use flow_core::prelude::*;

fn main() -> flow_core::Result<()> {
    pipeline! {
        let users = { from "users.csv" as { user: String, age: i32, note: String }; };
        from "moves.csv" as { user: String, day: Date, valor: i64, note: Option<String> };
        join u in users on valor == u.age;
        select { day };
    }
    .show()?;
    Ok(())
}
