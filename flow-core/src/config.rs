//! Defines `Config`, the settings of a run.

use std::path::PathBuf;

use crate::signals::{Callback, Cancel, Progress, Warning};

/// How to run a pipeline. Of these settings only the task sizes can change a result, and then only
/// in the last bits of a float aggregate other than a sum or an average.
///
/// ```
/// use flow_core::prelude::*;
///
/// let config = Config::new().threads(4).memory_limit(512 << 20);
/// let rows = pipeline! { from { n = 1 }; }.with(config).collect()?;
/// # Ok::<(), flow_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Config {
    pub(crate) threads: Option<usize>,
    pub(crate) memory_limit: Option<usize>,
    pub(crate) spill_dir: Option<PathBuf>,
    pub(crate) task_rows: usize,
    pub(crate) task_bytes: usize,
    pub(crate) max_rounds: usize,
    pub(crate) max_recursive_rows: usize,
    pub(crate) progress: bool,
    pub(crate) profile: bool,
    pub(crate) disabled_passes: Vec<&'static str>,
    pub(crate) hash_seed: Option<u64>,
    pub(crate) strict: bool,
    /// The job's `--overwrite` flag, which applies to all its outputs.
    pub(crate) overwrite: bool,
    pub(crate) on_warning: Option<Callback<Warning>>,
    pub(crate) on_progress: Option<Callback<Progress>>,
    pub(crate) cache_dir: Option<PathBuf>,
    pub(crate) cache_key: Option<String>,
    /// The cancellation tokens. Any one of them stops the run.
    pub(crate) cancels: Vec<Cancel>,
}

const TASK_ROWS: usize = 1 << 17;
const TASK_BYTES: usize = 4 << 20;

impl Default for Config {
    fn default() -> Self {
        Self::new()
    }
}

impl Config {
    /// The default of every setting.
    pub fn new() -> Self {
        Self {
            threads: None,
            memory_limit: None,
            spill_dir: None,
            task_rows: TASK_ROWS,
            task_bytes: TASK_BYTES,
            max_rounds: 1_000,
            max_recursive_rows: 100_000_000,
            progress: false,
            profile: false,
            disabled_passes: Vec::new(),
            hash_seed: None,
            strict: false,
            overwrite: false,
            on_warning: None,
            on_progress: None,
            cache_dir: None,
            cache_key: None,
            cancels: Vec::new(),
        }
    }

    /// Whether it sets anything that only a whole run can have, which is all but the recursion limits.
    pub(crate) fn has_run_settings(&self) -> bool {
        // The pattern names every field, so that a new setting has to be placed here.
        let Self {
            max_rounds: _,
            max_recursive_rows: _,
            threads: None,
            memory_limit: None,
            spill_dir: None,
            task_rows: TASK_ROWS,
            task_bytes: TASK_BYTES,
            progress: false,
            profile: false,
            disabled_passes,
            hash_seed: None,
            strict: false,
            overwrite: false,
            on_warning: None,
            on_progress: None,
            cache_dir: None,
            cache_key: None,
            cancels,
        } = self
        else {
            return true;
        };
        !disabled_passes.is_empty() || !cancels.is_empty()
    }

