//! A URL, as a store and a key in it.

use std::{
    io::{self, Read},
    path::Path,
    sync::Arc,
};

use super::{
    interface::{Object, Store},
    url::{Url, is_web},
};

#[derive(Clone)]
pub struct Address {
    pub store: Arc<dyn Store>,
    pub key: String,
}

#[cfg(not(feature = "object-store"))]
fn connect(_: &Path) -> io::Result<Arc<dyn Store>> {
    Err(io::Error::other("a URL needs the `object-store` feature of flow-core, which is off"))
}

#[cfg(feature = "object-store")]
use super::client::connect;

impl Address {
    pub fn of(path: &Path) -> io::Result<Self> {
        Ok(Self { store: connect(path)?, key: Url::of(path).expect("the path is a URL").key.to_owned() })
    }

    /// The key of something in this folder.
    pub fn inside(&self, name: &str) -> String {
        if self.key.is_empty() { name.to_owned() } else { format!("{}/{name}", self.key) }
    }
}

/// `None` for a web address that can only be read from its start.
pub fn look_up(path: &Path) -> io::Result<Option<Object>> {
    let Address { store, key } = Address::of(path)?;
    if is_web(path) { store.probe() } else { store.head(&key)?.ok_or(io::ErrorKind::NotFound.into()).map(Some) }
}

pub fn stream(path: &Path) -> io::Result<Box<dyn Read + Send>> {
    Address::of(path)?.store.stream()
}
