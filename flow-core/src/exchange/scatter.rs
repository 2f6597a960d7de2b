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
        let is_full = self.rows >= (self.partitions * 1024).max(BATCH_ROWS) || self.bytes >= self.run.memory.share / 2;
        if is_full { self.flush(out) } else { Ok(()) }
    }

    pub fn flush(&mut self, out: &mut Out<'_>) -> Result<()> {
        let batch = Batch::concat(&std::mem::take(&mut self.pending));
        (self.rows, self.bytes) = (0, 0);
        if batch.rows() == 0 {
            return Ok(());
        }
        let (rows, ends) = self.route(&batch);
        let mut start = 0;
        for (partition, end) in ends.into_iter().enumerate() {
            let rows = &rows[std::mem::replace(&mut start, end as usize)..end as usize];
            if rows.is_empty() {
                continue;
            }
            let mut routed = if rows.len() == batch.rows() { batch.clone() } else { batch.gather(rows) };
            if let Some(first) = self.first {
                routed = routed.with(POSITION, column_of(rows.iter().map(|&row| first + u64::from(row)).collect()));
            }
            out.push(partition, routed)?;
        }
        Ok(())
    }

    /// The rows in order of partition, and where each partition's end.
    fn route(&self, batch: &Batch) -> (Vec<u32>, Vec<u32>) {
        let mut next = vec![0u32; self.partitions];
        let mut targets = Vec::with_capacity(batch.rows());
        for chunk in batch.chunks(BATCH_ROWS) {
            targets.extend(hash_rows(self.keys, &chunk, self.run.seed).into_iter().map(|hash| {
                let target = ((scramble(hash, self.depth + 1) >> 32) * self.partitions as u64) >> 32;
                next[target as usize] += 1;
                target as u16
            }));
        }
        next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        let mut rows = vec![0; batch.rows()];
        for (&target, row) in targets.iter().zip(0..) {
            let place = &mut next[usize::from(target)];
            rows[*place as usize] = row;
            *place += 1;
        }
        (rows, next)
    }
}

/// Routes a whole stream, giving each row its position, counted from `base`.
pub fn exchange(run: &Run, stream: &Stream<'_>, keys: &[KeyColumn], partitions: usize, base: u64) -> Result<Outcome> {
    run.stage(&stream.stage().sharing_parts(), &|task, out| {
        let (mut scatter, mut next) = (Scatter::new(run, keys, partitions), base + task.first_position());
        let read = stream.read(task, &mut |batch| {
            let first = next;
            next += batch.rows() as u64;
            scatter.push(batch, Some(first), out)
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
