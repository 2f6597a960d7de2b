//! Turns a plan into a stream, step by step. A step that has to see all its rows runs at once.

use std::{cell::RefCell, collections::HashMap, sync::Arc};

use super::{
    plan::{Chain, Head, Node, Op, Plan, Step},
    program::{Planned, Source},
};
use crate::{
    batch::{Batch, ColumnId},
    config::Config,
    error::Result,
    exchange::{Stored, Stream},
    io::{self, Rejects, Wanted},
    ops::{
        accumulate::{accumulate, total},
        group::group,
        join::{Join, Joiner, Prepared},
        recurse::Recursion,
        rows::rows,
        sort::sort,
        take::{skip, take},
    },
    run::{Notes, Run, Task, Topic},
};

pub struct Executor<'r> {
    run: &'r Run,
    plan: &'r Plan<'r>,
    config: &'r Config,
    sources: RefCell<HashMap<usize, Opened<'r>>>,
    lets: RefCell<Vec<Let>>,
    /// Inside a recursion, each join's right side, by the join's address.
    prepared: RefCell<Option<HashMap<usize, Arc<Prepared>>>>,
}

enum Opened<'r> {
    Rows(Stream<'r>),
    Pipeline(Box<Executor<'r>>, Vec<(ColumnId, ColumnId)>),
}

struct Let {
    uses_left: usize,
    has_run: bool,
    stored: Option<Stored>,
}

impl<'r> Executor<'r> {
    /// Opens every source, so that a missing file or column fails before any row runs.
    pub fn new(run: &'r Run, planned: &'r Planned<'r>, rejects: &mut Rejects) -> Result<Self> {
        let (plan, mut heads, mut sources) = (planned.plan, Vec::new(), HashMap::new());
        plan.walk(&mut |node| {
            if let Node::Head { head: Head::Source { number, fields, wanted }, .. } = node {
                heads.push((*number, Wanted { fields, used: wanted }));
            }
        });
        for (number, wanted) in heads {
            let opened = match &planned.program.sources[number] {
                Source::Files(spec) => Opened::Rows(io::read_files(run, spec, wanted, rejects)?),
                Source::Memory(rows) => Opened::Rows(rows.stream(run, wanted)?),
                Source::Pipeline(program) => {
                    let nested = planned.nested[number].expect("planned with its reader");
                    Opened::Pipeline(Box::new(Self::new(run, nested, rejects)?), wanted.among(&(program.fields)())?)
                }
            };
            sources.insert(number, opened);
        }
        let lets = plan.uses().into_iter().map(|uses_left| Let { uses_left, has_run: false, stored: None }).collect();
        let config = planned.program.config.as_ref().unwrap_or(&run.config);
        Ok(Self { run, plan, config, sources: RefCell::new(sources), lets: RefCell::new(lets), prepared: None.into() })
    }

    /// The result, with its columns numbered as the fields are.
    pub fn output(&self) -> Result<Stream<'r>> {
        let pairs = as_fields(self.plan.output);
        let stream = self.chain(&self.plan.root)?;
        Ok(stream.map(move |batch| batch.renumber(&pairs)))
    }

    /// Runs each `let` that accumulates and that nothing has read.
    pub fn run_unread(&self) -> Result<()> {
        for (number, (_, chain)) in self.plan.lets.iter().enumerate().rev() {
            if !self.lets.borrow()[number].has_run && chain.accumulates() {
                let rows = self.chain(chain)?;
                self.run.stage(&rows.stage(), &|task, _| rows.read(task, &mut |_| Ok(())))?.accept(self.run)?;
            }
        }
        Ok(())
    }

    /// The one row of accumulated values.
    pub fn accumulated(&self, notes: &mut Notes) -> Result<Batch> {
        let (mut ops, mut row) = (Vec::new(), Batch::new(1, []));
        self.plan.walk(&mut |node| ops.extend(if let Node::Op(op) = node { Some(op) } else { None }));
        for op in ops {
            let Op::Accumulate { number, grouping, finish } = op else { continue };
            let totals = total(self.run, grouping, notes.take(Topic::Accumulate(*number)))?;
            self.steps(Stream::of_batch(totals), finish)?.read(&Task::alone(self.run), &mut |entries| {
                row = entries.beside(std::mem::take(&mut row));
                Ok(())
            })?;
        }
        Ok(row.renumber(&as_fields(self.plan.accumulated)))
    }

    fn chain(&self, chain: &'r Chain<'r>) -> Result<Stream<'r>> {
        let head = match &chain.head {
            Head::Row => Stream::of_batch(Batch::new(1, [])),
            Head::Let(number, pairs) => self.read_let(*number)?.map(|batch| batch.renumber(pairs)),
            Head::Source { number, .. } => match self.sources.borrow_mut().remove(number).expect("read once") {
                Opened::Rows(rows) => rows,
                Opened::Pipeline(inner, pairs) => inner.output()?.map(move |batch| batch.renumber(&pairs)),
            },
        };
        self.steps(head, &chain.steps)
    }

    fn read_let(&self, number: usize) -> Result<Stream<'r>> {
        let (has_run, is_last) = {
            let state = &mut self.lets.borrow_mut()[number];
            state.uses_left -= 1;
            (std::mem::replace(&mut state.has_run, true), state.uses_left == 0)
        };
        if !has_run {
            let rows = self.chain(&self.plan.lets[number].1)?;
            if is_last {
                return Ok(rows);
            }
            let stored = rows.store(self.run)?;
            self.lets.borrow_mut()[number].stored = Some(stored);
        }
        let stored = &mut self.lets.borrow_mut()[number].stored;
        let rows = if is_last { stored.take() } else { stored.clone() };
        Ok(Stream::of_stored(self.run, rows.expect("kept until its last use")))
    }

    fn steps(&self, mut stream: Stream<'r>, steps: &'r [Step<'r>]) -> Result<Stream<'r>> {
        for (at, step) in steps.iter().enumerate() {
            stream = self.step(stream, step, rows_needed(&steps[at + 1..]))?;
            if !matches!(step.op, Op::Rows { .. } | Op::Renumber(_)) {
                stream = stream.map(|batch| batch.project(step.keep));
            }
        }
        Ok(stream)
    }

    /// Only the first `needed` rows of the result are read.
    fn step(&self, input: Stream<'r>, step: &'r Step<'r>, needed: Option<usize>) -> Result<Stream<'r>> {
        let run = self.run;
        match &step.op {
            Op::Rows { kernel, .. } => Ok(rows(input, *kernel, step.keep)),
            Op::Renumber(pairs) => Ok(input.map(|batch| batch.renumber(pairs))),
            Op::Group(grouping) => group(run, input, grouping),
            Op::Accumulate { number, grouping, .. } => accumulate(run, input, grouping, *number),
            Op::Scan(scan) => scan.run(run, input, step.keep),
            Op::Window(window) => window.run(run, input, step.keep),
            Op::Sort(order) => sort(run, input, order, needed.unwrap_or(usize::MAX)),
            Op::Take(count) => take(run, input, *count),
            Op::Skip(count) => match needed {
                Some(needed) => skip(run, take(run, input, count.saturating_add(needed))?, *count),
                None => skip(run, input, *count),
            },
            Op::Union(other) => Ok(input.chain(self.chain(other)?)),
            Op::Join { join, right, sides } => {
                let blanks = (self.plan.blank(sides[0]), self.plan.blank(sides[1]));
                self.join(Joiner { run, join, keep: step.keep, blanks }, input, right)
            }
            Op::Recurse { by, key, body, site } => {
                let recursion = Recursion { run, config: self.config, site };
                let outer = self.prepared.replace(Some(HashMap::new()));
                let round = |rows| self.steps(self.steps(rows, body)?, key);
                let result = match by {
                    None => recursion.all(input, &round),
                    Some(by) => recursion.by_key(self.steps(input, key)?, by, &round),
                };
                self.prepared.replace(outer);
                result
            }
        }
    }

    fn join(&self, joiner: Joiner<'r>, left: Stream<'r>, right: &'r Chain<'r>) -> Result<Stream<'r>> {
        let address = std::ptr::from_ref::<Join<'_>>(joiner.join).addr();
        let known = self.prepared.borrow().as_ref().and_then(|all| all.get(&address).cloned());
        let prepared = match known {
            Some(prepared) => prepared,
            None => {
                // The right side is computed once, even if it has joins of its own.
                let mut all = self.prepared.take();
                let prepared = joiner.prepare(self.chain(right)?, left.bytes)?;
                let prepared = Arc::new(if all.is_some() { prepared.for_many_reads(joiner.run)? } else { prepared });
                all.iter_mut().for_each(|all| drop(all.insert(address, prepared.clone())));
                self.prepared.replace(all);
                prepared
            }
        };
        joiner.join(left, prepared)
    }
}

fn as_fields(ids: &[ColumnId]) -> Vec<(ColumnId, ColumnId)> {
    ids.iter().copied().zip(0..).collect()
}

/// How many rows these steps read, if a `take` among them settles that.
fn rows_needed(steps: &[Step<'_>]) -> Option<usize> {
    let (first, rest) = steps.split_first()?;
    match first.op {
        Op::Take(count) => Some(count),
        Op::Skip(count) => Some(rows_needed(rest)?.saturating_add(count)),
        Op::Rows { is_one_to_one: true, .. } | Op::Renumber(_) => rows_needed(rest),
        _ => None,
    }
}
