//! CSV and TSV.

mod layout;
mod masks;
mod split;
mod tokens;
mod write;

pub use layout::{Layout, guess_table};
pub use write::CsvEncoder;
