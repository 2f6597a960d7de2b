//! The groups of some rows, and each group's states.

use crate::{
    aggregate::{Aggregate, RowsByGroup, States},
    batch::{Batch, Builder, ColumnId, POSITION},
    error::{Error, ErrorKind, Result},
    keys::{Assigned, Groups, KeyColumn},
    run::Run,
    value::{column_of, values},
};

/// What a `group by`, an `aggregate` or a `distinct` computes.
#[derive(Default)]
pub struct Grouping<'a> {
    pub keys: Vec<KeyColumn>,
    pub aggregates: Vec<Aggregate<'a>>,
    /// Columns taken from each group's first row.
    pub carried: &'a [ColumnId],
}

pub struct Table<'a> {
    grouping: &'a Grouping<'a>,
    groups: Groups<'a>,
    states: Vec<States<'a>>,
    by_group: RowsByGroup,
    carried: Vec<Builder>,
    /// Of each group's first row.
    positions: Vec<u64>,
}

impl<'a> Table<'a> {
    pub fn new(run: &Run, grouping: &'a Grouping<'a>) -> Self {
        let states = grouping.aggregates.iter().map(Aggregate::start).collect();
        Self {
            grouping,
            groups: Groups::new(&grouping.keys, run.seed),
            states,
            by_group: RowsByGroup::new(),
            carried: Vec::new(),
            positions: Vec::new(),
        }
    }

    pub fn count(&self) -> usize {
        self.positions.len()
    }

    /// Takes in rows, or partials that a table exported. They have positions from `first` on, or
    /// else a column of them.
    pub fn absorb(&mut self, batch: &Batch, first: Option<u64>) -> Result<()> {
        let Assigned { groups, fresh } = self.groups.assign(batch);
        let own = batch.find(POSITION).map(values::<u64>).unwrap_or_default();
        let position = |row: usize| first.map_or_else(|| own[row], |first| first + row as u64);
        self.positions.extend(fresh.iter().map(|&row| position(row as usize)));

        let carried = self.grouping.carried.iter().map(|&id| batch.column(id));
        if self.carried.is_empty() {
            self.carried.extend(carried.clone().map(|column| column.builder(0)));
        }
        self.carried.iter_mut().zip(carried).for_each(|(kept, column)| kept.gather(column.as_slice(), &fresh));

        let are_partials = self.grouping.aggregates.first().is_some_and(|aggregate| batch.find(aggregate.id).is_some());
        let count = self.count();
        let sorted = if are_partials || self.states.is_empty() {
            None
        } else {
            self.by_group.of(&groups, count, self.states.len())
        };
        let absorb = |states: &mut States<'_>| match sorted {
            Some(sorted) => states.update_by_group(batch, &groups, count, sorted),
            None if are_partials => states.merge(batch, &groups),
            None => states.update(batch, &groups, count),
        };
        self.states.iter_mut().try_for_each(absorb).map_err(|error| error.reranked(|row| Some(position(row))))
    }

    pub fn bytes(&mut self) -> usize {
        let states: usize = self.states.iter_mut().map(States::bytes).sum();
        let carried: usize = self.carried.iter().map(Builder::bytes).sum();
        self.groups.bytes() + states + carried + self.positions.capacity() * size_of::<u64>()
    }

    /// Fails if a table that cannot be split is more than the run can hold.
    pub fn check_fits(&mut self, run: &Run) -> Result<()> {
        check_states_fit(run, &mut self.states)
    }

    /// The groups as partials, in the order first seen.
    pub fn export(mut self) -> Batch {
        let partials: Vec<_> = self.states.drain(..).map(States::export).collect();
        Batch::new(self.count(), partials).beside(self.into_keys())
    }

    /// The groups with their results, in the order first seen. With no keys there is always one.
    pub fn finish(mut self) -> Result<Batch> {
        if self.grouping.keys.is_empty() {
            self.positions.resize(1, 0);
        }
        let count = self.count();
        let results: Result<Vec<_>> = self.states.drain(..).map(|states| states.finish(count)).collect();
        let results = results.map_err(|error| error.reranked(|group| Some(self.positions[group])))?;
        Ok(Batch::new(count, results).beside(self.into_keys()))
    }

    fn into_keys(self) -> Batch {
        let carried = self.grouping.carried.iter().copied().zip(self.carried.into_iter().map(Builder::finish));
        Batch::new(self.positions.len(), self.groups.finish().chain(carried)).with(POSITION, column_of(self.positions))
    }
}

pub fn check_states_fit(run: &Run, states: &mut [States<'_>]) -> Result<()> {
    let largest = run.memory.largest_value();
    for states in states {
        if states.bytes() > largest && states.exact_bytes() > largest {
            let message = format_args!(
                "the value for one group alone does not fit in the memory limit of {} bytes; raise `memory_limit` (--memory)",
                run.memory.limit
            );
            return Err(states.site().place(Error::new(ErrorKind::Limit, message), &[]));
        }
    }
    Ok(())
}
