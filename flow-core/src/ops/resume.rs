//! What a step is given to go on from where an earlier run ended, and to let a later one do so.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::{batch::Batch, run::Part};

pub struct Resumption<'a> {
    /// The states that the input's first `tasks` led to. Those tasks are not run.
    pub states: Part,
    pub tasks: usize,
    pub keeping: &'a Keeping<'a>,
}

pub struct Keeping<'a> {
    /// Takes the states that all the tasks lead to, in any order, from any thread. It moves no partials out.
    pub keep: Option<&'a (dyn Fn(&Batch) + Sync)>,
    /// What has been kept is then not whole.
    pub has_failed: AtomicBool,
    pub has_late_rows: AtomicBool,
}

impl Keeping<'_> {
    pub fn fail(&self) {
        self.has_failed.store(true, Relaxed);
    }
}
