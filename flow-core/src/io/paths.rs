//! An input file, which is opened only as it was when the run first saw it, and what a path's extensions say.

use std::{
    collections::HashMap,
    fs::{self, File, Metadata},
    io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorKind, Result};

pub fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

#[derive(Clone, Serialize, Deserialize)]
pub struct InputFile {
    path: std::ffi::OsString,
    /// A pipe has none, and can be read only once.
    stamp: Option<Stamp>,
}

/// What shows that a file has changed. A program can set the time of its content, but not that of its inode.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Stamp {
    size: u64,
    modified: Option<SystemTime>,
    inode_changed: (i64, i64),
    /// Another host's mount may number the file differently, so this is not sent there.
    #[serde(skip)]
    inode: Option<u64>,
}

impl Stamp {
    fn of(metadata: &Metadata) -> Option<Self> {
        #[cfg(unix)]
        let (inode_changed, inode) = {
            use std::os::unix::fs::MetadataExt;
            ((metadata.ctime(), metadata.ctime_nsec()), Some(metadata.ino()))
        };
        #[cfg(not(unix))]
        let (inode_changed, inode) = Default::default();
        metadata.is_file().then(|| Self {
            size: metadata.len(),
            modified: metadata.modified().ok(),
            inode_changed,
            inode,
        })
    }

    fn still_is(self, now: Self) -> bool {
        let times = |stamp: Self| (stamp.size, stamp.modified, stamp.inode_changed);
        times(self) == times(now) && (self.inode.is_none() || self.inode == now.inode)
    }
}

impl InputFile {
    pub fn at(path: &Path) -> Result<Self> {
        let metadata = || fs::metadata(path).map_err(|error| Error::io("read", path, error));
        Ok(Self { path: path.into(), stamp: if is_standard(path) { None } else { Stamp::of(&metadata()?) } })
    }

    pub fn path(&self) -> &Path {
        self.path.as_ref()
    }

    pub fn size(&self) -> Option<u64> {
        self.stamp.map(|stamp| stamp.size)
    }

    pub fn open(&self) -> Result<File> {
        let file = File::open(self.path()).map_err(|error| self.failed(error))?;
        self.check_unchanged(&file)?;
        Ok(file)
    }

    pub fn reader(&self) -> Result<Box<dyn io::Read + Send>> {
        Ok(if is_standard(self.path()) { Box::new(io::stdin()) } else { Box::new(self.open()?) })
    }

    fn check_unchanged(&self, file: &File) -> Result<()> {
        let now = Stamp::of(&file.metadata().map_err(|error| self.failed(error))?);
        if self.stamp.is_none_or(|stamp| now.is_some_and(|now| stamp.still_is(now))) {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Io, format_args!("{self} changed while it was being read; run the job again")))
    }

    /// Gives the result of a read, unless the file has changed, which may be why it failed.
    pub fn checked<T>(&self, result: Result<T>) -> Result<T> {
        if self.stamp.is_some() {
            self.open()?;
        }
        result
    }

    pub fn failed(&self, cause: io::Error) -> Error {
        Error::from(cause).within(format_args!("cannot read {self}"))
    }
}

impl std::fmt::Display for InputFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if is_standard(self.path()) {
            return f.write_str("standard input");
        }
        f.write_str(&crate::error::printable(&self.path().to_string_lossy()))
    }
}

/// Which folders some files were listed in. If one is swapped before its files are opened, the old names would
/// stand for only some of the new files.
#[derive(Default)]
pub struct FolderStamps(HashMap<PathBuf, Option<u64>>);

fn folders_of(files: &[impl AsRef<Path>]) -> impl Iterator<Item = &Path> {
    files.chunk_by(|a, b| a.as_ref().parent() == b.as_ref().parent()).filter_map(|own| own[0].as_ref().parent())
}

fn inode_of(folder: &Path) -> Option<u64> {
    #[cfg(unix)]
    return folder.metadata().ok().map(|own| std::os::unix::fs::MetadataExt::ino(&own));
    #[cfg(not(unix))]
    None
}

impl FolderStamps {
    pub fn around(files: &[PathBuf]) -> Self {
        Self(folders_of(files).map(|folder| (folder.to_owned(), inode_of(folder))).collect())
    }

    pub fn check_unchanged(&self, files: &[&Path]) -> Result<()> {
        let Some(folder) = folders_of(files).find(|&folder| self.0[folder] != inode_of(folder)) else { return Ok(()) };
        let message = format_args!("{} was replaced while it was being read; run the job again", folder.display());
        Err(Error::new(ErrorKind::Io, message))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Compression {
    None,
    Gzip,
    Zstd,
}

/// The path without the extension of its compression.
pub fn uncompressed(path: &Path) -> &Path {
    if Compression::of(path) == Compression::None { path } else { Path::new(path.file_stem().unwrap_or_default()) }
}

pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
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
