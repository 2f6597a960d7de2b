//! `window`: columns computed over each key's rows.

use std::{cmp::Ordering, iter};

use super::{
    keyed::{Keyed, Leaf},
    table::check_states_fit,
};
use crate::{
    aggregate::{Aggregate, States},
    batch::{Batch, Column, ColumnId, GROUP, NO_ROW, Sink},
    error::Result,
    exchange::Stream,
    keys::compare_rows,
    run::{Part, Run, Task},
    value::{column_of, values},
};

pub struct Window<'a> {
    pub keyed: Keyed,
    pub whole: Vec<Aggregate<'a>>,
    pub running: Vec<Aggregate<'a>>,
    pub counters: Vec<(ColumnId, Counter)>,
    pub shifts: Vec<Shift>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Counter {
    RowNumber,
    Rank,
    DenseRank,
}

/// A `lag`, or with `ahead` a `lead`.
pub struct Shift {
    pub id: ColumnId,
    pub of: ColumnId,
    pub rows: usize,
    pub ahead: bool,
}

impl Window<'_> {
    pub fn run<'r>(&self, run: &Run, input: Stream<'_>, keep: &[ColumnId]) -> Result<Stream<'r>> {
        let keep = [keep, &[GROUP]].concat();
        self.keyed.run(run, input, &|task, leaf, sink| self.pass(task, leaf, &mut |batch| sink(batch.project(&keep))))
    }

    fn pass(&self, task: &Task<'_>, leaf: Leaf<'_>, sink: Sink<'_>) -> Result<()> {
        let mut progress =
            Progress { running: self.running.iter().map(Aggregate::start).collect(), last: None, counts: [0; 3] };
        if self.whole.is_empty() && self.shifts.is_empty() {
            return (leaf.read)(&mut |batch| sink(self.add_running(task.run, &mut progress, batch)?));
        }
        // The rest need rows other than those so far, so the rows are kept and read again.
        let (rows, totals) = self.keep_and_total(task.run, leaf)?;
        let mut cursors =
            self.shifts.iter().map(|shift| Cursor::new(task.run, shift, &rows)).collect::<Result<Vec<_>>>()?;
        rows.read(task, &mut |mut batch| {
            for cursor in &mut cursors {
                let shifted = cursor.next(&batch)?;
                batch = batch.with(cursor.shift.id, shifted);
            }
            let totals = totals.gather(values::<u32>(batch.column(GROUP)));
            sink(self.add_running(task.run, &mut progress, batch.beside(totals))?)
        })
    }

    /// Gives the rows, and a row of the whole-key aggregates for each key.
    fn keep_and_total(&self, run: &Run, leaf: Leaf<'_>) -> Result<(Part, Batch)> {
        let (mut states, mut count): (Vec<_>, _) = (self.whole.iter().map(Aggregate::start).collect(), 0);
        let rows = run.keep(|out| {
            (leaf.read)(&mut |batch| {
                let groups = values::<u32>(batch.column(GROUP));
                count = groups[groups.len() - 1] as usize + 1;
                let updated = states.iter_mut().try_for_each(|states| states.update(&batch, groups, count));
                updated.map_err(|error| error.reranked(|row| Some(groups[row].into())))?;
                check_states_fit(run, &mut states)?;
                out.push(0, batch)
            })
        })?;
        Ok((
            rows,
            Batch::new(count, states.into_iter().map(|states| states.finish(count)).collect::<Result<Vec<_>>>()?),
        ))
    }

    fn add_running(&self, run: &Run, progress: &mut Progress<'_>, batch: Batch) -> Result<Batch> {
        let groups = values::<u32>(batch.column(GROUP));
        let before = progress.last.as_ref().map(|last| values::<u32>(last.column(GROUP))[0]);
        let opens: Vec<bool> =
            iter::once(before != Some(groups[0])).chain(groups.windows(2).map(|pair| pair[0] != pair[1])).collect();
        let mut added = self.count(progress, &batch, &opens);
        for (aggregate, states) in self.running.iter().zip(&mut progress.running) {
            let results =
                states.running(&batch, &opens).map_err(|error| error.reranked(|row| Some(groups[row].into())))?;
            added.push((aggregate.id, results));
        }
        check_states_fit(run, &mut progress.running)?;
        progress.last = Some(batch.slice(batch.rows() - 1..batch.rows()));
        Ok(Batch::new(batch.rows(), added).beside(batch))
    }

    fn count(&self, progress: &mut Progress<'_>, batch: &Batch, opens: &[bool]) -> Vec<(ColumnId, Column)> {
        if self.counters.is_empty() {
            return Vec::new();
        }
        let needs_ties = self.counters.iter().any(|(_, counter)| *counter != Counter::RowNumber);
        let order_before = |row: usize| match (row, &progress.last) {
            (0, Some(last)) => compare_rows(&self.keyed.order, last, 0, batch, 0),
            _ => compare_rows(&self.keyed.order, batch, row - 1, batch, row),
        };
        let mut counts = progress.counts;
        let count_row = |(row, &opens): (usize, &bool)| {
            let [number, _, dense] = counts;
            counts = match opens {
                true => [1; 3],
                false if needs_ties && order_before(row) == Ordering::Equal => [number + 1, counts[1], dense],
                false => [number + 1, number + 1, dense + 1],
            };
            counts
        };
        let all: Vec<[i64; 3]> = opens.iter().enumerate().map(count_row).collect();
        progress.counts = counts;
        let column = |counter: Counter| column_of(all.iter().map(|counts| counts[counter as usize]).collect());
        self.counters.iter().map(|&(id, counter)| (id, column(counter))).collect()
    }
}

