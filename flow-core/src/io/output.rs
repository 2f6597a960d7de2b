//! Where written bytes go. A path holds its old content or the whole new content, never a part:
//! the new is written beside it, synced, and renamed.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use tempfile::{TempDir, TempPath};

use super::paths::{Compression, is_standard};
use crate::error::{Error, Result};

/// Compressors are fed pieces of this size, since their output can depend on how they are fed.
const PIECE_BYTES: usize = 1 << 20;

pub struct Output {
    name: String,
    encoder: Encoder,
    piece: Vec<u8>,
    staged: Option<Staged>,
}

enum Encoder {
    Plain(Target),
    Gzip(flate2::write::GzEncoder<Target>),
    Zstd(zstd::Encoder<'static, Target>),
}

enum Target {
    File(File),
    Standard,
}

impl Write for Target {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::File(file) => file.write(bytes),
            Self::Standard => io::stdout().write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        if matches!(self, Self::Standard) { io::stdout().flush() } else { Ok(()) }
    }
}

/// New content, which is removed on drop unless it has been committed.
pub struct Staged {
    content: Content,
    path: PathBuf,
    no_replace: bool,
}

enum Content {
    File(TempPath),
    /// The folder [`PARTS`] in this one.
    Folder(TempDir),
}

pub const PARTS: &str = "parts";

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Writing to a link replaces what it points at.
fn resolved(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.components().collect())
}

fn hidden() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".flow-").suffix(".tmp");
    builder
}

fn exists_already() -> io::Error {
    io::Error::new(io::ErrorKind::AlreadyExists, "it exists already, and `no_replace` is set")
}

/// Fails early for a path that a commit is sure to fail on.
pub fn check_path(path: &Path, is_folder: bool, no_replace: bool) -> Result<()> {
    let check = || match fs::metadata(path.components().as_path()) {
        _ if is_standard(path) => Ok(()),
        Err(_) => fs::read_dir(parent(path)).map(drop),
        Ok(_) if no_replace => Err(exists_already()),
        Ok(old) if old.is_dir() && is_folder => check_only_parts(path),
        Ok(old) if old.is_dir() => Err(io::Error::other("it is a folder; end the path with `/` to write part files")),
        Ok(_) if is_folder => Err(io::Error::other("it is a file, not a folder")),
        Ok(old) if old.permissions().readonly() => Err(io::ErrorKind::PermissionDenied.into()),
        Ok(_) => Ok(()),
    };
    check().map_err(|error| Error::io("write", path, error))
}

fn check_only_parts(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let (entry, is_number) = (entry?, |text: &str| text.bytes().all(|byte| byte.is_ascii_digit()));
        let name = entry.file_name().to_string_lossy().into_owned();
        let number = name.strip_prefix("part-").and_then(|rest| rest.split_once('.'));
        if !number.is_some_and(|(number, _)| is_number(number)) || entry.file_type()?.is_dir() {
            let name = crate::error::quoted(&name);
            return Err(io::Error::other(format!(
                "the folder would be replaced, and it holds {name}, which is no part file"
            )));
        }
    }
    Ok(())
}

impl Output {
    pub fn create(path: &Path, no_replace: bool) -> Result<Self> {
        let name = if is_standard(path) { "standard output".to_owned() } else { path.display().to_string() };
        let open = || {
            let (target, staged) = Self::open(path, no_replace)?;
            let encoder = match Compression::of(path) {
                Compression::None => Encoder::Plain(target),
                Compression::Gzip => {
                    Encoder::Gzip(flate2::write::GzEncoder::new(target, flate2::Compression::default()))
                }
                Compression::Zstd => {
                    let mut encoder = zstd::Encoder::new(target, 0)?;
                    encoder.include_checksum(true)?;
                    Encoder::Zstd(encoder)
                }
            };
            Ok(Self { name: name.clone(), encoder, piece: Vec::new(), staged })
        };
        open().map_err(|error: io::Error| Error::from(error).within(format_args!("cannot write {name}")))
    }

