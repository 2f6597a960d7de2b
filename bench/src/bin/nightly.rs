//! Our side of `flowbench/cache.py`: jobs over a folder of daily files.

use std::process::ExitCode;

use flow_core::{clap, job, prelude::*};

#[derive(clap::Args)]
struct Args {
    days: String,
    job: String,
}

#[derive(Row)]
struct Sale {
    account: i64,
    valor: i64,
    day: Date,
    price: Decimal,
    weight: f64,
}

fn main() -> ExitCode {
    match std::env::args().nth(2).as_deref() {
        Some("monthly") => job(|args: Args| {
            pipeline! {
                move;
                from args.days as Sale;
                group by month = day.first_of_month() { total = sum(price), most = max(price), n = count() };
            }
        }),
        Some("stats") => job(|args: Args| {
            pipeline! {
                move;
                from args.days as Sale;
                group by account { n = count(), mean = average(weight), spread = stddev(weight), min(weight), max(weight) };
            }
        }),
        _ => job(|args: Args| {
            pipeline! {
                move;
                from args.days as Sale;
                fold by account order day with balance = 3 { balance = (balance + valor).clamp(1, 5); };
            }
        }),
    }
}
