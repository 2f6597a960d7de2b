//! From a database to a workbook: `cargo run --example database_to_workbook --features sqlite,excel -- [OUT.xlsx]`.
//! For PostgreSQL, put `postgres(url)` in place of `sqlite(path)`, and `$1` in place of `?`.

use flow_core::prelude::*;

#[derive(Row)]
struct Move {
    user_id: i64,
    date: Date,
    valor: i64,
}

fn main() -> flow_core::Result<()> {
    let folder = std::env::temp_dir();
    let report = std::env::args_os().nth(1).map_or(folder.join("balances.xlsx"), Into::into);
    let shop = sqlite(folder.join("flow-example.db"));
    pipeline! { from concat!(env!("CARGO_MANIFEST_DIR"), "/examples/data/moves.csv") as Move; }
        .write(shop.clone().table("moves").replace())?;

    let written = pipeline! {
        from shop.query("SELECT * FROM moves WHERE date >= ? ORDER BY user_id").param(date!("2025-01-01")) as Move;
        scan by user_id order date with balance = 3 {
            balance = (balance + valor).clamp(1, 5);
        };
    }
    .write(excel(&report).sheet("Balances"))?;
    println!("wrote {} rows to {}", written.rows_written(), report.display());
    Ok(())
}
