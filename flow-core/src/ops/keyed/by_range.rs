//! Runs a keyed pass whose keys fit in memory, with no final merge.
//!
//! 1. Each thread numbers the keys of its rows, and stores the rows with those numbers.
//! 2. The threads' keys are merged, and numbered in the order first seen. Those numbers are cut into ranges of about
//!    equal rows, and the rows are scattered to their ranges. If the keys are few, each task's rows are sorted by key
//!    instead, which also puts them in order of range.
//! 3. One task sorts each range in cache and runs the pass. The ranges are in output order already.

use std::{
    cell::OnceCell,
    sync::{
        OnceLock,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
};

use super::{
    leaf::{Keyed, Leaf, Pass},
    range_sort::{RangeRows, sorted_by_key},
};
use crate::{
    batch::{BATCH_ROWS, Batch, ColumnId, GROUP, POSITION, Push},
    error::{Error, Result},
    exchange::{Boundaries, Scatter, Stream, TaskInputs, positions},
    keys::{Assigned, Groups, KeyColumn, position_order, sorted_rows},
    run::{Part, PerThread, Run, TASK_SHIFT, Task},
    value::{Dictionary, column_of, values},
};

/// With more keys than this, merging the threads' keys on one thread would cost more than it saves.
const MOST_KEYS: usize = 1 << 20;
/// The rows of a range, few enough to sort in cache.
const RANGE_ROWS: usize = 1 << 15;
/// With more ranges, the scatter's writes would miss the cache.
const MOST_RANGES: usize = 256;
/// Runs of a key's rows are copied whole if they are this long. Shorter ones cost more than a second counting sort.
const LEAST_RUN: usize = 32;
/// Only one row in this many is counted towards its key's size.
const SAMPLING: usize = 7;

/// One thread's keys.
struct Numbering<'a> {
    /// Its index among the threads'.
    number: usize,
    groups: Groups<'a>,
    firsts: Vec<u64>,
    sampled: Vec<u32>,
    rows: usize,
}

impl Numbering<'_> {
    fn assign(&mut self, batch: &Batch, position: u64) -> Vec<u32> {
        let Assigned { groups, fresh } = self.groups.assign(batch);
        self.firsts.extend(fresh.iter().map(|&row| position + u64::from(row)));
        self.sampled.resize(self.firsts.len(), 0);
        for &group in groups.iter().step_by(SAMPLING) {
            self.sampled[group as usize] = self.sampled[group as usize].saturating_add(1);
        }
        self.rows += batch.rows();
        groups
    }

    fn is_too_large(&self, run: &Run) -> bool {
        let keys = self.firsts.len();
        let hardly_repeat = keys > MOST_KEYS / 4 && keys > self.rows / 10 * 9;
        hardly_repeat || keys > MOST_KEYS || self.groups.bytes() + 16 * keys > run.memory.share
    }
}

/// The rows of each input task, with their keys numbered by the thread that read them.
pub(super) struct Numbered<'a> {
    parts: Vec<Part>,
    /// For each task, the index of its thread.
    owners: Vec<AtomicUsize>,
    threads: Vec<Numbering<'a>>,
}

/// All the keys in the order first seen, cut into ranges.
struct Ranges {
    keys: Batch,
    /// The first key of each range, and then the number of keys.
    starts: Vec<usize>,
    range_of_key: Vec<u32>,
    /// For each thread, the final number of each of its keys.
    renumberings: Vec<Vec<u32>>,
}

