//! Arrow arrays to columns and back, and the two file formats that are read and written as arrays.

mod export;
mod import;
#[cfg(feature = "ipc")]
pub mod ipc;
#[cfg(feature = "parquet")]
pub mod parquet;
mod scalars;
mod source;
#[cfg(any(feature = "parquet", feature = "ipc"))]
mod writer;

#[cfg(feature = "arrow60")]
pub use export::{Texts, record_batch, schema_of};
#[cfg(feature = "arrow60")]
pub use source::Binding;
#[cfg(any(feature = "parquet", feature = "ipc"))]
pub use source::inferred;
#[cfg(any(feature = "parquet", feature = "ipc"))]
pub use writer::ColumnWriter;
