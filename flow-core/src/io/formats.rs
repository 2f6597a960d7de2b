//! The list of formats, and which of them a path has.

use std::path::Path;

use super::{
    csv::{CSV, TSV},
    excel::{EXCEL, starts_as_workbook},
    format::{FileSpec, Format},
    input_file::InputFile,
    paths::{extension, uncompressed},
};
use crate::error::{Error, Result};

pub static FORMATS: &[&Format] = &[
    &CSV,
    &TSV,
    &super::json::JSON_LINES,
    &super::json::JSON,
    &super::lines::LINES,
    &super::parquet::PARQUET,
    &super::ipc::IPC,
    &EXCEL,
];

/// The format that a path's extension names, under that of any compression.
pub fn named_by(path: &Path) -> Option<&'static Format> {
    FORMATS.iter().copied().find(|format| format.extensions.contains(&&*extension(uncompressed(path))))
}

pub fn is_workbook(path: &Path) -> bool {
    named_by(path).is_some_and(|format| format.name == EXCEL.name)
}

/// Extensions that promise some format or compression which Flow does not write.
const FOREIGN: &str = "7z avro br bz2 db docx dta duckdb h5 hdf5 htm html lz4 lzma lzo mdb msgpack nc npy npz ods orc pdf \
    pickle pkl rar rds sas7bdat sav snappy sqlite sqlite3 tar tgz toml xls xlsb xlsm xml xz yaml yml zip";

/// Fails for a bare path whose name would lie about its content.
pub fn check_extension(spec: &FileSpec) -> Result<()> {
    let own = extension(uncompressed(&spec.path));
    if spec.format.is_some() || !FOREIGN.split_whitespace().any(|foreign| foreign == own) {
        return Ok(());
    }
    Err(Error::usage(format_args!(
        "cannot write {spec}: Flow does not write `.{own}` files; use an extension such as `.csv`, `.csv.gz`, `.jsonl` or \
         `.parquet`, or name a format with `csv(path)` (--format)"
    )))
}

/// The format of one of the files of `spec`.
pub fn format_of(spec: &FileSpec, path: &Path) -> &'static Format {
    match (spec.format, named_by(path)) {
        (Some(chosen), Some(named)) if chosen.name == CSV.name && named.name == TSV.name => named,
        (chosen, named) => chosen.or(named).unwrap_or(&CSV),
    }
}

/// Many programs export CSV under a workbook's extension.
pub fn format_to_read(spec: &FileSpec, input: &InputFile) -> Result<&'static Format> {
    let is_in_doubt = spec.format.is_none() && is_workbook(input.path());
    Ok(if is_in_doubt && !starts_as_workbook(&input.first_bytes(8)?) { &CSV } else { format_of(spec, input.path()) })
}
