//! The exchange: routes rows to partitions by the hash of their key. A partition's rows keep their
//! order.

use super::Stream;
use crate::{
    batch::{BATCH_ROWS, Batch, Column, POSITION},
    error::Result,
    keys::{KeyColumn, hash_rows, scramble},
    run::{Out, Outcome, Part, Run, Task, parts_of},
    value::column_of,
};

/// The partitions into which one that is too large is split.
const SPLIT: usize = 16;
/// The rows to send each partition at a time: enough that its reader need not join blocks.
const BLOCK_ROWS: usize = 1280;

/// How many partitions to make of about so many bytes. No result depends on it.
pub fn partition_count(run: &Run, bytes: usize) -> usize {
    if !run.is_local() {
        return (bytes / (run.memory.share / 2)).clamp(8, 1 << 15);
    }
    // Small enough to work on in cache, as long as that leaves the blocks of a useful size.
    let for_cache = (bytes >> 20).clamp(64, 256);
    let for_budget = (bytes / (run.memory.share / 2)).min(1024);
    for_cache.max(for_budget).max(run.threads * 4)
}

/// The positions of `rows` rows that follow each other.
pub fn positions(first: u64, rows: usize) -> Column {
    column_of((first..first + rows as u64).collect())
}

/// One task's side of an exchange.
pub struct Scatter<'a> {
    run: &'a Run,
    keys: &'a [KeyColumn],
    partitions: usize,
    /// How many times these rows have been split.
    depth: u64,
    pending: Vec<Batch>,
    rows: usize,
    bytes: usize,
    /// The position of the first pending row, if the rows are to be given positions.
    first: Option<u64>,
}

impl<'a> Scatter<'a> {
    pub fn new(run: &'a Run, keys: &'a [KeyColumn], partitions: usize) -> Self {
        Self { run, keys, partitions, depth: 0, pending: Vec::new(), rows: 0, bytes: 0, first: None }
    }

    /// With `first`, the rows are given positions from there on.
    pub fn push(&mut self, batch: Batch, first: Option<u64>, out: &mut Out<'_>) -> Result<()> {
        let follows = self.first.map(|first| first + self.rows as u64) == first;
        if !follows || self.pending.last().is_none_or(|last| !last.has_same_columns(&batch)) {
            self.flush(out)?;
            self.first = first;
        }
        self.rows += batch.rows();
        self.bytes += batch.bytes();
        self.pending.push(batch);
        let is_full =
            self.rows >= (self.partitions * BLOCK_ROWS).max(BATCH_ROWS) || self.bytes >= self.run.memory.share / 2;
        if is_full { self.flush(out) } else { Ok(()) }
    }

    pub fn flush(&mut self, out: &mut Out<'_>) -> Result<()> {
        let (pending, rows) = (std::mem::take(&mut self.pending), std::mem::take(&mut self.rows));
        self.bytes = 0;
        if rows == 0 {
            return Ok(());
        }
        let (places, ends) = self.route(&pending, rows);
        let mut routed = Batch::scatter(&pending, &places);
        if let Some(first) = self.first {
            let mut positions = vec![0; rows];
            places.iter().zip(first..).for_each(|(&place, position)| positions[place as usize] = position);
            routed = routed.with(POSITION, column_of(positions));
        }
        out.push_parts(routed, &ends)
    }

    /// Each row's place once the rows are in order of partition, and where each partition ends.
    fn route(&self, batches: &[Batch], rows: usize) -> (Vec<u32>, Vec<u32>) {
        let (mut counts, mut places) = (vec![0u32; self.partitions], Vec::with_capacity(rows));
        let (next, salt) = (&mut counts[..], self.depth + 1);
        for chunk in batches.iter().flat_map(|batch| batch.chunks(BATCH_ROWS)) {
            let target = |hash| (((scramble(hash, salt) >> 32) * next.len() as u64) >> 32) as u32;
            places.extend(hash_rows(self.keys, &chunk, self.run.seed).into_iter().map(target));
        }
        places.iter().for_each(|&target| next[target as usize] += 1);
        next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        for place in &mut places {
            let next = &mut next[*place as usize];
            (*place, *next) = (*next, *next + 1);
        }
        (places, counts)
    }
}

/// Routes a whole stream. With `base`, each row gets its position, counted from there.
pub fn exchange(
    run: &Run,
    stream: &Stream<'_>,
    keys: &[KeyColumn],
    partitions: usize,
    base: Option<u64>,
) -> Result<Outcome> {
    run.stage(&stream.stage().sharing_parts(), &|task, out| {
        let (mut scatter, mut next) = (Scatter::new(run, keys, partitions), task.first_position());
        let read = stream.read(task, &mut |batch| {
            let first = next;
            next += batch.rows() as u64;
            scatter.push(batch, base.map(|base| base + first), out)
        });
        scatter.flush(out).and(read)
    })
}

/// Splits a partition that has been split `depth` times before. Equal keys in two parts that are
/// split at the same depth land at the same place.
pub fn split(task: &Task<'_>, part: Part, keys: &[KeyColumn], depth: usize) -> Result<Vec<Part>> {
    let mut scatter = Scatter { depth: depth as u64 + 1, ..Scatter::new(task.run, keys, SPLIT) };
    let mut out = Out::new(task.run);
    part.read(task, &mut |batch| scatter.push(batch, None, &mut out))?;
    scatter.flush(&mut out)?;
    let mut parts = parts_of(out.finish()?);
    parts.resize_with(SPLIT, Part::default);
    Ok(parts)
}
