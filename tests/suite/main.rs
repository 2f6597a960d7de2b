//! The tests of the public API, in one binary, since each binary is slow to link.

mod aggregators;
#[cfg(unix)]
mod cli;
#[cfg(unix)]
mod cluster;
#[path = "../compatibility/mod.rs"]
mod compatibility;
mod failures;
mod harness;
mod hygiene;
mod jobs;
mod language;
mod mission;
mod models;
#[cfg(all(feature = "parquet", feature = "arrow60"))]
mod optimizer;
mod pitfalls;
mod reading;
mod round_trips;
mod safety;
mod writing;

/// Each file is one mistake, beside what rustc prints for it. `TRYBUILD=overwrite` rewrites those.
#[test]
fn compile_errors() {
    trybuild::TestCases::new().compile_fail("tests/ui/*/*.rs");
}
