//! New content for a path. The path holds its old content or the whole new content, never a part: the
//! new is written beside it, synced, and renamed.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use super::{journal::Journal, paths::is_standard, store::is_url, temporary::Temporary};
use crate::error::{Error, Result};

/// It is removed on drop, unless it has been committed.
pub struct StagedPath {
    temporary: Temporary,
    /// For a working folder, what puts its parts in place.
    pub(super) place: Option<Place>,
    pub(super) path: PathBuf,
    no_replace: bool,
}

/// It is given the working folder and the path. An append gives its journal, which is not finished yet.
pub type Place = Box<dyn Fn(&Path, &Path) -> io::Result<Option<Journal>> + Send>;

pub(super) fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// One name for all the ways to spell a path. Writing to a link replaces what it points at.
pub fn resolved(path: &Path) -> PathBuf {
    if is_url(path) {
        return path.to_owned();
    }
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

pub fn exists_already() -> io::Error {
    io::Error::new(io::ErrorKind::AlreadyExists, "it exists already, and `no_replace` is set")
}

/// Fails early for a path that a commit is sure to fail on.
pub fn check_path(path: &Path, is_folder: bool, no_replace: bool, is_replaced: bool) -> Result<()> {
    let check = || match fs::metadata(path.components().as_path()) {
        _ if is_standard(path) || descriptor_of(path).is_some() => Ok(()),
        Err(_) => fs::read_dir(parent(path)).map(drop),
        Ok(_) if no_replace => Err(exists_already()),
        Ok(old) if old.is_dir() && !is_folder => {
            Err(io::Error::other("it is a folder; end the path with `/` to write part files"))
        }
        Ok(old) if !old.is_dir() && is_folder => Err(io::Error::other("it is a file, not a folder")),
        Ok(_) if !is_replaced => Ok(()),
        Ok(old) if (old.is_dir() || old.is_file()) && is_mount_point(path) => Err(io::Error::other(
            "it is a mount point, which cannot be replaced; write to a path inside a mounted folder",
        )),
        Ok(_) if is_folder => Ok(()),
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

/// Gives `new` the permissions of `old`, if that exists, and as far as this user may, its owner and group.
pub fn take_access_from(old: &Path, new: &Path) -> io::Result<()> {
    let Ok(old) = fs::metadata(old) else { return Ok(()) };
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, chown};
        let _ = chown(new, Some(old.uid()), Some(old.gid())).or_else(|_| chown(new, None, Some(old.gid())));
    }
    fs::set_permissions(new, old.permissions())
}

impl StagedPath {
    pub(super) fn file(path: &Path, no_replace: bool) -> io::Result<(File, Self)> {
        let path = resolved(path);
        let (file, temporary) = Temporary::hidden_in(parent(&path), |path| File::create_new(path))?;
        take_access_from(&path, temporary.path())?;
        Ok((file, Self { temporary, place: None, path, no_replace }))
    }

    /// A working folder. It lies beside the path, out of any reader's way, unless that is another file system.
    pub(super) fn folder(path: &Path, no_replace: bool) -> Result<Self> {
        let target = resolved(path);
        let create = || {
            let home = if is_mount_point(&target) { &target } else { parent(&target) };
            let ((), temporary) = Temporary::hidden_in(home, |path| fs::create_dir(path))?;
            take_access_from(&target, temporary.path()).map(|()| temporary)
        };
        let temporary = create().map_err(|error| Error::io("write", path, error))?;
        Ok(Self { temporary, place: None, path: target, no_replace })
    }

    pub(super) fn placed_by(self, place: Place) -> Self {
        Self { place: Some(place), ..self }
    }

    pub(super) fn temporary(&self) -> &Path {
        self.temporary.path()
    }

    /// Alone, and with no wait for the disk, as suits a part in a working folder.
    pub(super) fn commit(&self) -> io::Result<Option<Journal>> {
        let Self { temporary, path, .. } = self;
        match (&self.place, self.no_replace) {
            (None, false) => fs::rename(temporary.path(), path)?,
            (None, true) => tempfile::TempPath::try_from_path(temporary.path())?.persist_noclobber(path)?,
            (Some(_), true) if path.exists() => return Err(exists_already()),
            (Some(place), _) => return place(temporary.path(), path),
        }
        Ok(None)
    }
}
