//! A join of two partitioned sides. Its rows come back in the same order, and in the same tasks,
//! as those of a join in memory.
//!
//! In a partition one side is indexed, as many rows at a time as fit, and the other is read past each such
//! index. So one key may hold any share of either side.

use super::{Index, JoinKind, Joiner, Limit, Operand, Side};
use crate::{
    batch::{BATCH_ROWS, Batch, ColumnId, NO_ROW, POSITION, Sink, rows_where},
    error::{Error, Result},
    exchange::{Cuts, Fit, Handout, Sorted, Strands, Stream, exchange, sort_in_task, split_until_fit},
    keys::{KeyColumn, SortColumn, position_order},
    run::{Part, TASK_SHIFT, Task},
    value::{column_of, values},
};

const MOST_SPLITS: usize = 3;

impl<'r> Joiner<'r> {
    pub(super) fn join_partitions(self, left: Stream<'r>, right: &[Part], right_tasks: usize) -> Result<Stream<'r>> {
        let run = self.run;
        let keeps_right = self.join.kind.keeps_unmatched_right();
        let mut outcome = exchange(run, &left, &self.join.left_keys, right.len(), Some(0))?;
        if keeps_right {
            outcome.accept(run)?;
        }
        let failure = left.settle(run, &mut outcome)?;
        let left_tasks = left.tasks;
        let cuts = if keeps_right { Cuts::ByChance } else { left.cuts() };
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
        let sorted = Sorted::produce(run, &parts.phase(), &[position_order()], &|task, strands| {
            let sides = [parts.take(task.index), right[task.index].clone()];
            split_until_fit(
                task,
                sides,
                [&self.join.left_keys, &self.join.right_keys],
                MOST_SPLITS,
                &mut |[left, right], can_split| {
                    if can_split
                        && left.bytes().min(right.bytes()) > 2 * run.memory.share
                        && !self.join.left_keys.is_empty()
                    {
                        return Ok(Fit::TooLarge([left, right]));
                    }
                    match self.join.kind {
                        JoinKind::Semi | JoinKind::Anti => partition.filter(task, left, right, strands)?,
                        _ if self.join.is_asof => partition.nearest(task, left, right, strands)?,
                        _ => partition.pair(task, left, right, strands)?,
                    }
                    Ok(Fit::Done)
                },
            )
        })?;
        let tasks = left_tasks + if keeps_right { right_tasks } else { 0 };
        // With no task on the left, a join in memory has none either.
        let output = if tasks == 0 {
            Stream::of_parts(Vec::new(), cuts, |_, _, _| Ok(()))
        } else {
            sorted.merge_into_tasks(run, tasks, cuts)?
        };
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
    /// A semi or an anti join. It indexes the right side, so that a left row is done with at its first match.
    fn filter(&self, task: &Task<'_>, left: Part, right: Part, strands: &mut Strands<'_, '_>) -> Result<()> {
        let Joiner { run, join, blanks, .. } = self.joiner;
        let mut matched = vec![false; left.rows()];
        // The rows from the first that fails on are of no interest.
        let mut end = left.rows();
        let mut failure = None;
        for chunk in right.stretches(run, run.memory.share)? {
            if !matched[..end].contains(&false) {
                break;
            }
            let index = Index::build(run, chunk, &blanks.1, join.right(), Some(left.rows()))?;
            let mut first = 0;
            left.clone().read(task, &mut |batch| {
                let open = rows_where(batch.rows(), |row| !matched[first + row] && first + row < end);
                let probing = batch.select(&open);
                let (found, failed) = self.joiner.find_matched(task, &index, &probing)?;
                open.iter().zip(found).for_each(|(&row, is_found)| matched[first + row as usize] = is_found);
                if let Some(failed) = failed {
                    end = failed.row.map_or(0, |row| first + open[row] as usize);
                    failure = Some(failed.located(|row| Some(values::<u64>(probing.column(POSITION))[row])));
                }
                first += batch.rows();
                Ok(())
            })?;
        }
        failure.map_or(Ok(()), Err)?;
        let mut matched = &matched[..];
        left.read(task, &mut |batch| {
            let own = matched.split_off(..batch.rows()).expect("there is one for each row");
            self.emit(batch.select(&rows_where(own.len(), |row| own[row] == (join.kind == JoinKind::Semi))), 0, strands)
        })
    }

    /// An as-of join. If the right side takes several indexes they get its rows from the nearest on, so a left
    /// row is done with at its first match.
    fn nearest(&self, task: &Task<'_>, left: Part, right: Part, strands: &mut Strands<'_, '_>) -> Result<()> {
        let Joiner { run, join, blanks, .. } = self.joiner;
        let mut is_done = vec![false; left.rows()];
        let mut matched = is_done.clone();
        let mut failures = Vec::new();
        for chunk in self.nearest_first(task, right)? {
            let index = Index::build(run, chunk, &blanks.1, join.right(), Some(left.rows()))?;
            let mut first = 0;
            left.clone().read(task, &mut |batch| {
                let open = rows_where(batch.rows(), |row| !is_done[first + row]);
                let probing = batch.select(&open);
                let number = |row: &u32| first + open[*row as usize] as usize;
                index.probe(join.left(), &probing).nearest(&join.limits[0], &mut |own, other| {
                    let (passed, failure) = self.joiner.test_pairs(&probing, &index, own, other);
                    own.iter().for_each(|row| is_done[number(row)] = true);
                    passed.probing.iter().for_each(|row| matched[number(row)] = true);
                    let position = |pair: usize| values::<u64>(probing.column(POSITION))[own[pair] as usize];
                    failures.extend(failure.map(|(pair, error)| error.at_position(position(pair))));
                    let own = probing.project(&self.output).gather(&passed.probing);
                    self.emit(own.beside(index.gather(&self.output, &passed.indexed)), 0, strands)
                })?;
                first += batch.rows();
                Ok(())
            })?;
        }
        Error::earliest_of(failures, Err)?;
        let mut matched = &matched[..];
        left.read(task, &mut |batch| {
            let own = matched.split_off(..batch.rows()).expect("there is one for each row");
            let rows = rows_where(own.len(), |row| !own[row] && join.kind.keeps_unmatched(0));
            let nulls = blanks.1.project(&self.output).gather(&vec![NO_ROW; rows.len()]);
            self.emit(batch.project(&self.output).select(&rows).beside(nulls), 0, strands)
        })
    }

    /// The right side of an as-of join, in chunks that each fit.
    fn nearest_first(&self, task: &Task<'_>, mut right: Part) -> Result<Vec<Part>> {
        let run = task.run;
        let limit = &self.joiner.join.limits[0];
        if let (Operand::Column(id), true) = (limit.operands[0], right.bytes() + right.rows() > run.memory.share) {
            let order = [SortColumn::ascending(KeyColumn { id, ops: limit.ops })];
            let read = &mut |sink: Sink<'_>| right.clone().read(task, sink);
            right = run.keep(|out| sort_in_task(task, &order, read, &mut |batch| out.push(0, batch)))?;
        }
        let mut chunks = right.stretches(run, run.memory.share)?;
        if limit.relation.wants_low() {
            chunks.reverse();
        }
        Ok(chunks)
    }

    /// Any other join. It indexes the left side, so that each row's matches come in the right side's order.
    fn pair(&self, task: &Task<'_>, left: Part, right: Part, strands: &mut Strands<'_, '_>) -> Result<()> {
        let Joiner { run, join, blanks, .. } = self.joiner;
        let mut right_matched = vec![false; if join.kind.keeps_unmatched_right() { right.rows() } else { 0 }];
        let limits: Vec<_> = join.limits.iter().map(|limit| limit.mirrored()).collect();
        for chunk in left.stretches(run, run.memory.share)? {
            let index = Index::build(
                run,
                chunk,
                &blanks.0,
                Side { keys: &join.left_keys, limits: &limits },
                Some(right.rows()),
            )?;
            let matched = self.pair_chunk(task, (&index, &limits), right.clone(), &mut right_matched, strands)?;
            for rows in
                rows_where(matched.len(), |row| !matched[row] && join.kind.keeps_unmatched(0)).chunks(BATCH_ROWS)
            {
                let nulls = blanks.1.project(&self.output).gather(&vec![NO_ROW; rows.len()]);
                self.emit(index.gather(&self.output, rows).beside(nulls), 0, strands)?;
            }
        }
        if right_matched.contains(&false) {
            self.emit_unmatched_right(task, right, &right_matched, strands)
        } else {
            Ok(())
        }
    }

    /// Gives the pairs of the indexed left rows, and says which of those rows matched.
    fn pair_chunk(
        &self,
        task: &Task<'_>,
        (index, limits): (&Index, &[Limit<'_>]),
        right: Part,
        right_matched: &mut [bool],
        strands: &mut Strands<'_, '_>,
    ) -> Result<Vec<bool>> {
        let mut matched = vec![false; index.rows()];
        let mut first = 0;
        right.read(task, &mut |batch| {
            let batch = batch.without(POSITION);
            index.probe(Side { keys: &self.joiner.join.right_keys, limits }, &batch).pairs(
                u32::MAX,
                &mut |right, left| {
                    task.check()?;
                    let (passed, failure) = self.joiner.test_pairs(&batch, index, right, left);
                    passed.indexed.iter().for_each(|&row| matched[row as usize] = true);
                    if !right_matched.is_empty() {
                        passed.probing.iter().for_each(|&row| right_matched[first + row as usize] = true);
                    }
                    let own = batch.project(&self.output).gather(&passed.probing);
                    self.emit(own.beside(index.gather(&self.output, &passed.indexed)), 0, strands)?;
                    let position =
                        |pair: usize| values::<u64>(index.gather(&[POSITION], &[left[pair]]).column(POSITION))[0];
                    failure.map_or(Ok(()), |(pair, error)| Err(error.at_position(position(pair))))
                },
            )?;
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
        strands: &mut Strands<'_, '_>,
    ) -> Result<()> {
        let mut first = 0;
        right.read(task, &mut |batch| {
            let rows = rows_where(batch.rows(), |row| !matched[first + row]);
            first += batch.rows();
            let own = batch.project(&self.output).gather(&rows);
            let positions =
                values::<u64>(own.column(POSITION)).iter().map(|position| self.right_base + position).collect();
            let nulls = self.joiner.blanks.0.project(&self.output).gather(&vec![NO_ROW; rows.len()]);
            self.emit(own.beside(nulls).with(POSITION, column_of(positions)), 1, strands)
        })
    }

    /// `side` is the one that the merged keys come from: 0 for left, 1 for right.
    fn emit(&self, rows: Batch, side: usize, strands: &mut Strands<'_, '_>) -> Result<()> {
        let mut output = rows.project(self.joiner.keep).with(POSITION, rows.column(POSITION).clone());
        for key in self.joiner.join.merged_keys {
            output = output.with(key[2], rows.column(key[side]).clone());
        }
        if output.rows() == 0 { Ok(()) } else { strands.push(output) }
    }
}