/// What carries over from one batch to the next.
struct Progress<'a> {
    running: Vec<States<'a>>,
    /// The row before.
    last: Option<Batch>,
    /// That row's value of each [`Counter`].
    counts: [i64; 3],
}

/// Reads the same rows some way behind or ahead, so that no distance needs memory.
struct Cursor<'a> {
    shift: &'a Shift,
    batches: Box<dyn Iterator<Item = Result<Batch>> + 'a>,
    /// Rows loaded and not used yet.
    spare: Batch,
    /// How many more rows have nothing that far behind them.
    delay: usize,
}

impl<'a> Cursor<'a> {
    fn new(run: &'a Run, shift: &'a Shift, rows: &Part) -> Result<Self> {
        let (start, delay) = if shift.ahead { (shift.rows, 0) } else { (0, shift.rows) };
        let batches = Box::new(rows.clone().slice(start..usize::MAX).batches(run)?);
        Ok(Self { shift, batches, spare: Batch::default(), delay })
    }

    fn next(&mut self, batch: &Batch) -> Result<Column> {
        let groups = values::<u32>(batch.column(GROUP));
        let mut shifted = batch.column(self.shift.of).builder(batch.rows());
        let mut done = self.delay.min(batch.rows());
        self.delay -= done;
        let nothing = batch.column(self.shift.of).as_slice();
        shifted.gather(nothing, &vec![NO_ROW; done]);
        while done < batch.rows() {
            if self.spare.rows() == 0 {
                let Some(more) = self.batches.next() else { break };
                self.spare = more?.project(&[self.shift.of, GROUP]);
            }
            let pairs = groups[done..].iter().zip(values::<u32>(self.spare.column(GROUP))).zip(0..);
            let rows: Vec<u32> = pairs.map(|((own, other), row)| if own == other { row } else { NO_ROW }).collect();
            shifted.gather(self.spare.column(self.shift.of).as_slice(), &rows);
            self.spare = self.spare.slice(rows.len()..self.spare.rows());
            done += rows.len();
        }
        shifted.gather(nothing, &vec![NO_ROW; batch.rows() - done]);
        Ok(shifted.finish())
    }
}
