use flow_core::prelude::*;

fn main() -> flow_core::Result<()> {
    pipeline! {
        let users = { from "users.csv" as { user: String, age: i32, note: String }; };
        from usres;
        select { age };
    }
    .show()?;
    Ok(())
}
