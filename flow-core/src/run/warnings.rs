//! A run's warnings. Tasks raise them in any order, so they are collected, and given in the order of
//! their texts at set points of the run.

use std::{
    collections::BTreeMap,
    fmt::Display,
    io::{self, Write},
    sync::Mutex,
};

use crate::{
    config::Config,
    error::{Error, Result, lock, printable},
    signals::Warning,
};

/// Each text, and whether it has been given.
#[derive(Default)]
pub struct Warnings(Mutex<BTreeMap<String, bool>>);

impl Warnings {
    pub fn add(&self, text: impl Display) {
        lock(&self.0).entry(printable(&text.to_string())).or_insert(false);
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
