//! Everyone below one boss, at any depth.

use std::{path::PathBuf, process::ExitCode};

use flow_core::{clap, prelude::*};

#[derive(clap::Args)]
#[command(about = "Everyone below one boss, at any depth.")]
struct Args {
    /// A file with the columns id and manager
    #[arg(default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/data/staff.csv"), hide_default_value = true)]
    input: PathBuf,
    /// The id at the top
    #[arg(long, default_value_t = 801)]
    boss: i64,
}

fn main() -> ExitCode {
    flow_core::job(|Args { input, boss }| {
        pipeline! {
            move;
            let staff = { from input as { id: i64, manager: Option<i64> }; };
            from staff;
            filter manager? == boss;
            select { id, depth = 1, chain = vec![boss, id] };
            recurse {
                join e in staff on id == e.manager;
                select { id = e.id, depth = depth + 1, chain = [chain, &[e.id]].concat() };
            };
            sort id;
        }
    })
}
