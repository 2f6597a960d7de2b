//! Tells one version of a local file from another, without reading it.

use std::{
    fs::Metadata,
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};

use crate::digest::Digest;

/// What shows that a file has changed. A program can set the time of its content, but not that of its inode.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Stamp {
    pub size: u64,
    modified: Option<SystemTime>,
    inode_changed: (i64, i64),
    /// Another host's mount may number the file differently, so this is not sent there.
    #[serde(skip)]
    inode: Option<u64>,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Option<Self> {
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

    pub fn still_is(self, now: Self) -> bool {
        let times = |stamp: Self| (stamp.size, stamp.modified, stamp.inode_changed);
        times(self) == times(now) && (self.inode.is_none() || self.inode == now.inode)
    }

    /// There is none where files have no numbers.
    pub fn identity(self) -> Option<Digest> {
        Some(Digest::of(&(self, self.inode?)))
    }

    /// Its file system keeps only whole seconds, or its times are made up, as an image's are.
    pub fn is_coarse(self) -> bool {
        self.inode_changed.1 == 0
    }

    /// A file system's clock moves in steps. Until it has, the file could change again and keep its identity.
    pub fn time_to_settle(self) -> Duration {
        let (seconds, nanos) = self.inode_changed;
        let step = Duration::from_millis(if self.is_coarse() { 2100 } else { 25 });
        let changed = SystemTime::UNIX_EPOCH + Duration::new(seconds.max(0) as u64, nanos as u32);
        step.saturating_sub(changed.elapsed().unwrap_or_default())
    }
}
