//! Defines `Pipeline`, the value that `pipeline!` evaluates to, and the methods that run it.

mod accumulated;
mod outputs;
pub mod preview;
mod report;
mod shared;
mod source;
mod table;

use std::{fmt, io::Write, marker::PhantomData, sync::Mutex};

pub use accumulated::{Accumulated, NothingAccumulated};
pub use outputs::{Output, Outputs, outputs};
pub use report::Report;
pub use shared::{IsShared, Shared};
pub use source::{AnyRow, IntoSource, OnDisk};
pub use table::Table;

use crate::{
    batch::Batch,
    config::Config,
    connectors::destination::Destination,
    error::{Error, Result, lock},
    exchange::Stream,
    exec::{Consumer, Finished, Style},
    pipeline::preview::Preview,
    plan::program::{Configured, Workload},
    row::Row,
    run::Run,
};

/// A job that has not run yet. `R` is its row type, `A` is what it accumulates, and `'a` is how
/// long the variables that it borrows live.
///
/// With an `accumulate`, each method that runs gives a pair: its usual value, and an `A`.
///
/// ```
/// use flow_core::prelude::*;
///
/// #[derive(Row)]
/// struct Square { n: i64, square: i64 }
///
/// fn squares(up_to: i64) -> Pipeline<'static, Square> {
///     pipeline! {
///         move;
///         from { last = up_to };
///         explode n = 1..=last;
///         derive { square = n * n };
///         into Square;
///     }
/// }
///
/// assert_eq!(squares(3).collect()?[2].square, 9);
/// # Ok::<(), flow_core::Error>(())
/// ```
#[must_use = "a pipeline does nothing until it is run, by `collect`, `write` or another of its methods"]
pub struct Pipeline<'a, R, A = ()> {
    pub(crate) configured: Configured<'a>,
    types: PhantomData<fn() -> (R, A)>,
}

impl<'a, R, A> Pipeline<'a, R, A> {
    pub(crate) fn of(configured: Configured<'a>) -> Self {
        Self { configured, types: PhantomData }
    }

    /// Replaces the settings. A pipeline that is another's source keeps only its recursion limits and `strict`, which
    /// then holds for the whole run. One of several [`outputs`] can set only the recursion limits, and the rest go to
    /// [`Outputs::with`].
    pub fn with(mut self, config: Config) -> Self {
        self.configured.config = Some(config);
        self
    }

    /// The physical plan as text: the columns that each source reads, each join's algorithm and build side, row
    /// estimates, where order is kept, and what a cache would reuse. The wording is for people, and may change.
    ///
    /// It opens local files for their sizes, but runs no stage and asks no server.
    pub fn explain(&self) -> String {
        explained(&Workload::of(self.configured.clone(), None), Style::Text)
    }

    /// The same plan as a [Mermaid](https://mermaid.js.org) flowchart.
    pub fn explain_mermaid(&self) -> String {
        explained(&Workload::of(self.configured.clone(), None), Style::Mermaid)
    }
}

