use flow_core::prelude::*;

#[derive(Row)]
struct Move {
    valor: i64,
}

fn main() -> flow_core::Result<()> {
    pipeline! {
        from vec![Move { valor: 1 }] as { valor: String };
    }
    .show()?;
    Ok(())
}
