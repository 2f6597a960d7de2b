//! An aggregate with its types erased. Its states sit in one vector, indexed by group number.

use super::{Aggregator, RowsByGroup, args::Args, partials::Partials};
use crate::{
    batch::{Batch, Column, ColumnId, Data, rows_where},
    codec,
    error::{Error, Result},
    guard::Site,
    value::{Writer, values},
};

/// One call of an aggregate in a pipeline.
pub struct Aggregate<'a> {
    /// The column of its result, and of its partials on the way.
    pub(crate) id: ColumnId,
    pub(crate) site: &'static Site,
    /// The column of its `where` condition.
    pub(super) mask: Option<ColumnId>,
    pub(super) required: Vec<ColumnId>,
    /// Whether a state owns memory, which makes many short-lived partials costly.
    pub(crate) allocates: bool,
    pub(super) kernel: Box<dyn Kernel + 'a>,
}

impl Aggregate<'_> {
    pub(crate) fn start(&self) -> States<'_> {
        States { aggregate: self, vector: self.kernel.start(), updates: 0, measured: (0, 0) }
    }

    pub(crate) fn blank_partials(&self) -> Box<dyn Data> {
        self.kernel.start().export()
    }

    /// The rows that count, unless all do.
    fn counted(&self, batch: &Batch) -> Option<Vec<u32>> {
        let mask = self.mask.map(|id| values::<bool>(batch.column(id)));
        let valid = self.required.iter().filter_map(|&id| batch.column(id).as_slice().valid);
        match valid.chain(mask).collect::<Vec<_>>()[..] {
            [] => None,
            [only] => Some(rows_where(only.len(), |row| only[row])),
            ref all => Some(rows_where(batch.rows(), |row| all.iter().fold(true, |counts, test| counts & test[row]))),
        }
    }
}

/// An aggregate's state for each group. A failure is ranked by its row, or by its group in `finish`.
pub struct States<'a> {
    aggregate: &'a Aggregate<'a>,
    vector: Box<dyn Vector + 'a>,
    updates: usize,
    /// The number of updates, and the heap memory, when that was last measured.
    measured: (usize, usize),
}

impl States<'_> {
    /// Takes in rows. `groups` gives each row's group, of which there are now `count`.
    pub fn update(&mut self, batch: &Batch, groups: &[u32], count: usize) -> Result<()> {
        self.updates += batch.rows();
        let rows = self.aggregate.counted(batch);
        self.aggregate.site.guard(|| self.vector.update(batch, groups, count, rows.as_deref()))
    }

    /// Like `update`, a group at a time.
    pub fn update_by_group(&mut self, batch: &Batch, groups: &[u32], count: usize, sorted: &RowsByGroup) -> Result<()> {
        let Aggregate { mask, required, site, .. } = self.aggregate;
        if mask.is_some() || required.iter().any(|&id| batch.column(id).as_slice().valid.is_some()) {
            return self.update(batch, groups, count);
        }
        self.updates += batch.rows();
        let argument = required.first().map(|&id| batch.column(id));
        site.guard(|| self.vector.update_by_group(batch, argument, count, sorted))
    }

    /// Takes in partials. Those of new groups must come in the order of their numbers.
    pub fn merge(&mut self, batch: &Batch, groups: &[u32]) -> Result<()> {
        let partials = batch.column(self.aggregate.id);
        if self.aggregate.allocates {
            // A partial may stand for any number of rows, so its size is counted as it comes.
            self.measured.1 += partials.bytes();
            self.updates += batch.rows();
        }
        self.aggregate.site.guard(|| self.vector.merge(partials, groups))
    }

    /// The result after each row of one state, which starts afresh wherever `opens` is true.
    pub fn running(&mut self, batch: &Batch, opens: &[bool]) -> Result<Column> {
        let rows = self.aggregate.counted(batch).unwrap_or_else(|| (0..batch.rows() as u32).collect());
        self.aggregate.site.guard(|| self.vector.running(batch, opens, &rows))
    }

    pub fn export(mut self) -> (ColumnId, Column) {
        (self.aggregate.id, Column::new(self.vector.export(), None))
    }

    /// The results of `count` groups, of which the last may have had no rows.
    pub fn finish(mut self, count: usize) -> Result<(ColumnId, Column)> {
        Ok((self.aggregate.id, self.aggregate.site.guard(|| self.vector.finish(count))?))
    }

    /// An estimate. Measuring walks every state, so it waits for a quarter more updates.
    pub fn bytes(&mut self) -> usize {
        if self.aggregate.allocates && self.updates > self.measured.0 + self.measured.0 / 4 {
            self.measured = (self.updates, self.vector.heap_bytes());
        }
        self.vector.bytes() + self.measured.1
    }

    /// Like `bytes`, measured now.
    pub fn exact_bytes(&mut self) -> usize {
        self.measured = (self.updates, self.vector.heap_bytes());
        self.bytes()
    }

    pub fn site(&self) -> &'static Site {
        self.aggregate.site
    }
}

pub(super) trait Kernel: Send + Sync {
    fn start(&self) -> Box<dyn Vector + '_>;
}

