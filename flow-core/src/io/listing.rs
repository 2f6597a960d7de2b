//! The files that a source stands for, in the order in which they are read. It opens none of them.

use std::{
    cmp::Ordering,
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use super::{
    folder_names::Partition,
    format::FileSpec,
    formats::named_by,
    glob::{has_wildcard, matches},
    journal::unfinished_in,
    paths::is_standard,
};
use crate::error::{Error, ErrorKind, Result};

pub struct Listing {
    pub paths: Vec<PathBuf>,
    pub warning: Option<String>,
}

pub fn list(spec: &FileSpec) -> Result<Listing> {
    let mut listing = Listing { paths: Vec::new(), warning: None };
    for path in spec.listed.as_deref().unwrap_or(std::slice::from_ref(&spec.path)) {
        let mut own = expand(path)?;
        let unnatural = own.windows(2).find(|pair| natural_order(&pair[0], &pair[1]).is_gt());
        match (spec.natural_order, unnatural) {
            (Some(true), Some(_)) => own.sort_by(|a, b| natural_order(a, b)),
            (None, Some(pair)) => {
                listing.warning = Some(format!(
                    "files are read by name, so {} comes before {}; use `natural_order(true)` on the format value to go \
                     by their numbers, or `natural_order(false)` to keep this",
                    pair[0].display(),
                    pair[1].display()
                ));
            }
            _ => {}
        }
        listing.paths.append(&mut own);
    }
    Ok(listing)
}

/// Such as Spark's `_SUCCESS` and `_temporary`.
pub fn is_marker(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    match name.as_encoded_bytes().first() {
        Some(b'.') => true,
        Some(b'_') => named_by(path).is_none() && Partition::of_name(name).is_none(),
        _ => false,
    }
}

/// The files of a path, a folder or a glob, by name.
fn expand(path: &Path) -> Result<Vec<PathBuf>> {
    let is_pattern = has_wildcard(path.as_os_str()) && !path.exists();
    if is_standard(path) || !is_pattern && !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut paths = Vec::new();
    for found in if is_pattern { matches(path, &is_marker)? } else { vec![path.to_owned()] } {
        if found.is_dir() { walk(&found, &mut paths)? } else { paths.push(found) }
    }
    paths.sort();
    paths.dedup();
    let base: PathBuf = path.iter().take_while(|name| !is_pattern || !has_wildcard(name)).collect();
    let unfinished = survey_folders(&base, &paths)?;
    paths.retain(|path| unfinished.is_empty() || !unfinished.contains(path));
    if paths.is_empty() {
        return Err(Error::new(ErrorKind::Io, format_args!("there are no files at {}", path.display())));
    }
    Ok(paths)
}

fn walk(folder: &Path, paths: &mut Vec<PathBuf>) -> Result<()> {
    let failed = |error| Error::io("read", folder, error);
    let mut entries = fs::read_dir(folder).map_err(failed)?.collect::<Result<Vec<_>, _>>().map_err(failed)?;
    entries.sort_by_cached_key(fs::DirEntry::file_name);
    for entry in entries {
        let path = entry.path();
        let kind = entry.file_type().map_err(failed)?;
        match kind.is_dir() || kind.is_symlink() && path.is_dir() {
            _ if is_marker(&path) => {}
            true => walk(&path, paths)?,
            false => paths.push(path),
        }
    }
    Ok(())
}

/// Looks at each folder that could be the root of a table with some of these files. Gives the parts of appends
/// that have not finished.
fn survey_folders(base: &Path, files: &[PathBuf]) -> Result<HashSet<PathBuf>> {
    let mut seen = HashSet::new();
    let mut unfinished = HashSet::new();
    for file in files {
        for folder in file.ancestors().skip(1).take_while(|&folder| seen.insert(folder)) {
            let name = folder.file_name().unwrap_or_default();

            check_no_log(folder)?;
            unfinished.extend(unfinished_in(folder).map_err(|error| Error::io("read", folder, error))?);
            if base.starts_with(folder) && name != "data" && Partition::of_name(name).is_none() {
                break;
            }
        }
    }
    Ok(unfinished)
}

/// Fails for a table that keeps files which its log has removed.
pub fn check_no_log(folder: &Path) -> Result<()> {
    let is_metadata = |entry: fs::DirEntry| entry.file_name().to_string_lossy().contains(".metadata.json");
    let table = if folder.join("_delta_log").is_dir() {
        "a Delta"
    } else if folder.join(".hoodie").is_dir() {
        "a Hudi"
    } else if fs::read_dir(folder.join("metadata")).is_ok_and(|entries| entries.flatten().any(is_metadata)) {
        "an Iceberg"
    } else {
        return Ok(());
    };
    let shown = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    Err(Error::usage(format_args!(
        "{} is {table} table, whose log says which of its files count, and Flow does not read that log; export the \
         table, or name its current files with `files(paths)`",
        shown.display()
    )))
}

/// By name, but with each run of digits as a number.
fn natural_order(a: &Path, b: &Path) -> Ordering {
    fn pieces(path: &Path) -> impl Iterator<Item = (u8, usize, &[u8])> {
        let runs = path.as_os_str().as_encoded_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
        runs.map(|run| match run[0] {
            b'0'..=b'9' => {
                let digits = &run[run.iter().take_while(|&&digit| digit == b'0').count()..];
                (b'0', digits.len(), digits)
            }
            // A folder comes before a longer name that begins with its own.
            byte if std::path::is_separator(byte.into()) => (0, 0, run),
            byte => (byte, 0, run),
        })
    }
    pieces(a).cmp(pieces(b))
}
