//! Detects stray files in a data folder, such as backups, lock files and copies.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use crate::{
    digest::Digest,
    error::{Error, Result},
    formats::registry::named_by,
    storage::paths::{CACHE_ENTRY, CACHE_STATES, CACHE_UNFINISHED, extension, shown, uncompressed},
};

/// Whether a file is a backup, a temporary file or a cache's. Listings skip those, unless the pattern names their extension.
pub fn is_leftover(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default();
    let plain = uncompressed(name.as_ref());
    let has_leftover_extension = match &*extension(plain) {
        "bak" | "swp" | "swo" | "tmp" | "crdownload" | "lck" | "crc" | "md5" | "sha1" | "sha256" => true,
        CACHE_ENTRY | CACHE_UNFINISHED | CACHE_STATES => true,
        // These could also name data, so they count only after a format's extension, as in `a.csv.part`.
        "orig" | "temp" | "part" | "partial" | "download" | "lock" => named_by(&plain.with_extension("")).is_some(),
        _ => false,
    };
    has_leftover_extension
        || matches!(name.as_encoded_bytes(), [.., b'~'] | [b'~', b'$', ..] | [b'#', .., b'#'])
        || ["thumbs.db", "desktop.ini"].iter().any(|known| name.eq_ignore_ascii_case(known))
}

/// What file managers and people add to the name of a copy, separated by `|`.
const COPY_MARKS: &str =
    " - copy| copy| (copy| (conflicted copy|-copy|_copy|.old|_old|-old|.bak|_bak|.backup|_backup|-backup|.orig| (";

/// Returns the original, if this file is named like a copy: `a - Copy.csv`, `a.old.csv` or `Copy of a.csv`. A browser
/// names any second download `a (1).csv`, so that counts as a copy only if it has the same bytes.
fn original_of(file: &Path) -> Option<PathBuf> {
    let name = file.file_name()?.to_str()?;
    if let Some(original) = name.strip_prefix("Copy of ") {
        return Some(file.with_file_name(original));
    }
    // Most names are ruled out at a glance: each mark has a separator, and then one of these characters.
    name.as_bytes().windows(2).find(|pair| b" -_.".contains(&pair[0]) && b"cCoObB(".contains(&pair[1]))?;
    let lower = name.to_ascii_lowercase();
    let (at, mark) = COPY_MARKS.split('|').find_map(|mark| Some((lower.rfind(mark)?, mark)))?;
    let rest = &name[at + mark.len()..];
    let ending = rest.find('.').map_or("", |dot| &rest[dot..]);
    let original = file.with_file_name([&name[..at], ending].concat());
    let length = |path: &Path| path.metadata().ok().map(|metadata| metadata.len());
    let digest = |path: &Path| File::open(path).and_then(Digest::of_reader).ok();
    let is_copy = match mark {
        " (" => length(file).is_some() && length(file) == length(&original) && digest(file) == digest(&original),
        _ => !rest.starts_with(char::is_alphabetic),
    };
    is_copy.then_some(original)
}

/// Fails if the files of one folder or glob seem to include a copy, or a file that is not data. `files` must be sorted
/// by their bytes, and `links` must include all of them that are symbolic links.
pub fn check(source: &Path, files: &[PathBuf], links: &[PathBuf]) -> Result<()> {
    let refuse = |problem: std::fmt::Arguments<'_>| {
        Err(Error::usage(format_args!(
            "{}: {problem}; move what is no data out of the way, choose the files with a narrower pattern, or name \
             them with `files(paths)`",
            shown(source)
        )))
    };
    let is_listed = |path: &PathBuf| files.binary_search_by(|file| file.as_os_str().cmp(path.as_os_str())).is_ok();
    let (mut known, mut other) = (None, None);
    let mut stems = foldhash::HashMap::default();
    let mut copy = None;
    for file in files {
        let name = Path::new(file.file_name().unwrap_or_default());
        let (plain, has_format) = (uncompressed(name), named_by(name).is_some());
        known = known.or(has_format.then_some(file));
        other = other.or((!has_format && !extension(plain).is_empty()).then_some(file));
        let stem = if has_format { plain.file_stem().unwrap_or_default() } else { plain.as_os_str() };
        let twin = stems.insert((file.parent().map(Path::as_os_str), stem), file).cloned();
        copy = copy.or_else(|| Some((file, twin.or_else(|| original_of(file).filter(is_listed))?)));
    }
    if let Some((known, other)) = known.zip(other) {
        return refuse(format_args!("{} is not named as data, as {} is", shown(other), shown(known)));
    }
    let target_of = |link: &PathBuf| {
        let target = (is_listed(link) && link.is_symlink()).then(|| link.canonicalize().ok())??;
        let is_target = |other: &&PathBuf| {
            other.file_name() == target.file_name()
                && *other != link
                && other.canonicalize().is_ok_and(|real| real == target)
        };
        files.iter().find(is_target).cloned()
    };
    match copy.or_else(|| links.iter().find_map(|link| Some((link, target_of(link)?)))) {
        Some((file, original)) => refuse(format_args!("{} looks like a copy of {}", shown(file), shown(&original))),
        None => Ok(()),
    }
}