impl<R: Row, A: Accumulated> Pipeline<'_, R, A> {
    /// Runs, and gives the rows.
    pub fn collect(self) -> Result<A::With<Vec<R>>> {
        self.run(&mut |run, rows, _| gather(run, &rows, &|batch, rows| R::__append(&batch, rows)))
    }

    /// Runs, and keeps the result as columns in memory.
    pub fn table(self) -> Result<A::With<Table<R>>> {
        self.run(&mut |run, rows, _| Ok(Table::new(batches(run, &rows)?)))
    }

    /// Runs, and prints a table: the first and last rows of a long one, and the count.
    pub fn show(self) -> Result<A::With<()>> {
        let (preview, finished) = self.consumed_by(&mut |run, rows, fields| Preview::of(run, &rows, fields))?;
        print(&preview).map_err(|error| finished.after_commit(error))?;
        Ok(A::__pair((), &finished.accumulated))
    }

    /// Runs, and writes the rows to a path, a format value or a table. The destination keeps its old content until the
    /// whole run has succeeded.
    pub fn write(self, destination: impl Destination) -> Result<A::With<Report>> {
        let sink = destination.__into_sink(self.configured.program.partitions);
        let finished = write_all(&Workload::of(self.configured, Some(sink)))?;
        Ok(A::__pair(Report::of(&finished), &finished.accumulated))
    }

    /// Runs, and calls `f` on this thread with each row in order. The run waits for a slow `f`.
    pub fn for_each(self, mut f: impl FnMut(R)) -> Result<A::With<()>> {
        self.try_for_each(|row| {
            f(row);
            Ok(())
        })
    }

    /// As [`for_each`](Self::for_each), but the first `Err` stops the run and is returned. No `tee` is written then.
    /// The run's own failure is converted, so `E` can be [`Error`], `std::io::Error` or a `Box<dyn Error>`.
    pub fn try_for_each<E: From<Error>>(self, mut f: impl FnMut(R) -> Result<(), E>) -> Result<A::With<()>, E> {
        let mut failure = None;
        let result = self.run(&mut |run, rows, _| {
            let mut converted = Vec::new();
            let mut call = |row| {
                run.check_cancelled()?;
                f(row).map_err(|error| {
                    failure = Some(error);
                    Error::stop()
                })
            };
            rows.each_batch(run, &mut |batch| {
                R::__append(&batch, &mut converted);
                converted.drain(..).try_for_each(&mut call)
            })
        });
        failure.map_or_else(|| Ok(result?), Err)
    }

    fn run<T>(self, consume: Consumer<'_, T>) -> Result<A::With<T>> {
        let (value, finished) = self.consumed_by(consume)?;
        Ok(A::__pair(value, &finished.accumulated))
    }

    fn consumed_by<T>(self, consume: Consumer<'_, T>) -> Result<(T, Finished)> {
        let (value, finished) = Workload::of(self.configured, None).run(None, consume)?;
        Ok((value.expect("the result has no sink"), finished))
    }
}

/// Runs a workload in which every goal has a sink.
fn write_all(workload: &Workload<'_>) -> Result<Finished> {
    workload.run(None, &mut |_, _, _| Ok(())).map(|(_, finished)| finished)
}

fn explained(workload: &Workload<'_>, style: Style) -> String {
    workload.explain(style).unwrap_or_else(|error| format!("{error}\n"))
}

impl<R, A> fmt::Debug for Pipeline<'_, R, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pipeline").finish_non_exhaustive()
    }
}

pub(crate) fn print(preview: &Preview) -> Result<()> {
    let width = terminal_size::terminal_size_of(std::io::stdout()).map_or(usize::MAX, |(width, _)| width.0.into());
    writeln!(std::io::stdout(), "{}", preview.within(width))
        .map_err(|error| Error::from(error).within("cannot write standard output"))
}

fn batches(run: &Run, rows: &Stream<'_>) -> Result<Vec<Batch>> {
    gather(run, rows, &|batch, all| all.push(batch))
}

/// Collects the items that `add` makes of each batch, in row order and outside the memory budget.
fn gather<T: Send>(run: &Run, rows: &Stream<'_>, add: &(dyn Fn(Batch, &mut Vec<T>) + Sync)) -> Result<Vec<T>> {
    let tasks: Vec<_> = (0..rows.tasks).map(|_| Mutex::new(Vec::new())).collect();
    let mut outcome = run.phase(&rows.phase(), &|task, _| {
        let items = &mut *lock(&tasks[task.index]);
        rows.read(task, &mut |batch| {
            add(batch, items);
            Ok(())
        })
    })?;
    outcome.accept(run)?;
    let mut all = Vec::with_capacity(tasks.iter().map(|items| lock(items).len()).sum());
    tasks.into_iter().for_each(|items| all.append(&mut lock(&items)));
    Ok(all)
}
