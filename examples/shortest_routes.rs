//! The shortest route from one town to every other, over two-way roads.

use std::{path::PathBuf, process::ExitCode};

use flow_core::{clap, prelude::*};

#[derive(clap::Args)]
#[command(about = "The shortest route from one town to every other, over two-way roads.")]
struct Args {
    /// A file with the columns from, to and km
    #[arg(default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/data/roads.csv"), hide_default_value = true)]
    input: PathBuf,
    /// The town to start from
    #[arg(long, default_value = "Ashby")]
    start: String,
}

fn main() -> ExitCode {
    flow_core::job(|Args { input, start }| {
        pipeline! {
            move;
            let roads = {
                from input as { from: String, to: String, km: u32 };
                explode (from, to) = [(from, to), (to, from)];
            };
            from { town = start, km: u32 = 0, route = start };
            recurse by town order km {
                join road in roads on town == road.from;
                select { town = road.to, km = km + road.km, route = format!("{route} > {}", road.to) };
            };
            sort km;
        }
    })
}
