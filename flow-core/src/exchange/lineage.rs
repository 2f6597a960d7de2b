//! Where a stream's tasks come from, for a cache. A stream has a lineage only while each of its tasks is still one task
//! of a file, and depends on nothing else that the lineage leaves out.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{digest::Digest, run::Topic};

#[derive(Clone)]
pub struct Lineage {
    /// Where the files are, which stays the same from night to night.
    pub place: Digest,
    pub options: Digest,
    /// What its bad rows are noted under, which depends on the other sources.
    pub rejects: Option<Topic>,
    /// Of the right sides that the rows have been joined to.
    pub joined: Option<Digest>,
    pub files: Arc<[FileVersion]>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct FileVersion {
    pub name: String,
    /// Of its path, and all that shows a change.
    pub identity: Digest,
    pub tasks: usize,
}
