//! Visits from clicks: a pause of more than some minutes starts a new visit.

use std::{path::PathBuf, process::ExitCode};

use flow_core::{clap, prelude::*};

#[derive(clap::Args)]
#[command(about = "Visits from clicks: a pause of more than some minutes starts a new visit.")]
struct Args {
    /// A file with the columns user, at and page
    #[arg(default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/data/clicks.csv"), hide_default_value = true)]
    input: PathBuf,
    /// The longest pause within a visit, in minutes
    #[arg(long, default_value_t = 30)]
    pause: u32,
}

fn main() -> ExitCode {
    flow_core::job(|args: Args| {
        let pause = SignedDuration::from_mins(args.pause.into());
        pipeline! {
            move;
            from args.input as { user: String, at: DateTime, page: String };
            scan by user order at with visit = 1, previous = at {
                if at.duration_since(previous) > pause {
                    visit += 1;
                }
                previous = at;
            };
            group by user, visit { started = first(at), ended = last(at), path = string_agg(page, " > ") };
        }
    })
}
