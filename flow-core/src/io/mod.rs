//! Sources and destinations: files in each format, rows in memory, and the terminal.

#[cfg(feature = "_arrow")]
pub mod arrow;
mod cell;
mod columns;
mod csv;
mod encode;
mod files;
mod format;
mod infer;
mod json;
mod lines;
mod memory;
mod output;
mod paths;
mod preview;
mod read;
mod rejects;
mod text;
mod write;

pub use cell::describe;
pub use columns::Wanted;
#[cfg(feature = "cli")]
pub use format::Format;
pub use format::{
    Csv, Destination, FileSpec, Ipc, Json, JsonLines, Lines, Parquet, csv, ipc, json, json_lines, lines, parquet,
};
pub use infer::infer_row;
#[cfg(feature = "arrow60")]
pub use memory::RowTasks;
pub use memory::{Batches, InMemory, Rows};
pub use output::Staged;
pub use preview::Preview;
pub use read::read_files;
pub use rejects::Rejects;
pub use write::{check_destination, write};
