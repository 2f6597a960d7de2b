//! A monthly report of prices in euros: each day's rate, a moving average, and a second output for sharp falls.

use std::{path::PathBuf, process::ExitCode};

use flow_core::{clap, jiff::ToSpan, prelude::*};

#[derive(clap::Args)]
#[command(about = "A monthly report of prices in euros, with a 30-day moving average.")]
struct Args {
    /// A file with the columns symbol, day and price, in dollars
    #[arg(default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/data/trades.csv"), hide_default_value = true)]
    input: PathBuf,
    /// A file with the columns day and rate, the euros for a dollar from that day on
    #[arg(long, default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/data/rates.csv"), hide_default_value = true)]
    rates: PathBuf,
    /// Where the prices go that are 5% or more below their average
    #[arg(long, default_value = "-")]
    falls: PathBuf,
}

fn main() -> ExitCode {
    flow_core::job(|args: Args| {
        pipeline! {
            from args.input as { symbol: String, day: Date, price: Decimal };
            asof join r in { from args.rates as { day: Date, rate: Decimal }; } on day >= r.day;
            select { symbol, day, euros = (price * r.rate).round_to(2) };
            window by symbol order day { mean = over_range(average(euros), day - 29.days()..=day)?.round_to(2) };
            tee { filter euros <= mean? * dec!(0.95); write args.falls; };
            group by month = day.truncate_to(Unit::Month) {
                pivot symbol in [oak = "OAK", fir = "FIR"] { close = last(euros), mean = last(mean) },
            };
            sort month;
        }
    })
}
