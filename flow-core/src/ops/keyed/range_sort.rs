//! Sorts the rows of one range of keys, by key and then by the pass's order.
//!
//! If each key's rows come in order, as those of logs and ticks do, a counting sort by key is all the sorting needed.
//! With few keys even that is done already, as each input task is sorted by key in place of being scattered. The range
//! is then put together from long runs.

use std::ops::Range;

use super::leaf::Keyed;
use crate::{
    batch::{Batch, Column, GROUP, Push, place_by_bucket, prefetch_front},
    error::Result,
    exchange::{gather_in_pieces, sort_in_task},
    keys::{is_sorted, sorted_rows},
    run::{Part, Task},
    value::{column_of, values},
};

/// The rows of a range, one input task after another.
pub(super) struct RangeRows<'a> {
    pub rows: Part,
    pub keys: Range<usize>,
    /// For each input task, where each key's rows end. Without it, the rows have their key's number in [`GROUP`].
    pub runs: Option<&'a [Vec<u32>]>,
}

impl Keyed {
    /// Pushes a range's rows in order, with its keys numbered from 0.
    pub(super) fn sort_range(&self, task: &Task<'_>, range: RangeRows<'_>, push: Push<'_>) -> Result<()> {
        let key_bytes = range.runs.map_or(0, |_| range.rows.rows() * size_of::<u32>());
        if range.rows.bytes() + key_bytes > task.run.memory.share {
            let mut range = Some(range);
            let read = &mut |push: Push<'_>| range.take().map_or(Ok(()), |range| range.read(task, push));
            return sort_in_task(task, &self.full_order(), read, push);
        }
        let is_in_order = |batch: &Batch| {
            let groups = values::<u32>(batch.column(GROUP));
            is_sorted(&self.order, batch, |row| groups[row - 1] != groups[row])
        };
        let RangeRows { rows, keys, runs } = range;
        let (batch, is_by_key) = match runs {
            Some(runs) => (joined_runs(task, rows, keys, runs)?, true),
            None => {
                let pieces = rows.batches(task.run)?.collect::<Result<Vec<_>>>()?;
                let first = keys.start as u32;
                let by_key = |pieces: &[Batch]| {
                    let (rows, ends) = sorted_by_key(pieces, keys.len(), move |key| key - first);
                    rows.with(GROUP, key_numbers(&ends))
                };
                // The first piece shows whether a sort by key alone is worth trying.
                let is_likely = pieces.len() == 1 || is_in_order(&by_key(&pieces[..1]));
                (if is_likely { by_key(&pieces) } else { from_zero(Batch::concat(&pieces), keys.start) }, is_likely)
            }
        };
        if is_by_key && is_in_order(&batch) {
            return batch.pieces().try_for_each(|piece| task.check().and_then(|()| push(piece)));
        }
        gather_in_pieces(task, &batch, &sorted_rows(&self.full_order(), &batch), push)
    }
}

impl RangeRows<'_> {
    /// Pushes the rows as they are stored, with the keys numbered from 0.
    fn read(self, task: &Task<'_>, push: Push<'_>) -> Result<()> {
        let Self { rows, keys, runs } = self;
        let Some(runs) = runs else { return rows.read(task, &mut |batch| push(from_zero(batch, keys.start))) };
        let of_task = |ends| keys.clone().zip(0u32..).map(move |(key, number)| (number, run_of(ends, key..key + 1)));
        let mut numbers =
            runs.iter().flat_map(|ends| of_task(ends)).flat_map(|(number, run)| std::iter::repeat_n(number, run.len()));
        rows.read(task, &mut |batch| {
            let groups = numbers.by_ref().take(batch.rows()).collect();
            push(batch.with(GROUP, column_of(groups)))
        })
    }
}

fn from_zero(batch: Batch, first: usize) -> Batch {
    let groups = values::<u32>(batch.column(GROUP)).iter().map(move |key| key - first as u32).collect();
    batch.with(GROUP, column_of(groups))
}

/// The rows of some keys, given where each key's rows end.
fn run_of(ends: &[u32], keys: Range<usize>) -> Range<usize> {
    let before = |key: usize| key.checked_sub(1).map_or(0, |earlier| ends[earlier] as usize);
    before(keys.start)..before(keys.end)
}

/// The key number of each row, given where each key's rows end.
fn key_numbers(ends: &[u32]) -> Column {
    let mut groups = Vec::with_capacity(ends.last().map_or(0, |&end| end as usize));
    ends.iter().zip(0u32..).for_each(|(&end, key)| groups.resize(end as usize, key));
    column_of(groups)
}

/// Concatenates the rows of `count` keys by a counting sort of `number(GROUP)`. Returns them without that column, and
/// where each key's rows end.
pub(super) fn sorted_by_key(pieces: &[Batch], count: usize, number: impl Fn(u32) -> u32 + Copy) -> (Batch, Vec<u32>) {
    let mut places = Vec::with_capacity(pieces.iter().map(Batch::rows).sum());
    let mut keys = pieces.iter().map(|piece| values::<u32>(piece.column(GROUP))).peekable();
    while let Some(these) = keys.next() {
        if let Some(next) = keys.peek() {
            prefetch_front(next);
        }
        places.extend(these.iter().copied().map(number));
    }
    let ends = place_by_bucket(&mut places, count);
    let pieces = Vec::from_iter(pieces.iter().map(|piece| piece.clone().without(GROUP)));
    (Batch::scatter(&pieces, &places), ends)
}

/// Concatenates each key's runs from all the tasks, one key after another.
fn joined_runs(task: &Task<'_>, rows: Part, keys: Range<usize>, runs: &[Vec<u32>]) -> Result<Batch> {
    let spans = runs.iter().map(|ends| (ends, run_of(ends, keys.clone())));
    let spans = Vec::from_iter(spans.filter(|(_, span)| !span.is_empty()));
    let parts = rows.cut_into(spans.iter().map(|(_, span)| span.len()));
    let pieces = parts.into_iter().map(|part| part.load(task.run)).collect::<Result<Vec<_>>>()?;
    let (mut picked, mut key_ends, mut total) = (Vec::new(), Vec::new(), 0);
    for key in keys {
        for (piece, (ends, span)) in spans.iter().enumerate() {
            let run = run_of(ends, key..key + 1);
            total += run.len() as u32;
            picked.extend((!run.is_empty()).then(|| (piece, run.start - span.start..run.end - span.start)));
        }
        key_ends.push(total);
    }
    Ok(Batch::concat_ranges(&pieces, &picked).with(GROUP, key_numbers(&key_ends)))
}
