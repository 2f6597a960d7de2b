//! New content for a path. The path holds its old content or the whole new content, never a part: the
//! new is written beside it, synced, and renamed.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use super::{
    paths::is_standard,
    temporary::{self, Temporary},
};
use crate::error::{Error, Result};

/// It is removed on drop, unless it has been committed.
pub struct Staged {
    /// The new file, or a folder in which [`PARTS`] is the new folder.
    temporary: Temporary,
    is_folder: bool,
    path: PathBuf,
    no_replace: bool,
}

pub const PARTS: &str = "parts";

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// One name for all the ways to spell a path. Writing to a link replaces what it points at.
pub fn resolved(path: &Path) -> PathBuf {
    let in_parent = || Some(resolved(parent(path)).join(path.file_name()?));
    fs::canonicalize(path)
        .ok()
        .or_else(|| path.file_name().and_then(|_| in_parent()))
        .unwrap_or_else(|| path.to_owned())
}

/// The open descriptor that a path such as `/dev/stdout` stands for. What lies behind one is not ours to replace.
pub fn descriptor_of(path: &Path) -> Option<u32> {
    const MOST_LINKS: usize = 40;
    let descriptors = fs::canonicalize("/dev/fd").ok()?;
    let links = std::iter::successors(Some(path.to_owned()), |link| Some(parent(link).join(fs::read_link(link).ok()?)));
    let own =
        links.take(MOST_LINKS).find(|link| fs::canonicalize(parent(link)).is_ok_and(|folder| folder == descriptors))?;
    own.file_name()?.to_str()?.parse().ok()
}

fn exists_already() -> io::Error {
    io::Error::new(io::ErrorKind::AlreadyExists, "it exists already, and `no_replace` is set")
}

/// Fails early for a path that a commit is sure to fail on.
pub fn check_path(path: &Path, is_folder: bool, no_replace: bool) -> Result<()> {
    let check = || match fs::metadata(path.components().as_path()) {
        _ if is_standard(path) || descriptor_of(path).is_some() => Ok(()),
        Err(_) => fs::read_dir(parent(path)).map(drop),
        Ok(_) if no_replace => Err(exists_already()),
        Ok(old) if old.is_dir() && !is_folder => {
            Err(io::Error::other("it is a folder; end the path with `/` to write part files"))
        }
        Ok(old) if !old.is_dir() && is_folder => Err(io::Error::other("it is a file, not a folder")),
        Ok(old) if (old.is_dir() || old.is_file()) && is_mount_point(path) => Err(io::Error::other(
            "it is a mount point, which cannot be replaced; write to a path inside a mounted folder",
        )),
        Ok(_) if is_folder => check_only_parts(path),
        Ok(old) if old.permissions().readonly() => Err(io::ErrorKind::PermissionDenied.into()),
        Ok(_) => Ok(()),
    };
    check().map_err(|error| Error::io("write", path, error))
}

#[cfg(target_os = "linux")]
fn is_mount_point(path: &Path) -> bool {
    use rustix::fs::{AtFlags, CWD, StatxAttributes, StatxFlags, statx};
    let Ok(own) = statx(CWD, path, AtFlags::empty(), StatxFlags::empty()) else { return false };
    if own.stx_attributes_mask.contains(StatxAttributes::MOUNT_ROOT) {
        return own.stx_attributes.contains(StatxAttributes::MOUNT_ROOT);
    }
    // Before Linux 5.8 only the mount table tells, in which white space is written in octal.
    let spelt = resolved(path).to_string_lossy().replace('\\', "\\134").replace(' ', "\\040");
    fs::read_to_string("/proc/self/mounts")
        .is_ok_and(|table| table.lines().any(|line| line.split(' ').nth(1) == Some(&spelt)))
}

#[cfg(not(target_os = "linux"))]
fn is_mount_point(_: &Path) -> bool {
    false
}

fn check_only_parts(folder: &Path) -> io::Result<()> {
    let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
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

/// Gives `new` the permissions of `old`, if that exists, and as far as this user may, its owner and group.
fn take_access_from(old: &Path, new: &Path) -> io::Result<()> {
    let Ok(old) = fs::metadata(old) else { return Ok(()) };
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, chown};
        let _ = chown(new, Some(old.uid()), Some(old.gid())).or_else(|_| chown(new, None, Some(old.gid())));
    }
    fs::set_permissions(new, old.permissions())
}

impl Staged {
    pub(super) fn file(path: &Path, no_replace: bool) -> io::Result<(File, Self)> {
        let path = resolved(path);
        let (file, temporary) = Temporary::hidden_in(parent(&path), |path| File::create_new(path))?;
        take_access_from(&path, temporary.path())?;
        Ok((file, Self { temporary, is_folder: false, path, no_replace }))
    }

    /// Gives a working folder too, in which [`PARTS`] becomes the new folder.
    pub(super) fn folder(path: &Path, no_replace: bool) -> Result<(Self, PathBuf)> {
        let target = resolved(path);
        let create = || {
            let ((), temporary) = Temporary::hidden_in(parent(&target), |path| fs::create_dir(path))?;
            let parts = temporary.path().join(PARTS);
            fs::create_dir(&parts)?;
            take_access_from(&target, &parts)?;
            take_access_from(&target, temporary.path())?;
            Ok(temporary)
        };
        let temporary = create().map_err(|error| Error::io("write", path, error))?;
        let working = temporary.path().to_owned();
        Ok((Self { temporary, is_folder: true, path: target, no_replace }, working))
    }

    pub(super) fn temporary(&self) -> &Path {
        self.temporary.path()
    }

    /// Puts each in place, in order. A signal does not end the process between two of them.
    pub fn commit_all(all: impl IntoIterator<Item = Self>) -> Result<()> {
        let all: Vec<_> = all.into_iter().collect();
        temporary::undisturbed(|| {
            all.iter().try_for_each(|staged| staged.commit().map_err(|error| Error::io("write", &staged.path, error)))
        })?;
        all.iter().for_each(|staged| sync_folder(parent(&staged.path)));
        Ok(())
    }

    fn commit(&self) -> io::Result<()> {
        let Self { temporary, path, .. } = self;
        match (self.is_folder, self.no_replace) {
            (false, false) => fs::rename(temporary.path(), path),
            (false, true) => Ok(tempfile::TempPath::try_from_path(temporary.path())?.persist_noclobber(path)?),
            (true, true) if path.exists() => Err(exists_already()),
            (true, _) => replace_folder(temporary.path(), path),
        }
    }
}

/// Makes renames durable. Not every system can, and the content is whole either way.
fn sync_folder(folder: &Path) {
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
}

fn replace_folder(working: &Path, path: &Path) -> io::Result<()> {
    let new = working.join(PARTS);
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
    let old = working.join("old");
    fs::rename(path, &old)?;
    fs::rename(new, path).inspect_err(|_| drop(fs::rename(&old, path)))
}
