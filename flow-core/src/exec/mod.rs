//! Runs a plan from its sources to its end, on this machine or on a cluster.

mod estimate;
mod executor;
mod explain;
mod joining;
mod nested;
mod passage;
mod plan;
mod profile;
mod program;
mod route;
mod teeing;

use std::{io::Write, sync::Arc};

use executor::Executor;
use explain::Line;
pub use explain::explain;
pub use plan::{Chain, Head, Op, Plan, Step, Tee};
use profile::Profile;
use program::Planned;
pub use program::{Program, Source, UsePlan};

use crate::{
    batch::Batch,
    error::Result,
    exchange::Stream,
    guard::catch,
    io::{FileSpec, Rejects, Staged, check_apart, check_destination, check_rejects_paths},
    row::Field,
    run::{Cluster, Run},
};

/// What a run gives.
pub struct Finished<T> {
    pub value: T,
    /// One row, with its columns numbered as the accumulated struct's fields are.
    pub accumulated: Batch,
    pub rows_read: u64,
    pub rows_rejected: u64,
    pub bytes_spilled: u64,
}

/// Takes a pipeline's rows. Any file that it writes is put in place once nothing else can fail.
pub type Consumer<'a, T> = &'a mut dyn FnMut(&Run, Stream<'_>, &[Field]) -> Result<(T, Option<Staged>)>;

impl Program<'_> {
    /// `output` is where `consume` writes, if anywhere.
    pub fn run<T>(
        &self,
        cluster: Option<Arc<dyn Cluster>>,
        output: Option<&FileSpec>,
        consume: Consumer<'_, T>,
    ) -> Result<Finished<T>> {
        let mut value = None;
        let mut erased = |run: &Run, rows: Stream<'_>, fields: &[Field]| {
            consume(run, rows, fields).map(|(own, staged)| (value = Some(own), staged))
        };
        let finished = catch(|| self.planned(|planned| run_planned(planned, cluster, output, &mut erased)))?;
        let Finished { accumulated, rows_read, rows_rejected, bytes_spilled, value: () } = finished;
        Ok(Finished {
            value: value.expect("the rows were consumed"),
            accumulated,
            rows_read,
            rows_rejected,
            bytes_spilled,
        })
    }
}

fn run_planned(
    planned: &Planned<'_>,
    cluster: Option<Arc<dyn Cluster>>,
    output: Option<&FileSpec>,
    consume: Consumer<'_, ()>,
) -> Result<Finished<()>> {
    let run = Run::new(planned.program.config.clone().unwrap_or_default(), planned.registry(), cluster)?;
    let outputs: Vec<_> = planned.tees().chain(output).collect();
    run.decide(|| {
        planned.tees().try_for_each(check_destination)?;
        check_apart(&outputs).and_then(|()| check_rejects_paths(&planned.files(), &outputs))
    })?;
    let mut rejects = Rejects::default();
    let profile = Profile::new(run.config.profile);
    let executor = Executor::new(&run, planned, &profile, &mut rejects)?;
    run.give_warnings()?;

    let rows = profile.input(&run, executor.output()?);
    let ((), output) = profile.charge(&run, || consume(&run, rows, &(planned.program.fields)()))?;
    let mut tees = Vec::new();
    executor.finish(&mut tees)?;
    let mut notes = run.take_notes();
    let accumulated = executor.accumulated(&mut notes)?;
    let (rows_rejected, reject_files) = rejects.write(&run, &mut notes)?;

    run.progress.end();
    run.give_warnings()?;
    run.check_cancelled()?;
    // The rejects go first: an output is never in place without the rows that it lacks.
    Staged::commit_all(reject_files.into_iter().chain(tees).chain(output))?;

    let result = Line { depth: 0, text: "the result".to_owned(), address: Some(std::ptr::from_ref(&run).addr()) };
    if let Some(table) = profile.table(|| explain::lines(planned).into_iter().chain([result]).collect()) {
        let _ = writeln!(std::io::stderr(), "{table}");
    }
    let bytes_spilled = run.bytes_spilled() + notes.bytes_spilled;
    Ok(Finished { value: (), accumulated, rows_read: notes.rows_read, rows_rejected, bytes_spilled })
}
