//! Manages the cache folder that a job keeps between runs. Its entries are independent, and each is whole or absent: an
//! entry is written under a temporary name and renamed, and a damaged one counts as absent. An entry can list files
//! of states. Those never change, so a run writes only the ones that are new.
//!
//! The format is not stable. Each entry starts with the digest of the binary that wrote it, and no other reads further.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::Mutex,
    time::{Duration, SystemTime},
};

use super::{
    binary::Binary,
    entry::{Miss, Reader, Writer},
};
use crate::{
    digest::Digest,
    error::lock,
    storage::paths::{CACHE_ENTRY, CACHE_STATES, CACHE_UNFINISHED},
};

/// How many entries a job keeps that its last run did not use, as it may be run on several sources in turn.
const SPARE_ENTRIES: usize = 8;
/// An entry that is unused for this long is deleted, as it probably belongs to a job that has been rewritten.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(100 * 24 * 3600);

/// States that have had no entry for this long were left by a run that was killed.
const LONGEST_RUN: Duration = Duration::from_secs(24 * 3600);

pub struct CacheFolder {
    folder: PathBuf,
    /// The prefix of the file names of the job's entries. It stays the same when the job is rebuilt.
    job: Digest,
    binary: Binary,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    used: HashSet<PathBuf>,
    finished: Vec<(tempfile::NamedTempFile, PathBuf)>,
    /// The files of states that each new entry lists, and those that this run has written.
    listed: HashMap<PathBuf, HashSet<PathBuf>>,
    new_states: Vec<PathBuf>,
    failure: Option<io::Error>,
}

impl CacheFolder {
    pub fn new(folder: &Path, job: Digest, binary: Binary) -> Self {
        Self { folder: folder.to_owned(), job, binary, state: Mutex::default() }
    }

    fn path(&self, slot: Digest) -> PathBuf {
        let path = self.folder.join(format!("{}-{}.{CACHE_ENTRY}", self.job.short(), slot.short()));
        lock(&self.state).used.insert(path.clone());
        path
    }

    pub fn read(&self, slot: Digest) -> Result<Reader, Miss> {
        self.open(&self.path(slot))
    }

    fn path_of_states(&self, slot: Digest, name: &str) -> PathBuf {
        self.path(slot).with_extension(format!("{name}.{CACHE_STATES}"))
    }

    pub fn read_states(&self, slot: Digest, name: &str) -> Result<Reader, Miss> {
        self.open(&self.path_of_states(slot, name))
    }

    fn open(&self, path: &Path) -> Result<Reader, Miss> {
        // An entry that another user owns is ignored, as it would let them decide our result.
        path.symlink_metadata().ok().filter(|meta| meta.is_file() && is_ours(meta)).ok_or(Miss::Absent)?;
        Reader::new(File::open(path).map_err(|_| Miss::Absent)?, path, &self.binary)
    }

    /// Starts a new entry. A failure, here or in a later write, only loses the entry.
    pub fn write(&self, slot: Digest) -> Writer {
        self.create(self.path(slot))
    }

    pub fn write_states(&self, slot: Digest, name: &str) -> Writer {
        self.create(self.path_of_states(slot, name))
    }

    fn create(&self, path: PathBuf) -> Writer {
        let create = || {
            let mut folder = fs::DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
            folder.recursive(true).create(&self.folder)?;
            let file = tempfile::Builder::new()
                .prefix("")
                .suffix(&format!(".{CACHE_UNFINISHED}"))
                .tempfile_in(&self.folder)?;
            // The lock tells this file from one that a killed job has left behind.
            let _ = file.as_file().try_lock();
            Ok(file)
        };
        Writer::new(create(), path, &self.binary)
    }

    /// Finishes an entry. It replaces the old one at `commit`, once the run has succeeded.
    pub fn keep(&self, entry: Writer) {
        let state = &mut *lock(&self.state);
        match entry.finish() {
            Ok(finished) => state.finished.push(finished),
            Err(error) => state.failure = Some(error),
        }
    }

