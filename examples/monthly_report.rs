//! A monthly report, in exact decimals, from a solar plant's daily readings.

use std::{path::PathBuf, process::ExitCode};

use flow_core::{clap, prelude::*};

#[derive(clap::Args)]
#[command(about = "A monthly report, in exact decimals, from a solar plant's daily readings.")]
struct Args {
    /// A file of daily readings, as the plant exports it
    #[arg(default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/data/daily.csv"), hide_default_value = true)]
    input: PathBuf,
}

#[derive(Row)]
struct Reading {
    #[column(name = "Zaktualizowany czas")]
    day: Date,
    #[column(name = "Produkcja(kWh)")]
    produced: Decimal,
    #[column(name = "Zużycie(kWh)")]
    used: Decimal,
}

fn main() -> ExitCode {
    flow_core::job(|args: Args| {
        pipeline! {
            from args.input as Reading;
            group by date = day.strftime("%Y/%m").to_string() {
                production_kwh_avg = average(produced).round_to(2),
                consumption_kwh_avg = average(used).round_to(2),
                production_kwh_min = min(produced).round_to(2),
                consumption_kwh_min = min(used).round_to(2),
                production_kwh_max = max(produced).round_to(2),
                consumption_kwh_max = max(used).round_to(2),
                production_kwh_sum = sum(produced).round_to(2),
                consumption_kwh_sum = sum(used).round_to(2),
                // A month with no production has no share.
                consumption = format!("{}%", (sum(used).checked_div(sum(produced))? * Decimal::ONE_HUNDRED).round_to(2)),
            };
        }
    })
}
