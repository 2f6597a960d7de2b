//! The commonest words of a text, with statistics of its line lengths gathered on the side.

use std::{path::PathBuf, process::ExitCode};

use flow_core::{clap, prelude::*};

#[derive(clap::Args)]
#[command(about = "The commonest words of a text, with statistics of its line lengths gathered on the side.")]
struct Args {
    /// A text file
    #[arg(default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/data/notes.txt"), hide_default_value = true)]
    input: PathBuf,
}

fn main() -> ExitCode {
    flow_core::job(|args: Args| {
        pipeline! {
            from lines(args.input) as { line: String };
            accumulate { line_lengths = stats(line.chars().count()) };
            explode word = line.split(|c: char| !c.is_alphanumeric());
            filter !word.is_empty();
            group by word = word.to_lowercase() { n = count() };
            sort n desc;
            take 10;
        }
    })
}
