//! A running total for each user that is held between 1 and 5.

use std::{path::PathBuf, process::ExitCode};

use flow_core::{clap, prelude::*};

#[derive(clap::Args)]
#[command(about = "A running total for each user that is held between 1 and 5.")]
struct Args {
    /// A file with the columns user_id, date and valor
    #[arg(default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/data/moves.csv"), hide_default_value = true)]
    input: PathBuf,
}

#[derive(Row)]
struct Move {
    user_id: i64,
    date: Date,
    valor: i64,
}

fn main() -> ExitCode {
    flow_core::job(|args: Args| {
        pipeline! {
            from args.input as Move;
            scan by user_id order date with cum = 3 {
                cum = (cum + valor).clamp(1, 5);
            };
        }
    })
}
