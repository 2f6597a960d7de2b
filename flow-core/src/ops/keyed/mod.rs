//! Runs a pass over each key's rows in order, which is the common part of `scan`, `fold` and `window`.
//!
//! The keys come out in the order first seen. `by_range` is used where the input should fit in memory on one machine,
//! and `by_hash` otherwise. Every sort is stable, so ties keep their input order however the rows were partitioned.

mod leaf;

mod by_hash;
mod by_range;
mod range_sort;

use std::cell::OnceCell;

pub use leaf::{Keyed, Leaf, Pass, position_of};

use super::sort::sort;
use crate::{
    batch::{Batch, GROUP, Push},
    error::Result,
    exchange::{Boundaries, Materialized, Stream},
    run::{Part, Run, Task},
    value::column_of,
};

/// What the planner has found out about a keyed pass.
#[derive(Clone, Copy, Default)]
pub struct PassPlan {
    /// Whether each key's rows come in order already.
    pub is_sorted: bool,
    /// Whether the output is sure to be read to its end, so that the pass can wait until then and hide no failure.
    pub is_read_whole: bool,
    /// Whether a pass with no keys fails even if nothing reads as far as the failure.
    pub needs_all_rows: bool,
}

impl Keyed {
    pub fn apply<'r>(&self, run: &Run, input: Stream<'_>, plan: PassPlan, pass: Box<Pass<'r>>) -> Result<Stream<'r>> {
        let keyed =
            Self { keys: self.keys.clone(), order: if plan.is_sorted { Vec::new() } else { self.order.clone() } };
        if keyed.keys.is_empty() {
            return match keyed.apply_as_one(run, input, &pass)? {
                Materialized { failure: Some(error), .. } if plan.needs_all_rows => Err(error),
                output => Ok(Stream::of_materialized(run, output)),
            };
        }
        // `by_range` stores the rows twice, which costs too much if they spill.
        if !run.is_local() || input.bytes > run.memory.limit / 4 {
            return keyed.by_hash(run, input, &pass);
        }
        let output = match keyed.number(run, input)? {
            Ok(numbered) => keyed.by_range(run, numbered, pass)?,
            Err(input) => return keyed.by_hash(run, input, &pass),
        };
        if plan.is_read_whole { Ok(output) } else { output.run_now(run) }
    }

    /// Without key columns, the pass is a single task. The sort before it still runs in parallel.
    fn apply_as_one(&self, run: &Run, input: Stream<'_>, pass: &Pass<'_>) -> Result<Materialized> {
        let sorted = if self.order.is_empty() { input } else { sort(run, input, &self.order, usize::MAX)? };
        let apply = |task: &Task<'_>, read: &mut dyn FnMut(Push<'_>) -> Result<()>, push: Push<'_>| {
            let read = &mut |push: Push<'_>| {
                read(&mut |batch| {
                    let groups = column_of(vec![0u32; batch.rows()]);
                    push(batch.with(GROUP, groups))
                })
            };
            let leaf = Leaf { read, keys: &OnceCell::from(Batch::new(1, [])) };
            pass(task, leaf, &mut |batch| push(batch.without(GROUP)))
        };
        let output = if run.is_local() && !self.order.is_empty() {
            // The other threads go on with the sort's merge while this one runs the pass.
            Stream::of_parts(vec![Part::default()], Boundaries::ByData, |task, _, push| {
                apply(task, &mut |push| sorted.each_batch(run, push), push)
            })
        } else {
            let Materialized { rows, failure } = sorted.borrowed().keep(run)?;
            Stream::of_parts(vec![rows], Boundaries::ByData, move |task, mut rows, push| {
                let read = &mut |push: Push<'_>| {
                    std::mem::take(&mut rows).read(task, push).and_then(|()| failure.clone().map_or(Ok(()), Err))
                };
                apply(task, read, push)
            })
        };
        output.keep(run)
    }
}
