//! The tests of the public API, in one binary, since each binary is slow to link.

mod aggregators;
#[cfg(unix)]
mod caching;
#[cfg(unix)]
mod cli;
#[cfg(unix)]
mod cluster;
#[path = "../compatibility/mod.rs"]
mod compatibility;
#[cfg(feature = "sqlite")]
mod databases;
mod decimals;
#[cfg(feature = "delta")]
mod delta_tables;
mod dialects;
mod embedding;
mod expectations;
mod expressions;
mod extra_rows;
mod failures;
mod fast_paths;
mod folders;
mod fragments;
mod harness;
mod hygiene;
mod inferring;
mod jobs;
mod join_order;
mod joins;
mod keyed_passes;
mod language;
mod losses;
mod mission;
mod models;
mod names;
mod nested;
mod nulls;
#[cfg(all(feature = "parquet", feature = "arrow60"))]
mod optimizer;
#[cfg(all(feature = "parquet", feature = "arrow60"))]
mod parquet_pages;
mod pitfalls;
mod projects;
mod reading;
mod reports;
mod round_trips;
mod safety;
mod series;
#[cfg(all(
    unix,
    feature = "object-store",
    feature = "postgres",
    feature = "sqlite",
    feature = "parquet",
    feature = "ipc",
    feature = "excel"
))]
mod servers;
mod sets;
#[cfg(feature = "excel")]
mod sheet_layouts;
mod sketches;
mod sources;
mod spellings;
mod stateful;
mod tees;
#[cfg(feature = "excel")]
mod workbooks;
mod writing;
