//! Prints a row type for a file, a folder or a glob, ready to paste.

use std::{path::PathBuf, process::ExitCode};

use flow_core::clap::{self, Parser};

/// Prints a row type for a file, a folder or a glob, ready to paste.
#[derive(Parser)]
struct Args {
    /// What to look at
    #[arg(default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/data/daily.csv"), hide_default_value = true)]
    input: PathBuf,
}

fn main() -> ExitCode {
    match flow_core::infer_row(Args::parse().input) {
        Ok(code) => print!("{code}"),
        Err(error) => {
            eprintln!("error: {error}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}
