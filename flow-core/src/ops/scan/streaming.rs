//! Runs a `fold` over rows that are in order already. It updates each key's states as the rows come, and holds no rows.
//!
//! Tasks read the input in parallel, check its order, and partition it by key. Each partition has a thread of its own
//! for the whole fold, because the states live on that thread's stack.
//!
//! This is speculative. A row out of order, states that allocate or do not fit, and any failure all abandon the attempt.
//! The caller then reads the input again and sorts it, which also reports the right failure. A body with a loop or an
//! unknown call might never end on rows in the wrong order, so for such a body the order is checked in a pass of its own.

use std::{cell::OnceCell, sync::mpsc::sync_channel};

use super::{
    body::{Scan, SortedRows, Visit},
    seeds::Seeds,
};
use crate::{
    batch::{BATCH_ROWS, Batch, ColumnId, GROUP, NO_ROW, POSITION, Push},
    error::{Error, Result},
    exchange::{Scatter, Sorted, Stream, TaskInputs},
    guard::catch,
    keys::{Assigned, Groups, compare_rows, is_sorted, position_order},
    ops::resume::Checkpoints,
    run::{Out, Part, Run, TASK_SHIFT, Task, parts_of, spawn},
    value::{column_of, values},
};

/// The rows that a task hands over at once. Fewer would keep waking the partitions' threads.
const CHUNK_ROWS: usize = 16 * BATCH_ROWS;

/// Consecutive rows that are in order.
struct Chunk {
    task: usize,
    /// The first and the last.
    ends: [Batch; 2],
    partitions: Vec<Part>,
}

/// What a partition is given, in input order.
enum Message {
    Rows(Part),
    /// The index of a checkpoint that has been reached, and the last row before it. That row stands for each key's own.
    Checkpoint(usize, Batch),
}

fn abandoned() -> Error {
    Error::data("the rows are not in order")
}

