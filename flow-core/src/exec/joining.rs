//! The order of work in a join. The side that looks smaller runs first, and its keys become a
//! condition on the other. The sides never swap, as the left one gives the rows their order.

use std::sync::Arc;

use super::{
    estimate::Estimate,
    executor::{Demand, Executor},
    plan::{Chain, Op, Step},
    route::Conditions,
};
use crate::{
    condition::{Condition, KeySet},
    error::Result,
    exchange::Stream,
    ops::join::{Joiner, Prepared},
    run::{Part, Reservation},
};

const LEFT: usize = 0;
const RIGHT: usize = 1;

pub(super) enum PlannedJoin<'r> {
    /// The right side has run.
    Ready(Joiner<'r>, Arc<Prepared>),
    /// The right side waits for the left side's keys.
    Waiting(Sides<'r>, Conditions<'r>),
}

pub(super) struct Sides<'r> {
    joiner: Joiner<'r>,
    right: &'r Chain<'r>,
    estimates: [Estimate; 2],
}

impl<'r> Executor<'r> {
    /// Runs the right side now if it is to go first, and then adds its keys to `left_demand`.
    pub(super) fn plan_join(
        &self,
        step: &'r Step<'r>,
        left: Estimate,
        left_demand: &mut Demand<'r>,
        right_conditions: Conditions<'r>,
    ) -> Result<PlannedJoin<'r>> {
        let Op::Join { join, right, sides } = &step.op else { unreachable!("the step is a join") };
        let optimizes = self.run.config.optimizes;
        let joiner = Joiner {
            run: self.run,
            join: if optimizes { join.clone() } else { join.as_written() },
            keep: step.keep,
            blanks: (self.plan.blank(sides[LEFT]), self.plan.blank(sides[RIGHT])),
        };
        let estimates =
            [left.under(&left_demand.conditions), self.estimate(&right.head, &right.steps).under(&right_conditions)];
        let sides = Sides { joiner, right, estimates };
        if self.prepared.borrow().is_some() {
            let prepared = self.profile.charge(step, || self.prepare_for_rounds(step, &sides, right_conditions))?;
            return Ok(PlannedJoin::Ready(sides.joiner, prepared));
        }
        // The side that goes first is kept, so between sides of about as many rows their width decides.
        let [left, right] = estimates;
        let has_fewer_rows = left.rows < right.rows.min(KeySet::MOST_ROWS as f64);
        let is_left_smaller = has_fewer_rows && (left.rows * 2.0 < right.rows || left.row_bytes <= right.row_bytes);
        if is_left_smaller && sides.can_thin(RIGHT) && !left_demand.is_partial {
            return Ok(PlannedJoin::Waiting(sides, right_conditions));
        }
        let prepared = self.profile.charge(step, || {
            self.prepare(&sides, right_conditions, self.run.memory.nothing(), &mut |rows| {
                left_demand.conditions.extend(sides.conditions_on(LEFT, rows)?);
                Ok(())
            })
        })?;
        Ok(PlannedJoin::Ready(sides.joiner, Arc::new(prepared)))
    }

    pub(super) fn join(&self, left: Stream<'r>, planned: PlannedJoin<'r>) -> Result<Stream<'r>> {
        let (sides, mut conditions) = match planned {
            PlannedJoin::Ready(joiner, prepared) => return joiner.join(left, prepared),
            PlannedJoin::Waiting(sides, conditions) => (sides, conditions),
        };
        let left = left.keep(self.run)?;
        conditions.extend(sides.conditions_on(RIGHT, &left.rows)?.into_iter().map(Condition::worthwhile));
        let prepared = self.prepare(&sides, conditions, self.run.memory.nothing(), &mut |_| Ok(()))?;
        sides.joiner.join(Stream::of_kept(self.run, left), Arc::new(prepared))
    }

    /// Runs the right side. If it is kept whole, `inspect` sees its rows.
    fn prepare(
        &self,
        sides: &Sides<'r>,
        conditions: Conditions<'r>,
        room: Reservation,
        inspect: &mut dyn FnMut(&Part) -> Result<()>,
    ) -> Result<Prepared> {
        let right = self.chain(sides.right, Demand { conditions, ..Demand::default() })?;
        sides.joiner.prepare(right, sides.estimates[LEFT].size().bytes, room, inspect)
    }

    /// In a recursion the right side runs once, for the rows of every round.
    fn prepare_for_rounds(
        &self,
        step: &Step<'_>,
        sides: &Sides<'r>,
        conditions: Conditions<'r>,
    ) -> Result<Arc<Prepared>> {
        let address = std::ptr::from_ref(step).addr();
        // While they are taken, the right side's own joins are planned as any others.
        let mut all = self.prepared.take().unwrap_or_default();
        let prepared = match all.get(&address) {
            Some(prepared) => prepared.clone(),
            None => Arc::new(
                self.prepare(sides, conditions, self.run.memory.nothing_for_rounds(), &mut |_| Ok(()))?
                    .for_many_reads(self.run)?,
            ),
        };
        all.insert(address, prepared.clone());
        self.prepared.replace(Some(all));
        Ok(prepared)
    }
}

impl<'r> Sides<'r> {
    /// Whether the join is the same without this side's rows that match nothing.
    fn can_thin(&self, side: usize) -> bool {
        let Joiner { run, join, .. } = &self.joiner;
        run.config.optimizes && !join.left_keys.is_empty() && !join.kind.keeps_unmatched(side)
    }

    /// For each key, the condition that `side` has one of the values in the other side's `rows`.
    fn conditions_on(&self, side: usize, rows: &Part) -> Result<Conditions<'r>> {
        let Joiner { run, join, .. } = &self.joiner;
        let count = rows.rows() as f64;
        if !self.can_thin(side) || count > self.estimates[side].unfiltered.min(KeySet::MOST_ROWS as f64) {
            return Ok(Vec::new());
        }
        let keys = [&join.left_keys, &join.right_keys];
        let share = self.estimates[1 - side].share_of(count).powf(1.0 / keys[side].len() as f64);
        let pairs = keys[side].iter().zip(keys[1 - side]);
        pairs
            .map(|(own, other)| Ok(Condition::of_keys(KeySet::of_rows(run, rows.clone(), *other, share)?, own.id)))
            .collect()
    }
}
