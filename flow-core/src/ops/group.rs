//! `group by`, `aggregate` and `distinct`.
//!
//! A task aggregates its own rows while that pays, and otherwise sends them on as they are. Which
//! it does changes the last bits of a float, so it decides from its rows alone. Each partition then
//! takes in what it was sent, in order.

use std::sync::{Mutex, OnceLock};

pub use super::table::Grouping;
use super::table::Table;
use crate::{
    batch::Batch,
    error::{Error, Result, lock},
    exchange::{Handout, Runs, Scatter, Sorted, Stream, partition_count, split},
    keys::rank_order,
    run::{Out, Part, Reservation, Run, Stage, Task},
};

/// A task first looks at its table after this many rows, and then a quarter as often.
const CHECKPOINT: usize = 4096;
/// Past this many groups, a task's table no longer fits in cache.
const MOST_GROUPS: usize = 1 << 15;
/// How long a task keeps one table of growing states, or does without a table.
const STRETCH: usize = 1 << 20;
/// Keys that are still together after this many splits have one hash.
const MOST_SPLITS: usize = 12;

pub fn group<'r>(run: &'r Run, input: Stream<'r>, grouping: &'r Grouping<'r>) -> Result<Stream<'r>> {
    let input = if grouping.aggregates.is_empty() { input } else { input.steadied(run)? };
    let sender = Sender { run, grouping, input, partitions: OnceLock::new() };
    if !run.is_local() {
        sender
            .partitions
            .get_or_init(|| if grouping.keys.is_empty() { 1 } else { partition_count(run, sender.input.bytes) });
    }
    let (mut next, mut partitions) = (0, Vec::<Mutex<Partition<'_>>>::new());
    let last_wave = loop {
        // Tasks run in waves, so that what they send is merged while it is in cache, and is never
        // much more than the tables themselves.
        let groups: usize = partitions.iter().map(|partition| lock(partition).table.count()).sum();
        let pause_rows = (run.threads << 20).max(8 * groups).min(run.memory.limit / 256).max(CHECKPOINT);
        let stage = Stage { tasks: next..sender.input.tasks, pause_rows, ..sender.input.stage().sharing_parts() };
        let mut outcome = run.stage(&stage, &|task, out| sender.send(task, out))?;
        outcome.accept(run)?;
        next += outcome.done.len();
        let mut parts = outcome.into_shared_parts();
        partitions.resize_with(parts.len().max(partitions.len()), || Mutex::new(Partition::new(run, grouping)));
        parts.resize_with(partitions.len(), Part::default);
        let parts = Handout::new(parts);
        if next == sender.input.tasks {
            break parts;
        }
        let absorb =
            |task: &Task<'_>, _: &mut Out<'_>| lock(&partitions[task.index]).wait_with(task, parts.take(task.index));
        run.stage(&parts.stage(), &absorb)?.accept(run)?;
    };
    drop(sender);
    if grouping.keys.is_empty() && partitions.is_empty() {
        return Ok(Stream::of_batch(Table::new(run, grouping).finish()?).unsteady());
    }
    let stage = last_wave.stage();
    let stage =
        Stage { is_small: stage.is_small && partitions.iter().all(|partition| lock(partition).is_new()), ..stage };
    let sorted = Sorted::produce(run, &stage, &[rank_order()], &|task, runs| {
        let partition = std::mem::replace(&mut *lock(&partitions[task.index]), Partition::new(run, grouping));
        partition.finish(task, last_wave.take(task.index), 0, runs)
    })?;
    sorted.merge(run)
}

struct Sender<'r> {
    run: &'r Run,
    grouping: &'r Grouping<'r>,
    input: Stream<'r>,
    /// Settled by the first task that has something to send.
    partitions: OnceLock<usize>,
}