impl Scan<'_> {
    /// Returns `None`, and leaves no notes, if the attempt is abandoned.
    pub fn try_streaming<'r>(
        &self,
        run: &Run,
        input: &Stream<'_>,
        keep: &[ColumnId],
        checkpoints: Option<&Checkpoints<'_>>,
    ) -> Result<Option<Stream<'r>>> {
        let before = run.take_notes();
        let folded = self.fold_partitions(run, input, &[keep, &[GROUP]].concat(), checkpoints);
        let notes = run.take_notes();
        run.absorb(before);
        run.check_cancelled()?;
        let Ok(parts) = folded else { return Ok(None) };
        run.absorb(notes);
        let parts = TaskInputs::new(parts);
        let sorted = Sorted::produce(run, &parts.phase(), &[position_order()], &|task, sorted_runs| {
            parts.take(task.index).read(task, &mut |batch| sorted_runs.push_sorted(batch))
        })?;
        sorted.merge(run).map(Some)
    }

    /// Reads the input only to see whether it is in order, and leaves no notes.
    pub fn is_in_order(&self, run: &Run, input: &Stream<'_>) -> bool {
        let before = run.take_notes();
        let is_in_order = self.in_order(run, input, (0, &[]), &mut |_, _| Ok(())).is_ok();
        run.take_notes();
        run.absorb(before);
        is_in_order
    }

    /// A bounded body has no loop and no unknown call, so it costs about as much as reading and routing its rows. It
    /// therefore leaves half of the threads to those, and each partition takes their share of the memory.
    fn threads_per_partition(&self, run: &Run) -> usize {
        if self.is_bounded { run.threads.min(2) } else { 1 }
    }

    /// The results of each partition, in the order in which its keys were first seen.
    fn fold_partitions(
        &self,
        run: &Run,
        input: &Stream<'_>,
        keep: &[ColumnId],
        checkpoints: Option<&Checkpoints<'_>>,
    ) -> Result<Vec<Part>> {
        let ends = checkpoints.map_or(&[][..], |checkpoints| &checkpoints.ends);
        let count = if self.keyed.keys.is_empty() { 1 } else { run.threads / self.threads_per_partition(run) };
        let count = count.min(input.tasks).max(1);
        if count == 1 {
            let read = &mut |take: &mut dyn FnMut(Message) -> Result<()>| {
                self.in_order(run, input, (1, ends), &mut |_, message| take(message))
            };
            return Ok(vec![catch(|| self.fold_partition(run, keep, checkpoints, read))?]);
        }
        std::thread::scope(|scope| {
            let (mut senders, mut threads) = (Vec::new(), Vec::new());
            for _ in 0..count {
                let (sender, receiver) = sync_channel(2);
                senders.push(sender);
                threads.push(spawn(scope, move || {
                    self.fold_partition(run, keep, checkpoints, &mut |take| receiver.iter().try_for_each(take))
                })?);
            }
            let read = self.in_order(run, input, (count, ends), &mut |at, message| {
                senders[at].send(message).map_err(|_| abandoned())
            });
            drop(senders);
            let folded =
                Vec::from_iter(threads.into_iter().map(|thread| thread.join().unwrap_or_else(|_| Err(abandoned()))));
            read.and(folded.into_iter().collect())
        })
    }

    /// Gives `take` each partition's rows in input order, with their positions, and tells it when a checkpoint `ends`.
    /// With no partitions it only checks.
    fn in_order(
        &self,
        run: &Run,
        input: &Stream<'_>,
        (partitions, ends): (usize, &[usize]),
        take: &mut dyn FnMut(usize, Message) -> Result<()>,
    ) -> Result<()> {
        let order = &self.keyed.order;
        let follows = |last: &Batch, next: &Batch| compare_rows(order, last, last.rows() - 1, next, 0).is_le();
        let partition = |task: &Task<'_>, give: &mut dyn FnMut(Chunk, usize) -> Result<()>| {
            let mut position = (task.index as u64) << TASK_SHIFT;
            let mut send = |batches: Vec<Batch>| {
                let (Some(first), Some(last)) = (batches.first(), batches.last()) else { return Ok(()) };
                let ends = [first.slice(0..1), last.slice(last.rows() - 1..last.rows())];
                let (mut scatter, mut out) = (Scatter::new(run, &self.keyed.keys, partitions), Out::new(run));
                for batch in batches.into_iter().filter(|_| partitions > 0) {
                    position += batch.rows() as u64;
                    let first = position - batch.rows() as u64;
                    scatter.push(batch, Some(first), &mut out)?;
                }
                scatter.flush(&mut out)?;
                let partitions = parts_of(out.finish()?);
                let bytes = partitions.iter().map(Part::bytes).sum();
                give(Chunk { task: task.index, ends, partitions }, bytes)
            };
            let (mut batches, mut rows, mut bytes) = (Vec::<Batch>::new(), 0, 0);
            input.read(task, &mut |batch| {
                if !is_sorted(order, &batch, |_| false) || batches.last().is_some_and(|last| !follows(last, &batch)) {
                    return Err(abandoned());
                }
                (rows, bytes) = (rows + batch.rows(), bytes + batch.bytes());
                batches.push(batch);
                if rows < CHUNK_ROWS && bytes < run.memory.share / 4 {
                    return Ok(());
                }
                (rows, bytes) = (0, 0);
                send(std::mem::take(&mut batches))
            })?;
            send(batches)
        };
        let mut latest = None;
        let mut ends = ends.iter().enumerate().peekable();
        let mut reach = |task: usize, latest: &Option<Batch>, take: &mut dyn FnMut(usize, Message) -> Result<()>| {
            while let Some((checkpoint, _)) = ends.next_if(|&(_, &end)| end <= task) {
                for (at, last) in (0..partitions).zip(latest.iter().cycle()) {
                    take(at, Message::Checkpoint(checkpoint, last.clone()))?;
                }
            }
            Ok(())
        };
        run.in_order(input.tasks, &partition, &mut |Chunk { task, ends: [first, last], partitions }| {
            reach(task, &latest, take)?;
            if latest.replace(last).is_some_and(|before| !follows(&before, &first)) {
                return Err(abandoned());
            }
            partitions.into_iter().enumerate().try_for_each(|(at, rows)| take(at, Message::Rows(rows)))
        })?;
        reach(usize::MAX, &latest, take)
    }

    fn fold_partition(
        &self,
        run: &Run,
        keep: &[ColumnId],
        checkpoints: Option<&Checkpoints<'_>>,
        read: ReadMessages<'_>,
    ) -> Result<Part> {
        let (task, mut out) = (Task::alone(run), Out::new(run));
        let share = run.memory.share * self.threads_per_partition(run);
        (self.kernel)(&mut |body| {
            let mut table = Groups::new(&self.keyed.keys, run.seed).with_room(usize::MAX, share / 2);
            let (mut firsts, mut blank, keys) = (Vec::new(), None, OnceCell::new());
            read(&mut |message| match message {
                Message::Checkpoint(at, last) => {
                    let checkpoints = checkpoints.expect("it has been reached");
                    let keys = OnceCell::from(table.keys().with(POSITION, column_of(firsts.clone())));
                    for groups in Vec::from_iter(0..table.count() as u32).chunks(BATCH_ROWS) {
                        let batch = last.gather(&vec![0; groups.len()]).with(GROUP, column_of(groups.to_vec()));
                        let open = SortedRows::new(&batch, groups, &keys, table.count(), Visit::Keys { closes: false })
                            .saving(Seeds::of_keys(checkpoints, at, groups.len()), groups);
                        body(&open, &mut |_, _| Ok(()))?;
                        open.hand_over_seeds();
                    }
                    Ok(())
                }
                Message::Rows(rows) => rows.read(&task, &mut |batch| {
                    let opened = table.count();
                    let Assigned { groups, fresh } = table.assign(&batch);
                    firsts.extend(fresh.iter().map(|&row| values::<u64>(batch.column(POSITION))[row as usize]));
                    blank.get_or_insert_with(|| batch.gather(&[NO_ROW]).owning());
                    let room = share.saturating_sub(table.bytes() + 8 * firsts.len());
                    let visit = Visit::Interleaved { keys: table.count(), room };
                    body(&SortedRows::new(&batch, &groups, &keys, opened, visit), &mut |_, _| Ok(()))
                }),
            })?;

            let count = table.count();
            keys.get_or_init(|| Batch::new(count, table.finish()));
            let push: Push<'_> = &mut |batch| {
                let positions = values::<u32>(batch.column(GROUP)).iter().map(|&key| firsts[key as usize]).collect();
                out.push(0, batch.without(GROUP).with(POSITION, column_of(positions)))
            };
            for groups in Vec::from_iter(0..count as u32).chunks(BATCH_ROWS) {
                let blanks = blank.as_ref().expect("a key has a row").gather(&vec![NO_ROW; groups.len()]);
                let batch = blanks.with(GROUP, column_of(groups.to_vec()));
                let ending = SortedRows::new(&batch, groups, &keys, count, Visit::Keys { closes: true });
                body(&ending, &mut |picked, made| self.emit(&task, (&ending, keep), picked, made, push))?;
            }
            Ok(())
        })?;
        out.into_part()
    }
}

type ReadMessages<'a> = &'a mut dyn FnMut(&mut dyn FnMut(Message) -> Result<()>) -> Result<()>;
