//! A pass over each key's rows in order: what `scan`, `fold` and `window` have in common.

use std::cell::OnceCell;

use super::sort::sort;
use crate::{
    batch::{Batch, GROUP, POSITION, Sink},
    error::{Error, Result},
    exchange::{Handout, Runs, Sorted, Stream, exchange, partition_count, sort_in_task, split},
    keys::{Assigned, Groups, KeyColumn, SortColumn, rank_order},
    run::{Part, Run, Task},
    value::{Key, column_of, values},
};

pub struct Keyed {
    pub keys: Vec<KeyColumn>,
    pub order: Vec<SortColumn>,
}

/// Some keys, and a way to read their rows once, sorted. The [`GROUP`] column numbers the keys.
pub struct Leaf<'a> {
    pub read: &'a mut dyn FnMut(Sink<'_>) -> Result<()>,
    /// A row for each key, as first seen. It is set before `read` gives anything.
    pub keys: &'a OnceCell<Batch>,
}

/// Gives rows in key order, with their [`GROUP`] column. A failure is ranked by its group.
pub type Pass<'a> = &'a (dyn Fn(&Task<'_>, Leaf<'_>, Sink<'_>) -> Result<()> + Sync);

impl Keyed {
    pub fn run<'r>(&self, run: &Run, input: Stream<'_>, pass: Pass<'_>) -> Result<Stream<'r>> {
        if self.keys.is_empty() {
            return self.run_as_one(run, input, pass);
        }
        let mut outcome = exchange(run, &input, &self.keys, partition_count(run, input.bytes * 3 / 2), Some(0))?;
        drop(input);
        outcome.accept(run)?;
        let parts = Handout::new(outcome.into_shared_parts().into_iter().filter(|part| !part.is_empty()).collect());
        let sorted = Sorted::produce(run, &parts.stage(), &[rank_order()], &|task, runs| {
            self.run_partition(task, parts.take(task.index), 0, pass, runs)
        })?;
        sorted.merge(run)
    }

    /// With no keys the pass is one task, but the sort before it is not.
    fn run_as_one<'r>(&self, run: &Run, input: Stream<'_>, pass: Pass<'_>) -> Result<Stream<'r>> {
        let sorted = if self.order.is_empty() { input } else { sort(run, input, &self.order, usize::MAX)? };
        let stored = sorted.store(run)?;
        let output = Stream::of_parts(vec![stored.rows], |task, part, sink| {
            let mut part = Some(part);
            let read = &mut |sink: Sink<'_>| {
                part.take().unwrap_or_default().read(task, &mut |batch| {
                    let groups = column_of(vec![0u32; batch.rows()]);
                    sink(batch.with(GROUP, groups))
                })?;
                stored.failure.clone().map_or(Ok(()), Err)
            };
            let leaf = Leaf { read, keys: &OnceCell::from(Batch::new(1, [])) };
            pass(task, leaf, &mut |batch| sink(batch.without(GROUP))).map_err(|error| error.reranked(|_| None))
        });
        Ok(Stream::of_stored(run, output.store(run)?))
    }

    fn run_partition(
        &self,
        task: &Task<'_>,
        part: Part,
        depth: usize,
        pass: Pass<'_>,
        runs: &mut Runs<'_, '_>,
    ) -> Result<()> {
        let share = task.run.memory.share;
        if part.bytes() > share && depth < 8 && self.has_many_keys(task, part.clone())? {
            let parts = split(task, part, &self.keys, depth)?.into_iter().filter(|part| !part.is_empty());
            return Error::lowest_of(parts, |part| self.run_partition(task, part, depth + 1, pass, runs));
        }
        let by_group =
            SortColumn { key: KeyColumn { id: GROUP, ops: u32::ops() }, descending: false, nulls_first: false };
        let order: Vec<_> = [by_group].into_iter().chain(self.order.iter().copied()).collect();
        let (keys, mut part) = (OnceCell::new(), Some(part));
        let mut number = |sink: Sink<'_>| {
            let numbered = self.number(task, part.take().unwrap_or_default(), sink)?;
            keys.get_or_init(|| numbered);
            Ok(())
        };
        let ranks = || values::<u64>(keys.get().expect("the keys are known before any row is").column(POSITION));
        let leaf = Leaf { read: &mut |sink| sort_in_task(task, &order, &mut number, sink), keys: &keys };
        let passed = pass(task, leaf, &mut |batch| {
            let ranks = ranks();
            let positions = values::<u32>(batch.column(GROUP)).iter().map(|&group| ranks[group as usize]).collect();
            runs.push_sorted(batch.without(GROUP).with(POSITION, column_of(positions)))
        });
        runs.close()?;
        passed.map_err(|error| error.reranked(|group| Some(ranks()[group])))
    }

    /// Replaces each row's position by its key's number. Gives the keys, with their first positions.
    fn number(&self, task: &Task<'_>, part: Part, sink: Sink<'_>) -> Result<Batch> {
        let (mut table, mut ranks) = (Groups::new(&self.keys, task.run.seed), Vec::new());
        part.read(task, &mut |batch| {
            let Assigned { groups, fresh } = table.assign(&batch);
            let positions = values::<u64>(batch.column(POSITION));
            ranks.extend(fresh.iter().map(|&row| positions[row as usize]));
            sink(batch.without(POSITION).with(GROUP, column_of(groups)))
        })?;
        Ok(Batch::new(ranks.len(), table.finish()).with(POSITION, column_of(ranks)))
    }

    /// Whether the keys alone take so much room that the partition has to be split.
    fn has_many_keys(&self, task: &Task<'_>, part: Part) -> Result<bool> {
        let mut table = Groups::new(&self.keys, task.run.seed);
        for batch in part.batches(task.run)? {
            task.check()?;
            table.assign(&batch?);
            if table.count() > 1 && table.bytes() > task.run.memory.share / 2 {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
