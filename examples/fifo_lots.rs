//! The profit of each sale, matched to the oldest purchases that are still held.

use std::{collections::VecDeque, path::PathBuf, process::ExitCode};

use flow_core::{clap, prelude::*};

#[derive(clap::Args)]
#[command(about = "The profit of each sale, matched to the oldest purchases that are still held.")]
struct Args {
    /// A file with the columns symbol, day, qty (negative for a sale) and price
    #[arg(default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/data/trades.csv"), hide_default_value = true)]
    input: PathBuf,
}

fn main() -> ExitCode {
    flow_core::job(|args: Args| {
        pipeline! {
            from args.input as { symbol: String, day: Date, qty: i64, price: Decimal };
            scan by symbol order day with lots = VecDeque::new() {
                if qty > 0 {
                    lots.push_back((day, qty, price));
                }
                let mut unsold = -qty;
                while unsold > 0 {
                    let (bought, held, cost) = lots.front_mut().ok_or("more is sold than is held")?;
                    let units = unsold.min(*held);
                    emit! { symbol, bought, sold = day, units, profit = (price - *cost) * Decimal::from(units) };
                    unsold = unsold - units;
                    *held = *held - units;
                    lots.pop_front_if(|lot| lot.1 == 0);
                }
            };
        }
    })
}
