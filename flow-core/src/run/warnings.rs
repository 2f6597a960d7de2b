//! A run's warnings. Tasks raise them in any order, so they are collected, and given in the order of
//! their texts at set points of the run.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
    io::{self, Write},
    sync::Mutex,
};

use crate::{
    config::Config,
    error::{Error, Result, lock, printable},
    signals::Warning,
};

/// Each text, and whether it has been given; and those that are being recorded.
#[derive(Default)]
pub struct Warnings(Mutex<BTreeMap<String, bool>>, Mutex<Option<BTreeSet<String>>>);

impl Warnings {
    pub fn add(&self, text: impl Display) {
        let text = printable(&text.to_string());
        lock(&self.1).iter_mut().for_each(|recorded| _ = recorded.insert(text.clone()));
        lock(&self.0).entry(text).or_insert(false);
    }

    /// Gives those that `work` raises, even if they have been raised before.
    pub fn recording<T>(&self, work: impl FnOnce() -> T) -> (T, BTreeSet<String>) {
        *lock(&self.1) = Some(BTreeSet::new());
        (work(), lock(&self.1).take().unwrap_or_default())
    }

    pub fn take_new(&self) -> Vec<String> {
        let is_new =
            |(text, is_given): (&String, &mut bool)| (!std::mem::replace(is_given, true)).then(|| text.clone());
        lock(&self.0).iter_mut().filter_map(is_new).collect()
    }

    pub(super) fn give(&self, config: &Config) -> Result<()> {
        for text in self.take_new() {
            match &config.on_warning {
                _ if config.strict => {
                    return Err(Error::data(format_args!("{text} (this warning is an error, as `strict` is set)")));
                }
                Some(callback) => callback.call(&Warning(text)),
                None => drop(writeln!(io::stderr(), "warning: {text}")),
            }
        }
        Ok(())
    }
}
