//! The longest page address of each user, by an aggregator of our own.

use std::{path::PathBuf, process::ExitCode};

use flow_core::{Result, clap, prelude::*};

#[derive(clap::Args)]
#[command(about = "The longest page address of each user, by an aggregator of our own.")]
struct Args {
    /// A file with the columns user and page
    #[arg(default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/data/clicks.csv"), hide_default_value = true)]
    input: PathBuf,
}

/// The text with the most characters; of equals, the first.
struct Longest;

impl Aggregator<String> for Longest {
    type State = String;
    type Output = String;

    fn init(&self) -> String {
        String::new()
    }

    fn update(&self, longest: &mut String, text: &str) -> Result<()> {
        if text.chars().count() > longest.chars().count() {
            text.clone_into(longest);
        }
        Ok(())
    }

    fn merge(&self, longest: &mut String, later: String) -> Result<()> {
        self.update(longest, &later)
    }

    fn finish(&self, longest: String) -> Result<String> {
        Ok(longest)
    }
}

fn main() -> ExitCode {
    flow_core::job(|args: Args| {
        pipeline! {
            from args.input as { user: String, page: String };
            group by user { longest = Longest.of(page), clicks = count() };
        }
    })
}
