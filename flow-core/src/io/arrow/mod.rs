//! Arrow arrays to columns and back, for the formats that are read and written as arrays.

mod export;
mod import;
mod scalars;
mod source;
#[cfg(any(feature = "parquet", feature = "ipc"))]
mod writer;

#[cfg(feature = "arrow60")]
pub use export::{Texts, record_batch, schema_of};
#[cfg(feature = "parquet")]
pub use import::{NOT_TEXT, Refusal, import, import_rows, refuse_nulls};
pub use source::Binding;
#[cfg(any(feature = "parquet", feature = "ipc"))]
pub use source::{decoding, inferred};

#[cfg(any(feature = "parquet", feature = "ipc"))]
pub use writer::{BatchFile, ColumnEncoder, Failure};
