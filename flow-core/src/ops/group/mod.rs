//! `group by`, `aggregate` and `distinct`.
//!
//! 1. Each task aggregates its own rows while that pays, and otherwise sends them on as they are: `send`.
//! 2. Each partition takes in what it was sent, in task order: `inbox` and `partition`.
//! 3. The partitions' groups are merged by the position of each one's first row.
//!
//! A task holds a table of a few MiB. The partitions' tables share the budget, and spill. Each key's
//! partials meet from left to right whatever the budget, so its result is always the same.

mod inbox;
mod pace;
mod partition;
mod send;

use inbox::Inbox;
use partition::Partition;
use send::Sender;

use super::group_table::GroupTable;
pub use super::group_table::Grouping;
use crate::{
    condition::{Condition, sift},
    error::{Result, lock},
    exchange::{Handout, Sorted, Stream},
    keys::position_order,
    run::{Out, Run},
};

/// The groups that do not pass `conditions` are left out before the merge.
pub fn group<'r>(
    run: &'r Run,
    input: Stream<'r>,
    grouping: &'r Grouping<'r>,
    conditions: &[Condition<'_>],
) -> Result<Stream<'r>> {
    let inbox = Inbox::new(run, grouping);
    send_all(Sender::new(run, input, grouping)?, &inbox)?;
    let (partitions, rest) = inbox.into_rest();
    if grouping.keys.is_empty() && partitions.is_empty() {
        return Ok(Sorted::only(sift(GroupTable::new(run, grouping).finish()?, conditions)));
    }
    let rest = Handout::new(rest);
    let mut phase = rest.phase();
    phase.is_small &= partitions.iter().all(|partition| lock(partition).is_new());
    let sorted = Sorted::produce(run, &phase, &[position_order()], &|task, strands| {
        let partition = std::mem::replace(&mut *lock(&partitions[task.index]), Partition::new(run, grouping));
        partition.finish(task, rest.take(task.index), conditions, strands)
    })?;
    sorted.merge(run)
}

fn send_all(sender: Sender<'_>, inbox: &Inbox<'_>) -> Result<()> {
    let run = sender.run;
    let mut outcome = run.phase(&sender.input.phase().sharing_parts(), &|task, out| {
        // On a cluster, the partitions are in other processes.
        if !run.is_local() {
            return sender.send(task, out);
        }
        let mut own = Out::new(run);
        sender.send(task, &mut own)?;
        inbox.deliver(task.index, own.finish()?);
        inbox.serve(task)
    })?;
    outcome.accept(run)?;
    if !run.is_local() {
        inbox.deliver(0, outcome.done.into_iter().flat_map(|done| done.blocks).collect());
    }
    Ok(())
}
