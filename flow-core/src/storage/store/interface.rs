//! The object store interface. Requests are retried, and every wait ends if the run is cancelled.

use std::{
    io::{self, Read},
    ops::Range,
};

use serde::{Deserialize, Serialize};

use crate::digest::Digest;

/// One version of an object.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Object {
    pub key: String,
    pub size: u64,
    /// Its ETag, if the server gives one.
    pub tag: Option<String>,
    /// The modification time, in seconds since 1970. It is 0 for an object that is known only by its size, from a table's log.
    pub modified: i64,
}

impl Object {
    /// A digest that changes whenever the object does, if the server gives an ETag.
    pub fn version(&self) -> Option<Digest> {
        Some(Digest::of(&(self.size, self.tag.as_ref()?)))
    }
}

/// The ETag and version id that a conditional put compares, exactly as the server sent them.
#[derive(Clone, PartialEq)]
pub struct Version {
    pub tag: Option<String>,
    pub number: Option<String>,
}

/// A request in flight. Calling it waits for the result, and dropping it cancels the request.
pub type Pending<T> = Box<dyn FnOnce() -> io::Result<T> + Send>;

pub trait Store: Send + Sync {
    fn head(&self, key: &str) -> io::Result<Option<Object>>;

    /// Lists all objects under a folder, at any depth.
    fn list(&self, folder: &str) -> io::Result<Vec<Object>>;

    /// Lists the objects directly in a folder, and the keys of its subfolders.
    fn list_level(&self, folder: &str) -> io::Result<(Vec<Object>, Vec<String>)>;

    /// Starts to fetch a range. It fails if the object is no longer this version.
    fn get(&self, object: &Object, range: Range<u64>) -> Pending<Vec<u8>>;

    /// Fetches a whole small object, if it exists.
    fn get_whole(&self, key: &str) -> io::Result<Option<(Vec<u8>, Version)>>;

    /// Fetches the metadata of a web address. Returns `None` if the server does not support range requests.
    fn probe(&self) -> io::Result<Option<Object>>;

    fn stream(&self) -> io::Result<Box<dyn Read + Send>>;

    fn put(&self, key: &str, bytes: Vec<u8>) -> io::Result<()>;

    /// A conditional put. It writes and returns `true` only if the object's version is `old` (`None` means absent).
    /// With `None`, it returns `false` only if there is an object.
    fn put_if(&self, key: &str, old: Option<&Version>, bytes: Vec<u8>) -> io::Result<bool>;

    fn begin_parts(&self, key: &str) -> io::Result<Box<dyn Parts>>;

    /// Copies each object to its key on the server, several at a time, and waits until all copies are complete.
    fn copy(&self, pairs: Vec<(Object, String)>) -> io::Result<()>;

    /// Deletes objects. A missing key is not an error.
    fn delete(&self, keys: Vec<String>) -> io::Result<()>;
}

/// A multipart upload. Nothing is visible until it is completed.
pub trait Parts: Send {
    fn push(&mut self, bytes: Vec<u8>) -> Pending<()>;

    fn complete(&mut self) -> io::Result<()>;

    /// Aborts the upload with a short timeout, since the store may be the reason that it failed.
    fn abort(&mut self);
}