impl Keyed {
    /// Reads the input and numbers its keys. If there are too many, it returns the rows as a stream again.
    pub(super) fn number<'s>(&self, run: &Run, input: Stream<'_>) -> Result<Result<Numbered<'_>, Stream<'s>>> {
        let (threads, count, are_too_many) = (PerThread::new(), AtomicUsize::new(0), AtomicBool::new(false));
        let start = || Numbering {
            number: count.fetch_add(1, Relaxed),
            groups: Groups::new(&self.keys, run.seed).with_room(input.bytes / 8, run.memory.share / 2),
            firsts: Vec::new(),
            sampled: Vec::new(),
            rows: 0,
        };
        let owners = Vec::from_iter((0..input.tasks).map(|_| AtomicUsize::new(0)));
        let mut outcome = run.phase(&input.phase(), &|task, out| {
            threads.with(start, |numbering| {
                owners[task.index].store(numbering.number, Relaxed);
                let mut position = (task.index as u64) << TASK_SHIFT;
                input.read(task, &mut |batch| {
                    if are_too_many.load(Relaxed) {
                        return out.push(0, batch);
                    }
                    let groups = numbering.assign(&batch, position);
                    position += batch.rows() as u64;
                    are_too_many.fetch_or(numbering.is_too_large(run), Relaxed);
                    out.push(0, batch.with(GROUP, column_of(groups)))
                })
            })
        })?;
        outcome.accept(run)?;
        let parts = Vec::from_iter(outcome.done.into_iter().map(|done| done.into_part()));
        if are_too_many.into_inner() {
            let read =
                |task: &Task<'_>, part: Part, push: Push<'_>| part.read(task, &mut |batch| push(batch.without(GROUP)));
            return Ok(Err(Stream::of_parts(parts, input.cuts(), read)));
        }
        let mut threads = threads.take_all();
        threads.sort_by_key(|numbering| numbering.number);
        Ok(Ok(Numbered { parts, owners, threads }))
    }

    fn ranges(&self, run: &Run, threads: Vec<Numbering<'_>>) -> Ranges {
        let rows: usize = threads.iter().map(|numbering| numbering.rows).sum();
        let (mut seen, mut sampled, mut renumberings) = (Vec::new(), Vec::new(), Vec::new());
        for Numbering { groups, firsts, sampled: counts, .. } in threads {
            renumberings.push(vec![0; firsts.len()]);
            sampled.extend(counts);
            seen.push(Batch::new(firsts.len(), groups.finish()).with(POSITION, column_of(firsts)));
        }
        seen.retain(|keys| keys.rows() > 0);
        let seen = Batch::concat(&seen);
        let mut groups = Groups::new(&self.keys, run.seed).with_room(8 * seen.rows(), run.memory.share);
        let mut numbers = vec![0; seen.rows()];
        for rows in sorted_rows(&[position_order()], &seen).chunks(BATCH_ROWS) {
            rows.iter()
                .zip(groups.assign(&seen.gather(rows)).groups)
                .for_each(|(&row, key)| numbers[row as usize] = key);
        }
        renumberings.iter_mut().flatten().zip(&numbers).for_each(|(slot, &key)| *slot = key);

        let mut sizes = vec![1; groups.count()];
        numbers.iter().zip(sampled).for_each(|(&key, count)| sizes[key as usize] += count as usize * SAMPLING);
        let range_rows = RANGE_ROWS.min(run.config.task_rows).max(rows / MOST_RANGES);
        let (mut starts, mut filled) = (Vec::new(), usize::MAX / 2);
        let range_of = |(key, size): (usize, usize)| {
            if filled + size / 2 > range_rows {
                starts.push(key);
                filled = 0;
            }
            filled += size;
            starts.len() as u32 - 1
        };
        let range_of_key = sizes.into_iter().enumerate().map(range_of).collect();
        starts.push(groups.count());
        // The keys' numbers are in the order of their first rows, so they serve as positions.
        let keys =
            Batch::new(groups.count(), [(POSITION, positions(0, groups.count()))].into_iter().chain(groups.finish()));
        Ranges { keys, starts, range_of_key, renumberings }
    }

    /// The pass runs when the stream is read.
    pub(super) fn by_range<'r>(&self, run: &Run, numbered: Numbered<'_>, pass: Box<Pass<'r>>) -> Result<Stream<'r>> {
        let Ranges { keys, starts, range_of_key, renumberings } = self.ranges(run, numbered.threads);
        // These key columns do not travel with the rows, since a key's number gives their values.
        let can_stay = |key: &&KeyColumn| !key.ops.has_unlike_equals && self.order.iter().all(|by| by.key.id != key.id);
        let left_behind = Vec::from_iter(self.keys.iter().filter(can_stay).map(|key| key.id));
        let has_long_runs = has_long_runs(run, &numbered.parts, keys.rows());
        let parts = TaskInputs::new(numbered.parts);
        let runs = Vec::from_iter((0..parts.count()).map(|_| OnceLock::new()));
        let mut outcome = run.phase(&parts.phase().sharing_parts(), &|task, out| {
            let renumbering = &renumberings[numbered.owners[task.index].load(Relaxed)][..];
            let travelling = |batch| left_behind.iter().fold(batch, |batch: Batch, &id| batch.without(id));
            let rows = parts.take(task.index);
            if has_long_runs {
                let pieces = rows.batches(run)?.map(|batch| batch.map(travelling)).collect::<Result<Vec<_>>>()?;
                let (sorted, ends) = sorted_by_key(&pieces, keys.rows(), move |key| renumbering[key as usize]);
                let range_ends = Vec::from_iter(starts[1..].iter().map(|&next| ends[next - 1]));
                runs[task.index].get_or_init(|| ends);
                return out.push_parts(sorted, &range_ends);
            }
            let mut scatter = Scatter::by_table(run, &range_of_key, starts.len() - 1);
            rows.read(task, &mut |batch| {
                let groups =
                    values::<u32>(batch.column(GROUP)).iter().map(move |&key| renumbering[key as usize]).collect();
                scatter.push(travelling(batch).with(GROUP, column_of(groups)), None, out)
            })?;
            scatter.flush(out)
        })?;
        outcome.accept(run)?;
        let runs: Option<Vec<_>> = runs.into_iter().map(OnceLock::into_inner).collect();

        let keyed = Self { keys: Vec::new(), order: self.order.clone() };
        Ok(Stream::of_numbered_parts(
            outcome.into_shared_parts(),
            Boundaries::ByChance,
            move |task, range, rows, push| {
                let numbers = starts[range]..starts[range + 1];
                let keys = keys.gather(&Vec::from_iter(numbers.start as u32..numbers.end as u32));
                let restored = coded(&keys, &left_behind);
                let mut range = Some(RangeRows { rows, keys: numbers, runs: runs.as_deref() });
                let read = &mut |push: Push<'_>| {
                    let Some(range) = range.take() else { return Ok(()) };
                    keyed.sort_range(task, range, &mut |batch| {
                        let keys = restored.gather(values::<u32>(batch.column(GROUP)));
                        batch.beside(keys).pieces().try_for_each(&mut *push)
                    })
                };
                let leaf = Leaf { read, keys: &OnceCell::from(keys.clone()) };
                // The tasks have their keys in order, so a failure needs no position.
                pass(task, leaf, &mut |batch| push(batch.without(GROUP))).map_err(Error::without_position)
            },
        ))
    }
}

/// Whether these tasks have many rows for a key, on average, and there is room to sort each and to list all the runs.
fn has_long_runs(run: &Run, parts: &[Part], keys: usize) -> bool {
    let rows: usize = parts.iter().map(Part::rows).sum();
    let (runs, room) = (keys * parts.len(), run.memory.share / 2);
    rows >= LEAST_RUN * runs && runs * size_of::<u32>() <= room && parts.iter().all(|part| part.bytes() <= room)
}

/// These columns of the keys, with long text made a dictionary, so that repeating a key does not copy it.
fn coded(keys: &Batch, ids: &[ColumnId]) -> Batch {
    let column = |&id: &ColumnId| {
        let column = keys.column(id).clone();
        let is_long = column.as_slice().data.content_bytes(column.as_slice().range()) > 0;
        (id, if is_long { Dictionary::coding(column) } else { column })
    };
    Batch::new(keys.rows(), ids.iter().map(column))
}
