//! Sources and destinations: files in each format, rows in memory, and the terminal.

// Each module imports only from those above it.
mod folder_names;

mod columns;

mod request;

mod glob;

mod paths;

pub mod temporary;

mod journal;

mod staging;

mod ahead;

mod compress;

mod output;

mod cell;

mod findings;

mod format;

mod spec;

mod text;

#[cfg(feature = "_arrow")]
pub mod arrow;

mod lines;

mod csv;

mod ipc;

mod json;

mod parquet;

mod formats;

mod listing;

mod parts;

mod write;

mod rejects;

mod source;

mod path_values;

mod files;

mod infer;

mod memory;

mod preview;

pub use cell::describe;
pub use columns::Wanted;
pub use format::FileSpec;
#[cfg(feature = "cli")]
pub use format::{Format, Placing};
#[cfg(feature = "cli")]
pub use formats::FORMATS;
pub use infer::infer_row;
pub use memory::{Batches, Rows};
#[cfg(feature = "arrow60")]
pub use memory::{RowTasks, Tasks};

pub use preview::Preview;
pub use rejects::{Rejects, check_rejects_paths};
pub use request::{Request, Size};
pub use source::{OpenSource, Source};
pub use spec::{Destination, Files, Location, files};
pub use staging::Staged;
pub use write::{check_apart, check_destination, write};

pub use self::{
    csv::{Csv, csv},
    ipc::{Ipc, ipc},
    json::{Json, JsonLines, json, json_lines},
    lines::{Lines, lines},
    parquet::{Parquet, parquet},
};
