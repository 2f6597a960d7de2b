//! The outputs of a run that are complete, and not yet in place.

use super::{
    journal::sync_folder,
    staging::{StagedPath, parent},
    temporary,
};
use crate::{
    error::{Error, Result},
    run::heeding,
};

/// It is undone on drop, unless it has been committed.
pub enum Staged {
    Path(StagedPath),
    /// One object of a store.
    Object(Commit),
    /// A change to a table, or to a folder of a store.
    Change(Commit),
}

pub type Commit = Box<dyn FnMut() -> Result<()> + Send>;

impl Staged {
    /// Puts the files in place in order, then the folders, and then all else. Neither a signal nor a token stops that.
    ///
    /// An append cannot be repeated, so it counts only once all else is in place.
    pub fn commit_all(all: impl IntoIterator<Item = Self>) -> Result<()> {
        let mut all: Vec<_> = all.into_iter().collect();
        // Jobs that lock folders in one order cannot wait for each other.
        all.sort_by_key(|staged| match staged {
            Self::Path(own) if own.place.is_some() => (1, Some(own.path.clone())),
            Self::Path(_) | Self::Object(_) => (0, None),
            Self::Change(_) => (2, None),
        });
        let commit = || {
            let mut journals = Vec::new();
            let committed = all.iter_mut().try_for_each(|staged| match staged {
                Self::Object(commit) | Self::Change(commit) => commit(),
                Self::Path(own) => {
                    let journal = own.commit().map_err(|error| Error::io("write", &own.path, error))?;
                    journals.extend(journal.map(|journal| (journal, own.path.clone())));
                    sync_folder(parent(&own.path));
                    Ok(())
                }
            });
            if committed.is_err() {
                journals.drain(..).for_each(|(journal, _)| journal.abandon());
            }
            committed?;
            journals
                .into_iter()
                .try_for_each(|(journal, path)| journal.finish().map_err(|error| Error::io("write", &path, error)))
        };
        heeding(Vec::new(), || temporary::undisturbed(commit))
    }

    /// For a part in a working folder, which no reader sees: alone, and with no wait for the disk.
    pub fn commit_unseen(self) -> Result<()> {
        match self {
            Self::Path(own) => own.commit().map(drop).map_err(|error| Error::io("write", &own.path, error)),
            Self::Object(mut commit) | Self::Change(mut commit) => commit(),
        }
    }
}
