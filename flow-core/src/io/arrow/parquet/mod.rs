//! Parquet, through the `parquet` crate.

mod int96;
mod read;
mod write;

pub use read::{Layout, schema};
pub(super) use write::create;