pub(super) trait Vector: Send {
    fn update(&mut self, batch: &Batch, groups: &[u32], count: usize, rows: Option<&[u32]>) -> Result<()>;
    fn update_by_group(
        &mut self,
        batch: &Batch,
        argument: Option<&Column>,
        count: usize,
        sorted: &RowsByGroup,
    ) -> Result<()>;
    fn merge(&mut self, partials: &Column, groups: &[u32]) -> Result<()>;
    fn running(&mut self, batch: &Batch, opens: &[bool], rows: &[u32]) -> Result<Column>;
    fn export(&mut self) -> Box<dyn Data>;
    fn finish(&mut self, count: usize) -> Result<Column>;
    fn bytes(&self) -> usize;
    fn heap_bytes(&self) -> usize;
}

impl<A: Aggregator<G::In>, G: Args> Kernel for (A, G) {
    fn start(&self) -> Box<dyn Vector + '_> {
        Box::new(Typed { aggregator: &self.0, args: self.1, states: Vec::new() })
    }
}

struct Typed<'a, A: Aggregator<G::In>, G: Args> {
    aggregator: &'a A,
    args: G,
    states: Vec<A::State>,
}

impl<A: Aggregator<G::In>, G: Args> Typed<'_, A, G> {
    fn grow(&mut self, count: usize) {
        self.states.resize_with(count, || self.aggregator.init());
    }
}

/// A function of its own, so that the compiler knows the state aliases nothing and can keep it
/// in registers.
#[inline(never)]
fn update_one<A: Aggregator<G::In>, G: Args>(
    aggregator: &A,
    state: &mut A::State,
    readers: G::Readers<'_>,
    rows: &[u32],
) -> Result<()> {
    rows.iter()
        .try_for_each(|&row| aggregator.update(state, G::get(readers, row as usize)).map_err(|e| e.ranked(row.into())))
}

/// Takes rows with their groups.
#[inline(always)]
fn update_each<A: Aggregator<G::In>, G: Args>(
    aggregator: &A,
    states: &mut [A::State],
    readers: G::Readers<'_>,
    rows: impl Iterator<Item = (usize, u32)>,
) -> Result<()> {
    for (row, group) in rows {
        aggregator.update(&mut states[group as usize], G::get(readers, row)).map_err(|e| e.ranked(row as u64))?;
    }
    Ok(())
}

impl<A: Aggregator<G::In>, G: Args> Vector for Typed<'_, A, G> {
    fn update(&mut self, batch: &Batch, groups: &[u32], count: usize, rows: Option<&[u32]>) -> Result<()> {
        self.grow(count);
        let (aggregator, readers, states) = (self.aggregator, self.args.readers(batch), &mut self.states[..]);
        match rows {
            None => update_each::<A, G>(aggregator, states, readers, groups.iter().copied().enumerate()),
            Some(rows) => {
                let rows = rows.iter().map(|&row| (row as usize, groups[row as usize]));
                update_each::<A, G>(aggregator, states, readers, rows)
            }
        }
    }

    fn update_by_group(
        &mut self,
        batch: &Batch,
        argument: Option<&Column>,
        count: usize,
        sorted: &RowsByGroup,
    ) -> Result<()> {
        self.grow(count);
        let readers = self.args.readers(batch);
        Error::lowest_of(self.states.iter_mut().enumerate(), |(group, state)| {
            let rows = sorted.rows_of(group);
            let is_done = rows.is_empty()
                || argument.is_some_and(|column| self.aggregator.__update_rows(state, column.as_slice(), rows));
            if is_done { Ok(()) } else { update_one::<A, G>(self.aggregator, state, readers, rows) }
        })
    }

    fn merge(&mut self, partials: &Column, groups: &[u32]) -> Result<()> {
        Partials::<A::State>::with(partials.as_slice(), |partials| {
            for ((partial, &group), row) in partials.iter_mut().zip(groups).zip(0..) {
                let partial = partial.take().expect("a partial is merged once");
                match self.states.get_mut(group as usize) {
                    Some(state) => self.aggregator.merge(state, partial).map_err(|error| error.ranked(row))?,
                    // Moved, not merged into `init`, so that a spilled state comes back to the bit.
                    None => self.states.push(partial),
                }
            }
            Ok(())
        })
    }

    fn running(&mut self, batch: &Batch, opens: &[bool], mut rows: &[u32]) -> Result<Column> {
        self.grow(1);
        let (aggregator, readers, state) = (self.aggregator, self.args.readers(batch), &mut self.states[0]);
        let mut results = Writer::<A::Output>::new(opens.len());
        for (row, &opens) in opens.iter().enumerate() {
            if opens {
                *state = aggregator.init();
            }
            if rows.first() == Some(&(row as u32)) {
                rows = &rows[1..];
                aggregator.update(state, G::get(readers, row)).map_err(|error| error.ranked(row as u64))?;
            }
            results.push_value(&aggregator.__peek(state).map_err(|error| error.ranked(row as u64))?);
        }
        Ok(results.take())
    }

    fn export(&mut self) -> Box<dyn Data> {
        Partials::boxed(std::mem::take(&mut self.states).into_iter().map(Some).collect())
    }

    fn finish(&mut self, count: usize) -> Result<Column> {
        self.grow(count);
        let mut results = Writer::<A::Output>::new(count);
        for (state, group) in std::mem::take(&mut self.states).into_iter().zip(0..) {
            results.push_value(&self.aggregator.finish(state).map_err(|error| error.ranked(group))?);
        }
        Ok(results.take())
    }

    fn bytes(&self) -> usize {
        self.states.capacity() * size_of::<A::State>()
    }

    fn heap_bytes(&self) -> usize {
        codec::heap_bytes(&self.states)
    }
}
