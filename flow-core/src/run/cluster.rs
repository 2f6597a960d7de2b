//! What a run needs from a cluster.
//!
//! The driver and every worker run the same operators. Outside a phase's work, an operator looks
//! only at row counts, notes and decisions, all of which the driver logs. A worker replays that
//! log to reach the phase that it is to work on.

use std::{ops::Range, sync::Arc};

use super::{Block, Outcome, Phase, Run, Work};
use crate::error::Result;

pub trait Cluster: Send + Sync {
    fn is_worker(&self) -> bool;
    fn phase(&self, run: &Run, phase: &Phase<'_>, work: Work<'_>) -> Result<Outcome>;
    fn decide(&self, make: &dyn Fn() -> Result<Vec<u8>>) -> Result<Vec<u8>>;
    /// The blocks that a worker was sent for one of its phase's needs.
    fn fetch(&self, run: &Run, from: &Remote, rows: Range<usize>) -> Result<Vec<Block>>;
}

/// A part that the cluster holds.
#[derive(Clone)]
pub struct Remote {
    /// The number of the phase that made it. When no copy is left, the cluster can forget the phase.
    pub phase: Arc<usize>,
    pub part: u64,
}

/// Rows that a task reads, or with `task` unset, that all tasks read.
#[derive(Clone)]
pub struct Need {
    pub task: Option<usize>,
    pub from: Remote,
    pub rows: Range<usize>,
}