    /// Finishes a file of states. Returns whether it could be written.
    pub fn keep_states(&self, states: Writer) -> bool {
        let kept = states.finish().and_then(|(file, path)| Ok(file.persist(&path).map(|_| path)?));
        let state = &mut *lock(&self.state);
        kept.map(|path| state.new_states.push(path)).map_err(|error| state.failure = Some(error)).is_ok()
    }

    /// Says which files of states a new entry lists. Its others are deleted at `commit`.
    pub fn list_states<'n>(&self, slot: Digest, names: impl Iterator<Item = &'n str>) {
        let (entry, states) = (self.path(slot), names.map(|name| self.path_of_states(slot, name)).collect());
        lock(&self.state).listed.insert(entry, states);
    }

    /// Renames the finished entries into place and deletes stale ones. Returns a warning if any entry was lost.
    pub fn commit(&self) -> Option<String> {
        let State { used, finished, listed, mut failure, .. } = std::mem::take(&mut *lock(&self.state));
        for (file, path) in finished {
            failure = file.persist(path).err().map(|failure| failure.error).or(failure);
        }
        used.iter().for_each(|path| drop(File::open(path).and_then(|file| file.set_modified(SystemTime::now()))));
        let _ = self.tidy(&used, &listed);
        failure.map(|error| {
            format!("cannot write the cache in {}, so the next run reads more: {error}", self.folder.display())
        })
    }

    /// Deletes stale entries and unfinished ones, and the files of states that no entry lists.
    fn tidy(&self, used: &HashSet<PathBuf>, listed: &HashMap<PathBuf, HashSet<PathBuf>>) -> io::Result<()> {
        let (mut spare, mut states, mut removed) = (Vec::new(), Vec::new(), HashSet::new());
        let mut remove = |path: PathBuf| _ = fs::remove_file(&path).map(|()| removed.insert(path));
        for entry in fs::read_dir(&self.folder)?.flatten().filter(|entry| !used.contains(&entry.path())) {
            let path = entry.path();
            let extension = path.extension().and_then(|extension| extension.to_str());
            if extension == Some(CACHE_STATES) {
                states.push(entry);
                continue;
            }
            let Some((age, len)) = age_and_length(&entry) else { continue };
            let is_abandoned = || len > 0 && File::open(&path).is_ok_and(|file| file.try_lock().is_ok());
            match extension {
                Some(CACHE_UNFINISHED | CACHE_ENTRY) if age > FORGOTTEN_AFTER => remove(path),
                Some(CACHE_UNFINISHED) if is_abandoned() => remove(path),
                Some(CACHE_ENTRY) if entry.file_name().to_string_lossy().starts_with(&self.job.short()) => {
                    spare.push((age, path))
                }
                _ => {}
            }
        }
        spare.sort();
        spare.into_iter().skip(SPARE_ENTRIES).for_each(|(_, path)| remove(path));
        for file in states {
            let owner = file.path().with_extension("").with_extension(CACHE_ENTRY);
            let is_orphan = || !owner.exists() && age_and_length(&file).is_some_and(|(age, _)| age > LONGEST_RUN);
            if listed
                .get(&owner)
                .map_or_else(|| removed.contains(&owner) || is_orphan(), |all| !all.contains(&file.path()))
            {
                let _ = fs::remove_file(file.path());
            }
        }
        Ok(())
    }
}

/// Deletes the states of a run that has failed.
impl Drop for CacheFolder {
    fn drop(&mut self) {
        lock(&self.state).new_states.iter().for_each(|path| drop(fs::remove_file(path)));
    }
}

/// Gives `None` for anything but a file of our own.
fn age_and_length(entry: &fs::DirEntry) -> Option<(Duration, u64)> {
    let meta = entry.metadata().ok().filter(|meta| meta.is_file() && is_ours(meta))?;
    Some((meta.modified().ok()?.elapsed().unwrap_or_default(), meta.len()))
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
fn is_ours(file: &fs::Metadata) -> bool {
    std::os::unix::fs::MetadataExt::uid(file) == rustix::process::geteuid().as_raw()
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn is_ours(_: &fs::Metadata) -> bool {
    true
}
