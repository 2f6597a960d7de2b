//! The shuffle routes rows to partitions by the hash of their key. Within a partition, rows keep their input order.

use super::Stream;
use crate::{
    batch::{BATCH_BYTES, BATCH_ROWS, Batch, Column, GROUP, POSITION, place_by_bucket, rows_where},
    error::Result,
    keys::{KeyColumn, hash_rows, scramble},
    run::{Out, Outcome, Phase, Run, TASK_SHIFT},
    value::{column_of, values},
};

/// The rows to send each partition at a time: enough that its reader need not join blocks.
const BLOCK_ROWS: usize = 1280;
/// Up to this many partitions, a pass for each is faster than a counting sort, whose rows would wait on the same counters.
const FEW_PARTITIONS: usize = 4;

/// How many partitions to use for an input of about `bytes`. No result depends on it.
pub fn partition_count(run: &Run, bytes: usize) -> usize {
    partition_count_of_wide(run, bytes, 1)
}

/// Like [`partition_count`], with fewer partitions for many `columns`: a task has few wide rows, and a block has an
/// overhead for each column.
pub fn partition_count_of_wide(run: &Run, bytes: usize, columns: usize) -> usize {
    if !run.is_local() {
        return (bytes / (run.memory.share / 2)).clamp(8, 1 << 15);
    }
    // Small enough to work on in cache, as long as that leaves the blocks of a useful size.
    let for_cache = (bytes >> 20).clamp(64, 256).min(4096 / columns.max(1));
    // A task routes half its share at a time. With more partitions the blocks would be tiny, and splitting costs less.
    let for_budget = (bytes / (run.memory.share / 2)).min(1024).min(run.memory.share / (32 << 10));
    for_cache.max(for_budget).max(run.threads * 4)
}

/// A column of `rows` consecutive positions.
pub fn positions(first: u64, rows: usize) -> Column {
    column_of((first..first + rows as u64).collect())
}

enum Routing<'a> {
    Hash(&'a [KeyColumn]),
    /// Each row's [`GROUP`] is its partition.
    Number,
    /// Each row's [`GROUP`] is an index into this list of partitions.
    Table(&'a [u32]),
}

/// One task's writer into a shuffle. It buffers rows, and routes many at once.
pub struct Scatter<'a> {
    run: &'a Run,
    routing: Routing<'a>,
    partitions: usize,
    /// Salts the hash, so that each level of repartitioning spreads the keys differently.
    depth: u64,
    pending: Vec<Batch>,
    rows: usize,
    bytes: usize,
    /// The position of the first pending row, if the rows are to be given positions.
    first: Option<u64>,
}

impl<'a> Scatter<'a> {
    pub fn new(run: &'a Run, keys: &'a [KeyColumn], partitions: usize) -> Self {
        Self {
            run,
            routing: Routing::Hash(keys),
            partitions,
            depth: 0,
            pending: Vec::new(),
            rows: 0,
            bytes: 0,
            first: None,
        }
    }

    /// For rows that each name their partition in [`GROUP`].
    pub fn by_number(run: &'a Run, partitions: usize) -> Self {
        Self { routing: Routing::Number, ..Self::new(run, &[], partitions) }
    }

    /// For rows whose partition is `table[GROUP]`.
    pub fn by_table(run: &'a Run, table: &'a [u32], partitions: usize) -> Self {
        Self { routing: Routing::Table(table), ..Self::new(run, &[], partitions) }
    }

