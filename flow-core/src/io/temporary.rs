//! Files and folders that must not outlast the process. They are listed, so that they can be removed
//! even if the threads that own them are stuck.

use std::{
    collections::BTreeSet,
    fs,
    hash::{BuildHasher, RandomState},
    io,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError, RwLock},
};

use crate::error::lock;

static ALL: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
/// Shared by whatever makes or moves one, and taken for good when the process ends.
static ENDING: RwLock<()> = RwLock::new(());

const PREFIX: &str = ".flow-";
const SUFFIX: &str = ".tmp";

/// One that nobody can guess.
pub fn temporary_name() -> String {
    format!("{PREFIX}{:016x}{SUFFIX}", RandomState::new().hash_one(0))
}

pub fn is_temporary(name: &str) -> bool {
    name.starts_with(PREFIX) && name.ends_with(SUFFIX)
}

/// Whatever is at its path is removed on drop.
pub struct Temporary(PathBuf);

impl Temporary {
    /// `create` makes a file or a folder at a path that is free, or else fails.
    pub fn hidden_in<T>(folder: &Path, create: impl FnMut(&Path) -> io::Result<T>) -> io::Result<(T, Self)> {
        undisturbed(|| {
            let mut builder = tempfile::Builder::new();
            let (made, path) =
                builder.prefix(PREFIX).suffix(SUFFIX).disable_cleanup(true).make_in(folder, create)?.into_parts();
            lock(&ALL).insert(path.to_path_buf());
            Ok((made, Self(path.to_path_buf())))
        })
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        remove(&self.0);
        lock(&ALL).remove(&self.0);
    }
}

fn remove(path: &Path) {
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}

pub fn undisturbed<T>(work: impl FnOnce() -> T) -> T {
    let _not_ending = ENDING.read().unwrap_or_else(PoisonError::into_inner);
    work()
}

/// For a process that is about to end. From now on, whatever would make or commit one waits for ever.
#[cfg(all(feature = "cli", unix))]
pub fn remove_all_for_good() {
    std::mem::forget(ENDING.write());
    lock(&ALL).iter().for_each(|path| remove(path));
}
