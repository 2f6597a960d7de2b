//! The list of formats, and which of them a path has.

use std::path::Path;

use super::{
    csv::{CSV, TSV},
    format::{FileSpec, Format},
    paths::{Compression, InputFile, extension},
};
use crate::error::Result;

pub static FORMATS: &[&Format] = &[
    &CSV,
    &TSV,
    &super::json::JSON_LINES,
    &super::json::JSON,
    &super::lines::LINES,
    &super::parquet::PARQUET,
    &super::ipc::IPC,
];

/// The format that a path's extension names, under that of any compression.
pub fn named_by(path: &Path) -> Option<&'static Format> {
    let inner = if Compression::of(path) == Compression::None { path } else { Path::new(path.file_stem()?) };
    FORMATS.iter().copied().find(|format| format.extensions.contains(&&*extension(inner)))
}

/// The format of one of the files of `spec`.
pub fn format_of(spec: &FileSpec, path: &Path) -> &'static Format {
    match (spec.format, named_by(path)) {
        (Some(chosen), Some(named)) if chosen.name == CSV.name && named.name == TSV.name => named,
        (chosen, named) => chosen.or(named).unwrap_or(&CSV),
    }
}

/// The files of a path, a folder or a glob, by name.
pub fn expand(path: &Path) -> Result<Vec<InputFile>> {
    super::paths::expand(path, &|path| named_by(path).is_some())
}