    fn open(path: &Path, no_replace: bool) -> io::Result<(Target, Option<Staged>)> {
        if is_standard(path) {
            return Ok((Target::Standard, None));
        }
        let old = fs::metadata(path).ok();
        // A pipe or a device cannot be replaced.
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Ok((Target::File(File::options().write(true).open(path)?), None));
        }
        let path = resolved(path);
        let (file, temporary) = hidden().make_in(parent(&path), |path| File::create_new(path))?.into_parts();
        old.map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
        Ok((Target::File(file), Some(Staged { content: Content::File(temporary), path, no_replace })))
    }

    #[cfg(any(feature = "parquet", feature = "ipc"))]
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn put(&mut self, bytes: &[u8]) -> Result<()> {
        self.write_all(bytes).map_err(|error| Error::from(error).within(format_args!("cannot write {}", self.name)))
    }

    pub fn finish(self) -> Result<Option<Staged>> {
        let Self { name, encoder, piece, staged } = self;
        let finish = || {
            let mut target = match encoder {
                Encoder::Plain(target) => target,
                Encoder::Gzip(mut encoder) => encoder.write_all(&piece).and_then(|()| encoder.finish())?,
                Encoder::Zstd(mut encoder) => encoder.write_all(&piece).and_then(|()| encoder.finish())?,
            };
            match &target {
                Target::File(file) if staged.is_some() => file.sync_all(),
                _ => target.flush(),
            }
        };
        finish().map_err(|error| Error::from(error).within(format_args!("cannot write {name}")))?;
        Ok(staged)
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let compressor: &mut dyn Write = match &mut self.encoder {
            Encoder::Plain(target) => return target.write(bytes),
            Encoder::Gzip(encoder) => encoder,
            Encoder::Zstd(encoder) => encoder,
        };
        let taken = bytes.len().min(PIECE_BYTES - self.piece.len());
        self.piece.extend_from_slice(&bytes[..taken]);
        if self.piece.len() == PIECE_BYTES {
            compressor.write_all(&self.piece)?;
            self.piece.clear();
        }
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Staged {
    /// Gives a working folder too, in which [`PARTS`] becomes the new folder.
    pub(super) fn folder(path: &Path, no_replace: bool) -> Result<(Self, PathBuf)> {
        let target = resolved(path);
        let create = || {
            let folder = hidden().tempdir_in(std::path::absolute(parent(&target))?)?;
            fs::create_dir(folder.path().join(PARTS))?;
            Ok(folder)
        };
        let folder = create().map_err(|error| Error::io("write", path, error))?;
        let working = folder.path().to_owned();
        Ok((Self { content: Content::Folder(folder), path: target, no_replace }, working))
    }

    pub fn commit(self) -> Result<()> {
        let Self { content, path, no_replace } = self;
        let moved = match content {
            Content::File(file) if no_replace => file.persist_noclobber(&path).map_err(|error| error.error),
            Content::File(file) => file.persist(&path).map_err(|error| error.error),
            Content::Folder(_) if no_replace && path.exists() => Err(exists_already()),
            Content::Folder(working) => replace_folder(working.path(), &path),
        };
        moved.map_err(|error| Error::io("write", &path, error))?;
        sync_folder(parent(&path));
        Ok(())
    }
}

/// Makes renames durable. Not every system can, and the content is whole either way.
fn sync_folder(folder: &Path) {
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
}

fn replace_folder(working: &Path, path: &Path) -> io::Result<()> {
    let (new, old) = (working.join(PARTS), working.join("old"));
    sync_folder(&new);
    if !path.exists() {
        return fs::rename(new, path);
    }
    check_only_parts(path)?;
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        if renameat_with(CWD, &new, CWD, path, RenameFlags::EXCHANGE).is_ok() {
            return Ok(());
        }
    }
    // Where folders cannot be swapped, the path is absent for a moment.
    fs::rename(path, &old)?;
    fs::rename(new, path).inspect_err(|_| drop(fs::rename(&old, path)))
}
