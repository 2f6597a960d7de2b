//! What every format's reader gives: a file cut into tasks.

use crate::{batch::Sink, error::Result, run::Task};

pub trait FileTasks: Send + Sync {
    fn count(&self) -> usize;
    /// A guess at the size of the used columns in memory.
    fn bytes(&self) -> usize;
    fn read(&self, task: &Task<'_>, index: usize, sink: Sink<'_>) -> Result<()>;
}
