//! A join of two partitioned sides. Its rows come back in the same order, and in the same tasks,
//! as those of a join in memory.
//!
//! In a partition, it is the left rows that are indexed, as many at a time as fit. So one key may
//! hold any share of either side.

use super::{Index, JoinKind, Joiner};
use crate::{
    batch::{BATCH_ROWS, Batch, ColumnId, NO_ROW, POSITION, rows_where},
    error::{Error, Result},
    exchange::{Handout, Runs, Sorted, Stream, exchange, split},
    keys::{Groups, rank_order},
    run::{Part, TASK_SHIFT, Task},
    value::{column_of, values},
};

impl<'r> Joiner<'r> {
    pub(super) fn join_partitions(self, left: Stream<'r>, right: &[Part], right_tasks: usize) -> Result<Stream<'r>> {
        let (run, keeps_right) = (self.run, self.join.kind.keeps_unmatched_right());
        let mut outcome = exchange(run, &left, &self.join.left_keys, right.len(), Some(0))?;
        if keeps_right || left.accumulates {
            outcome.accept(run)?;
        }
        outcome.absorb(run);
        let (failure, left_tasks, is_steady) = (outcome.failure.take(), left.tasks, left.is_steady);
        drop(left);
        let mut parts = outcome.into_shared_parts();
        parts.resize_with(right.len(), Part::default);
        let has_work = |(left, right): &(Part, &Part)| !left.is_empty() || keeps_right && !right.is_empty();
        let (parts, right): (Vec<_>, Vec<_>) = parts.into_iter().zip(right).filter(has_work).unzip();
        let parts = Handout::new(parts).also_reading(right.iter().copied());

        let mut output = self.keep.to_vec();
        output.extend(self.join.merged_keys.iter().flat_map(|[left, right, _]| [left, right]));
        output.push(POSITION);
        let partition = Partition { joiner: &self, output, right_base: (left_tasks as u64) << TASK_SHIFT };
        let sorted = Sorted::produce(run, &parts.stage(), &[rank_order()], &|task, runs| {
            partition.join(task, parts.take(task.index), right[task.index].clone(), 0, runs)
        })?;
        let tasks = left_tasks + if keeps_right { right_tasks } else { 0 };
        // With no task on the left, a join in memory has none either.
        let mut output =
            if tasks == 0 { Stream::of_part(run, Part::default()) } else { sorted.merge_into_tasks(run, tasks)? };
        output.is_steady = is_steady && !keeps_right;
        Ok(output.then_failing(failure))
    }
}

struct Partition<'a> {
    joiner: &'a Joiner<'a>,
    /// The columns that output rows are made from.
    output: Vec<ColumnId>,
    /// The position after all the left rows.
    right_base: u64,
}

impl Partition<'_> {
    fn join(&self, task: &Task<'_>, left: Part, right: Part, depth: usize, runs: &mut Runs<'_, '_>) -> Result<()> {
        let (run, join) = (task.run, &self.joiner.join);
        let share = run.memory.share;
        if left.bytes().min(right.bytes()) > 2 * share && depth < 3 && !join.left_keys.is_empty() {
            let (left, right) =
                (split(task, left, &join.left_keys, depth)?, split(task, right, &join.right_keys, depth)?);
            return Error::lowest_of(left.into_iter().zip(right), |(left, right)| {
                self.join(task, left, right, depth + 1, runs)
            });
        }
        let mut right_matched = vec![false; if join.kind.keeps_unmatched_right() { right.rows() } else { 0 }];
        for chunk in left.stretches(run, share)? {
            let index = Index::build(run, chunk, &Batch::default(), &join.left_keys, Some(right.rows()))?;
            let matched = self.join_chunk(task, &index, right.clone(), &mut right_matched, runs)?;
            let wanted = match join.kind {
                JoinKind::Inner | JoinKind::Right => continue,
                kind => kind == JoinKind::Semi,
            };
            for rows in rows_where(matched.len(), |row| matched[row] == wanted).chunks(BATCH_ROWS) {
                let nulls = self.joiner.blanks.1.project(&self.output).gather(&vec![NO_ROW; rows.len()]);
                self.emit(index.gather(&self.output, rows).beside(nulls), 0, runs)?;
            }
        }
        if right_matched.contains(&false) {
            self.emit_unmatched_right(task, right, &right_matched, runs)?;
        }
        Ok(())
    }

    /// Gives the pairs of the indexed left rows, and says which of those rows matched.
    fn join_chunk(
        &self,
        task: &Task<'_>,
        index: &Index,
        right: Part,
        right_matched: &mut [bool],
        runs: &mut Runs<'_, '_>,
    ) -> Result<Vec<bool>> {
        let join = &self.joiner.join;
        let is_filter = matches!(join.kind, JoinKind::Semi | JoinKind::Anti);
        let (mut matched, mut first) = (vec![false; index.rows()], 0);
        let mut seen = Groups::new(&join.right_keys, task.run.seed);
        right.read(task, &mut |batch| {
            let mut batch = batch.without(POSITION);
            if is_filter && join.is_keys_alone() {
                // A key says nothing new the second time, and may match very many left rows.
                if seen.count() > 16 * BATCH_ROWS {
                    seen = Groups::new(&join.right_keys, task.run.seed);
                }
                batch = batch.gather(&seen.assign(&batch).fresh);
            }
            index.probe(&join.right_keys, &batch, false, &mut |right, left| {
                task.check()?;
                let pairs = |ids: &[ColumnId], right: &[u32], left: &[u32]| {
                    batch.project(ids).gather(right).beside(index.gather(ids, left))
                };
                let passed =
                    self.joiner.filter(|reads| pairs(reads, right, left), right, left, &mut |right, left| {
                        left.iter().for_each(|&row| matched[row as usize] = true);
                        if !right_matched.is_empty() {
                            right.iter().for_each(|&row| right_matched[first + row as usize] = true);
                        }
                        if is_filter { Ok(()) } else { self.emit(pairs(&self.output, right, left), 0, runs) }
                    })?;
                let position =
                    |pair: usize| values::<u64>(index.gather(&[POSITION], &[left[pair]]).column(POSITION))[0];
                passed.map_err(|(pair, error)| error.ranked(position(pair)))
            })?;
            first += batch.rows();
            Ok(())
        })?;
        Ok(matched)
    }

    fn emit_unmatched_right(
        &self,
        task: &Task<'_>,
        right: Part,
        matched: &[bool],
        runs: &mut Runs<'_, '_>,
    ) -> Result<()> {
        let mut first = 0;
        right.read(task, &mut |batch| {
            let rows = rows_where(batch.rows(), |row| !matched[first + row]);
            first += batch.rows();
            let own = batch.project(&self.output).gather(&rows);
            let positions =
                values::<u64>(own.column(POSITION)).iter().map(|position| self.right_base + position).collect();
            let nulls = self.joiner.blanks.0.project(&self.output).gather(&vec![NO_ROW; rows.len()]);
            self.emit(own.beside(nulls).with(POSITION, column_of(positions)), 1, runs)
        })
    }

    /// `side` is the one that the merged keys come from: 0 for left, 1 for right.
    fn emit(&self, rows: Batch, side: usize, runs: &mut Runs<'_, '_>) -> Result<()> {
        let mut output = rows.project(self.joiner.keep).with(POSITION, rows.column(POSITION).clone());
        for key in self.joiner.join.merged_keys {
            output = output.with(key[2], rows.column(key[side]).clone());
        }
        if output.rows() == 0 { Ok(()) } else { runs.push(output) }
    }
}