impl Sender<'_> {
    fn send(&self, task: &Task<'_>, out: &mut Out<'_>) -> Result<()> {
        let allocates = self.grouping.aggregates.iter().any(|aggregate| aggregate.allocates);
        let (mut table, mut scatter) = (Table::new(self.run, self.grouping), None);
        // The rows read, those in the table, and the row at which to try a table again.
        let (mut read, mut held, mut resume) = (0, 0, 0);
        let mut send = |batch: Batch, first: Option<u64>, held: usize| {
            let partitions = *self.partitions.get_or_init(|| self.choose_partitions(batch.rows(), held, allocates));
            scatter
                .get_or_insert_with(|| Scatter::new(self.run, &self.grouping.keys, partitions))
                .push(batch, first, out)
        };
        self.input.read(task, &mut |batch| {
            let mut start = 0;
            while start < batch.rows() {
                let first = Some(task.first_position() + read as u64);
                let is_raw = read < resume;
                let checkpoint =
                    if held < CHECKPOINT { CHECKPOINT } else { (held + 1).next_multiple_of(4 * CHECKPOINT) };
                let room = if is_raw { resume - read } else { checkpoint - held };
                let piece = batch.slice(start..batch.rows().min(start + room));
                (start, read) = (start + piece.rows(), read + piece.rows());
                if is_raw {
                    send(piece, first, held)?;
                    continue;
                }
                // Tasks fail in input order, and a ranked failure would not stop the later ones.
                table.absorb(&piece, first).map_err(|error| error.reranked(|_| None))?;
                held += piece.rows();
                let groups = table.count();
                let is_hopeless = if allocates { groups * 4 > held } else { groups * 10 > held * 9 };
                if held == checkpoint && (is_hopeless || groups >= MOST_GROUPS || allocates && held >= STRETCH) {
                    if is_hopeless || groups * 2 > held {
                        resume = read + STRETCH;
                    }
                    let full = std::mem::replace(&mut table, Table::new(self.run, self.grouping));
                    send(full.export(), None, std::mem::take(&mut held))?;
                }
            }
            Ok(())
        })?;
        if held > 0 {
            send(table.export(), None, held)?;
        }
        scatter.map_or(Ok(()), |mut scatter| scatter.flush(out))
    }

    /// Guesses from one table, which made `groups` groups of `rows` rows.
    fn choose_partitions(&self, groups: usize, rows: usize, allocates: bool) -> usize {
        let is_few = groups <= 256 && groups * 8 <= rows && groups * self.input.tasks <= 1 << 16 && !allocates;
        if is_few || self.grouping.keys.is_empty() {
            return 1;
        }
        // By the birthday problem, if the rows come in no particular order.
        let keys = rows * rows / (2 * (rows - groups) + 1);
        partition_count(self.run, if keys > 1 << 20 { self.input.bytes * 3 } else { keys * 256 })
    }
}

/// One partition's groups so far.
struct Partition<'a> {
    grouping: &'a Grouping<'a>,
    table: Table<'a>,
    reservation: Reservation,
    /// Once there is no room for the table: its partials, and then all that came after, unmerged.
    waiting: Part,
}

impl<'a> Partition<'a> {
    fn new(run: &Run, grouping: &'a Grouping<'a>) -> Self {
        Self { grouping, table: Table::new(run, grouping), reservation: run.memory.nothing(), waiting: Part::default() }
    }

    fn is_new(&self) -> bool {
        self.table.count() == 0 && self.waiting.is_empty()
    }

    /// Takes in one wave, and keeps the result within the budget until the next.
    fn wait_with(&mut self, task: &Task<'_>, part: Part) -> Result<()> {
        if self.waiting.is_empty() {
            self.absorb(task, part, true)?;
            if !self.reservation.resize(self.table.bytes()) {
                self.set_aside(task.run)?;
            }
        } else {
            self.waiting.append(part);
        }
        Ok(())
    }

    /// Takes in rows while there is room, and leaves the rest waiting.
    fn absorb(&mut self, task: &Task<'_>, part: Part, can_split: bool) -> Result<()> {
        let run = task.run;
        for slice in part.stretches(run, run.memory.share / 8)? {
            if !self.waiting.is_empty() {
                self.waiting.append(slice);
                continue;
            }
            slice.read(task, &mut |batch| self.table.absorb(&batch, None))?;
            let bytes = self.table.bytes();
            if bytes <= run.memory.share || self.reservation.resize(bytes) {
                continue;
            }
            if can_split && self.table.count() > 1 { self.set_aside(run)? } else { self.table.check_fits(run)? }
        }
        Ok(())
    }

    fn set_aside(&mut self, run: &Run) -> Result<()> {
        let table = std::mem::replace(&mut self.table, Table::new(run, self.grouping));
        self.reservation.resize(0);
        self.waiting.append(run.keep_batch(table.export())?);
        Ok(())
    }

    fn finish(mut self, task: &Task<'_>, last: Part, depth: usize, runs: &mut Runs<'_, '_>) -> Result<()> {
        let all = std::mem::take(&mut self.waiting).then(last);
        self.absorb(task, all, depth < MOST_SPLITS)?;
        if !self.waiting.is_empty() {
            let parts = split(task, self.waiting, &self.grouping.keys, depth)?;
            return Error::lowest_of(parts, |part| {
                Self::new(task.run, self.grouping).finish(task, part, depth + 1, runs)
            });
        }
        if self.table.count() > 0 {
            runs.push_sorted(self.table.finish()?)?;
        }
        runs.close()
    }
}