    /// Sets the salt, for rows that are being repartitioned.
    pub(super) fn at_depth(self, depth: usize) -> Self {
        Self { depth: depth as u64, ..self }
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
        let pending = std::mem::take(&mut self.pending);
        let rows = std::mem::take(&mut self.rows);
        self.bytes = 0;
        if rows == 0 {
            return Ok(());
        }
        let mut places = self.route(&pending, rows);
        if self.partitions <= FEW_PARTITIONS {
            return (0..self.partitions).try_for_each(|partition| self.select(&pending, &places, partition, out));
        }
        let ends = place_by_bucket(&mut places, self.partitions);
        let mut routed = Batch::scatter(&pending, &places);
        if let Some(first) = self.first {
            let mut positions = vec![0; rows];
            places.iter().zip(first..).for_each(|(&place, position)| positions[place as usize] = position);
            routed = routed.with(POSITION, column_of(positions));
        }
        out.push_parts(routed, &ends)
    }

    /// Writes the rows of one partition. `partitions` has the partition of each row of `batches`.
    fn select(&self, batches: &[Batch], partitions: &[u32], partition: usize, out: &mut Out<'_>) -> Result<()> {
        let mut start = 0;
        for batch in batches {
            let partitions = &partitions[start..][..batch.rows()];
            let rows = rows_where(partitions.len(), move |row| partitions[row] == partition as u32);
            let mut selected = batch.select(&rows);
            if let Some(first) = self.first.map(|first| first + start as u64) {
                let positions = rows.iter().map(move |&row| first + u64::from(row)).collect();
                selected = selected.with(POSITION, column_of(positions));
            }
            out.push(partition, selected)?;
            start += batch.rows();
        }
        Ok(())
    }

    /// Each row's partition.
    fn route(&self, batches: &[Batch], rows: usize) -> Vec<u32> {
        let (salt, count) = (self.depth + 1, self.partitions as u64);
        if count == 1 {
            return vec![0; rows];
        }
        let mut partitions = Vec::with_capacity(rows);
        let of_hash = move |&hash: &u64| (((scramble(hash, salt) >> 32) * count) >> 32) as u32;
        for chunk in batches.iter().flat_map(|batch| batch.chunks(BATCH_ROWS)) {
            let groups = || values::<u32>(chunk.column(GROUP));
            match self.routing {
                Routing::Hash(keys) => partitions.extend(hash_rows(keys, &chunk, self.run.seed).iter().map(of_hash)),
                Routing::Number => partitions.extend(groups()),
                Routing::Table(table) => partitions.extend(groups().iter().map(move |&group| table[group as usize])),
            }
        }
        partitions
    }
}

/// Shuffles a whole stream. With `base`, each row gets its position, counted from there.
pub fn exchange(
    run: &Run,
    stream: &Stream<'_>,
    keys: &[KeyColumn],
    partitions: usize,
    base: Option<u64>,
) -> Result<Outcome> {
    let bundle = bundle_size(run, stream);
    let phase = Phase { tasks: 0..stream.tasks.div_ceil(bundle), ..stream.phase().sharing_parts() };
    run.phase(&phase, &|task, out| {
        let mut scatter = Scatter::new(run, keys, partitions);
        let read = (task.index * bundle..stream.tasks).take(bundle).try_for_each(|index| {
            let mut next = base.map(|base| base + ((index as u64) << TASK_SHIFT));
            stream.read_numbered(task, index, &mut |batch| {
                let first = next;
                next = next.map(|first| first + batch.rows() as u64);
                match first {
                    // A bundle's positions have gaps between tasks, so they are written out as a column.
                    Some(first) if bundle > 1 => {
                        scatter.push(batch.clone().with(POSITION, positions(first, batch.rows())), None, out)
                    }
                    _ => scatter.push(batch, first, out),
                }
            })
        });
        scatter.flush(out).and(read)
    })
}

/// How many of a stream's tasks to shuffle as one. A small task would leave only a few rows in each partition, and a
/// block's overhead is far more than those cost.
fn bundle_size(run: &Run, stream: &Stream<'_>) -> usize {
    let for_bytes = BATCH_BYTES / (stream.bytes / stream.tasks.max(1)).max(1);
    if run.is_local() && !stream.goes_in_turn { for_bytes.min(stream.tasks / (4 * run.threads)).max(1) } else { 1 }
}