    /// The most threads to use. The default, and the meaning of 0, is one for each core.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = (threads > 0).then_some(threads);
        self
    }

    /// The run's memory budget, past which it spills to disk. The default is 40% of what the
    /// machine or its cgroup allows, less 25 MB, and a `ulimit` can lower it. A result kept by `collect` or `table` is
    /// not counted.
    pub fn memory_limit(mut self, bytes: usize) -> Self {
        self.memory_limit = Some(bytes);
        self
    }

    /// The folder for spill files. The default is the system's temporary folder.
    pub fn spill_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.spill_dir = Some(folder.into());
        self
    }

    /// The rows in a task that reads from memory or from an earlier stage. The default is 131,072, and the least is 1.
    pub fn task_rows(mut self, rows: usize) -> Self {
        self.task_rows = rows.clamp(1, 1 << 30);
        self
    }

    /// The bytes in a task that reads a text file. The default is 4 MiB; the range is 1 byte to 1 GiB.
    pub fn task_bytes(mut self, bytes: usize) -> Self {
        self.task_bytes = bytes.clamp(1, 1 << 30);
        self
    }

    /// The most rounds that a `recurse` may give rows in. The default is 1,000.
    pub fn max_rounds(mut self, rounds: usize) -> Self {
        self.max_rounds = rounds;
        self
    }

    /// The most rows that the rounds of a `recurse` may give in all. The default is 100 million.
    pub fn max_recursive_rows(mut self, rows: usize) -> Self {
        self.max_recursive_rows = rows;
        self
    }

    /// Whether to show a progress bar on standard error, if that is a terminal. It is off by
    /// default, and needs the `cli` feature.
    pub fn progress(mut self, show: bool) -> Self {
        self.progress = show;
        self
    }

    /// Whether to print on standard error, after the run, what each stage took: its rows in and out, its time, its
    /// memory and its spilled bytes, and the files and row groups that a source skipped. A run that fails prints none.
    /// The wording is for people, and may change.
    pub fn profile(mut self, print: bool) -> Self {
        self.profile = print;
        self
    }

    /// Whether a warning fails the run, with [`ErrorKind::Data`](crate::ErrorKind::Data), before any output is
    /// committed. A failure to write the cache comes after the commit, so it stays a warning.
    pub fn strict(mut self, strict: bool) -> Self {
        self.strict = strict;
        self
    }

    /// Passes each warning to `f`, once and on the calling thread, instead of printing it on standard error. A panic in
    /// `f` fails the run. A warning that [`strict`](Self::strict) makes an error is not passed.
    pub fn on_warning(mut self, f: impl Fn(&Warning) + Send + Sync + 'static) -> Self {
        self.on_warning = Some(Callback::new(f));
        self
    }

    /// Calls `f` when the run begins, five times a second on a thread of its own, and once the rows have all been
    /// read. A panic in `f` fails the run.
    pub fn on_progress(mut self, f: impl Fn(&Progress) + Send + Sync + 'static) -> Self {
        self.on_progress = Some(Callback::new(f));
        self
    }

    /// Lets `token` stop the run, in place of any earlier token. A wait for a store or a database ends too, but your
    /// own code is not interrupted, nor is a read of a pipe.
    pub fn cancel(mut self, token: Cancel) -> Self {
        self.cancels = vec![token];
        self
    }

    /// Keeps in this folder the states that a `group by`, `aggregate`, `distinct` or `fold` has reached. If the next
    /// run's files begin with the same ones, it reads only the rest, and gives the same bytes as a full run. Any other
    /// change, or damage to the folder, means a full run. If the folder cannot be written, that is a warning. A run
    /// that fails keeps nothing new.
    ///
    /// The functions that expressions call must depend on their arguments alone.
    pub fn cache_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.cache_dir = Some(folder.into());
        self
    }

    /// Vouches for the captured values that the cache cannot compare, and which would otherwise turn it off. The text
    /// must change whenever they do.
    pub fn cache_key(mut self, text: impl Into<String>) -> Self {
        self.cache_key = Some(text.into());
        self
    }

    /// Turns off the optimizer passes with these names. It is for this crate's tests, and not part of the public API.
    #[doc(hidden)]
    pub fn __without_passes(mut self, names: impl IntoIterator<Item = &'static str>) -> Self {
        self.disabled_passes.extend(names);
        self
    }

    /// Fixes the seed of all hashes, which is otherwise random. It is only for this crate's tests.
    #[doc(hidden)]
    pub fn __hash_seed(mut self, seed: u64) -> Self {
        self.hash_seed = Some(seed);
        self
    }
}
