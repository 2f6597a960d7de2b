//! `scan` and `fold`: feeds the generated body each key's rows, a batch at a time.
//!
//! [`Keyed`] sorts the rows and puts the output in order. Only the current key's states are in memory, so
//! one key can have any number of rows.

use std::{cell::Cell, ops::Range};

use super::{
    keyed::{Keyed, Leaf, position_of},
    rows::{Emit, assemble},
};
use crate::{
    batch::{Batch, ColumnId, GROUP, Sink},
    error::{Result, RowError},
    exchange::Stream,
    run::{Run, Task},
    value::values,
};

/// Calls the generated body with each batch in turn. The states of a key that goes on into the
/// next batch stay on the generated code's own stack, so they can be of any type.
pub type FeedRows<'a> = &'a mut dyn FnMut(&mut dyn FnMut(&SortedRows<'_>, Emit<'_>) -> Result<()>) -> Result<()>;
pub type ScanKernel<'a> = &'a (dyn Fn(FeedRows<'_>) -> Result<()> + Sync);

pub struct Scan<'a> {
    pub keyed: Keyed,
    pub kernel: ScanKernel<'a>,
    /// For a `fold`: each key column, and the output column that shows it as first seen.
    pub shown_keys: &'a [(ColumnId, ColumnId)],
}

/// A batch of sorted rows.
pub struct SortedRows<'a> {
    pub batch: &'a Batch,
    groups: &'a [u32],
    /// The keys of the rows just before and after the batch.
    around: (Option<u32>, Option<u32>),
    /// The first row of the span last given out.
    current: Cell<usize>,
}

/// The rows of one key in a batch.
pub struct Span {
    pub rows: Range<usize>,
    pub opens: bool,
    pub closes: bool,
}

impl SortedRows<'_> {
    #[inline]
    pub fn spans(&self) -> impl Iterator<Item = Span> {
        let mut end = 0;
        self.groups.chunk_by(u32::eq).map(move |span| {
            self.current.set(end);
            end += span.len();
            let key = Some(span[0]);
            Span { rows: self.current.get()..end, opens: key != self.around.0, closes: key != self.around.1 }
        })
    }
}

impl Scan<'_> {
    pub fn apply<'r>(&self, run: &Run, input: Stream<'_>, keep: &[ColumnId]) -> Result<Stream<'r>> {
        let keep = [keep, &[GROUP]].concat();
        self.keyed.apply(run, input, &|task, leaf, sink| self.pass(task, leaf, &keep, sink))
    }

    fn pass(&self, task: &Task<'_>, leaf: Leaf<'_>, keep: &[ColumnId], sink: Sink<'_>) -> Result<()> {
        (self.kernel)(&mut |body| {
            let mut before = None;
            let mut give = |batch: &Batch, after: Option<u32>| {
                let groups = values::<u32>(batch.column(GROUP));
                let sorted = SortedRows { batch, groups, around: (before, after), current: Cell::new(0) };
                before = groups.last().copied();
                let given = body(&sorted, &mut |picked, made| {
                    assemble(batch, keep, picked, made, &mut |output| {
                        task.check()?;
                        let keys = leaf.keys.get().expect("set before any row").renumber(self.shown_keys);
                        let keys = keys.gather(values::<u32>(output.column(GROUP)));
                        sink(output.beside(keys))
                    })
                });
                given.map_err(|error| {
                    RowError::new(sorted.current.get(), error).located(|row| position_of(leaf.keys, groups[row]))
                })
            };
            // A batch waits for the next, which tells whether its last key goes on.
            let mut waiting: Option<Batch> = None;
            let mut is_own_failure = false;
            let read = (leaf.read)(&mut |batch| {
                let after = Some(values::<u32>(batch.column(GROUP))[0]);
                waiting
                    .replace(batch)
                    .map_or(Ok(()), |batch| give(&batch, after))
                    .inspect_err(|_| is_own_failure = true)
            });
            if let Some(batch) = waiting.filter(|_| !is_own_failure) {
                // If the input failed, its last key has not ended.
                let after = values::<u32>(batch.column(GROUP)).last().copied().filter(|_| read.is_err());
                give(&batch, after)?;
            }
            read
        })
    }
}
