//! Path helpers that do no I/O: extensions, compression, display and natural ordering.

use std::{borrow::Cow, cmp::Ordering, path::Path};

use super::store::{is_web, without_secrets};
use crate::error::printable;

/// Standard input or output.
pub const STANDARD: &str = "-";

/// The extensions of a cache's files: an entry, an entry that is being written, and an entry's saved states.
pub const CACHE_ENTRY: &str = "flow-cache";
pub const CACHE_UNFINISHED: &str = "flow-cache-new";
pub const CACHE_STATES: &str = "flow-states";

pub fn is_standard(path: &Path) -> bool {
    path == Path::new(STANDARD)
}

/// Formats a path for a message, with no secrets or control characters.
pub fn shown(path: &Path) -> String {
    printable(&without_secrets(path))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Compression {
    None,
    Gzip,
    Zstd,
}

/// The path without the extension of its compression.
pub fn uncompressed(path: &Path) -> &Path {
    if Compression::of(path) == Compression::None {
        return path;
    }
    let query = path.to_str().filter(|_| is_web(path)).and_then(|url| url.split_once('?'));
    Path::new(query.map_or(path, |(url, _)| url.as_ref()).file_stem().unwrap_or_default())
}

/// The extension, in lower case.
pub fn extension(path: &Path) -> Cow<'_, str> {
    fn of(path: &Path) -> Cow<'_, str> {
        let text = path.extension().unwrap_or_default().to_string_lossy();
        if text.bytes().any(|byte| byte.is_ascii_uppercase()) { text.to_ascii_lowercase().into() } else { text }
    }
    if is_web(path) { of(Path::new(&*without_secrets(path))).into_owned().into() } else { of(path) }
}

impl Compression {
    pub fn of(path: &Path) -> Self {
        match &*extension(path) {
            "gz" => Self::Gzip,
            "zst" => Self::Zstd,
            _ => Self::None,
        }
    }
}

/// Compares paths by name, but compares each run of digits as a number.
pub fn natural_order(a: &Path, b: &Path) -> Ordering {
    fn pieces(bytes: &[u8]) -> impl Iterator<Item = (u8, usize, &[u8])> {
        let runs = bytes.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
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
    let [a, b] = [a, b].map(|path| path.as_os_str().as_encoded_bytes());
    let common = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let start = a[..common].iter().rposition(|byte| !byte.is_ascii_digit()).unwrap_or(0);
    pieces(&a[start..]).cmp(pieces(&b[start..]))
}
