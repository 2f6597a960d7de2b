//! `group by`, `aggregate` and `distinct`.
//!
//! 1. Each task aggregates its own rows while that pays, and otherwise sends them on as they are: `send`.
//! 2. Each partition takes in what it was sent, in task order: `partition`.
//! 3. The partitions' groups are merged by the position of each one's first row.
//!
//! A task holds a table of a few MiB. The partitions' tables share the budget, and spill. Each key's
//! partials meet from left to right whatever the budget, so its result is always the same.

mod pace;
mod partition;
mod send;

use std::sync::Mutex;

use partition::Partition;
use send::Sender;

use super::group_table::GroupTable;
pub use super::group_table::Grouping;
use crate::{
    batch::BATCH_ROWS,
    error::{Result, lock},
    exchange::{Handout, Sorted, Stream},
    keys::position_order,
    run::{Part, Phase, Run},
};

type Partitions<'r> = Vec<Mutex<Partition<'r>>>;

pub fn group<'r>(run: &'r Run, input: Stream<'r>, grouping: &'r Grouping<'r>) -> Result<Stream<'r>> {
    let mut partitions = Partitions::new();
    let last_wave = send_in_waves(Sender::new(run, input, grouping)?, &mut partitions)?;
    if grouping.keys.is_empty() && partitions.is_empty() {
        return Ok(Sorted::only(GroupTable::new(run, grouping).finish()?));
    }
    let mut phase = last_wave.phase();
    phase.is_small &= partitions.iter().all(|partition| lock(partition).is_new());
    let sorted = Sorted::produce(run, &phase, &[position_order()], &|task, strands| {
        let partition = std::mem::replace(&mut *lock(&partitions[task.index]), Partition::new(run, grouping));
        partition.finish(task, last_wave.take(task.index), strands)
    })?;
    sorted.merge(run)
}

/// Runs the input a wave of tasks at a time, so that what they send is merged while it is in cache, and is
/// never much more than the tables themselves. Gives the last wave, which no partition has taken in.
fn send_in_waves<'r>(sender: Sender<'r>, partitions: &mut Partitions<'r>) -> Result<Handout> {
    let run = sender.run;
    let mut next = 0;
    loop {
        let groups: usize = partitions.iter().map(|partition| lock(partition).count()).sum();
        let pause_rows = (run.threads << 20).max(8 * groups).min(run.memory.limit / 256).max(BATCH_ROWS);
        let phase = Phase { tasks: next..sender.input.tasks, pause_rows, ..sender.input.phase().sharing_parts() };
        let mut outcome = run.phase(&phase, &|task, out| sender.send(task, out))?;
        outcome.accept(run)?;
        next += outcome.done.len();

        let mut parts = outcome.into_shared_parts();
        partitions.resize_with(parts.len().max(partitions.len()), || Mutex::new(Partition::new(run, sender.grouping)));
        parts.resize_with(partitions.len(), Part::default);
        let wave = Handout::new(parts);
        if next == sender.input.tasks {
            return Ok(wave);
        }
        run.phase(&wave.phase(), &|task, _| lock(&partitions[task.index]).take_wave(task, wave.take(task.index)))?
            .accept(run)?;
    }
}
