//! Runs a plan from its sources to its end, on this machine or on a cluster.

mod estimate;
mod executor;
mod explain;
mod joining;
mod plan;
mod profile;
mod program;
mod route;

use std::{io::Write, sync::Arc};

use executor::Executor;
use explain::Line;
pub use explain::explain;
pub use plan::{Chain, Head, Op, Plan, Step};
use profile::Profile;
pub use program::{Program, Source, UsePlan};

use crate::{
    batch::Batch,
    error::Result,
    exchange::Stream,
    guard::catch,
    io::{Rejects, Staged},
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
    pub fn run<T>(&self, cluster: Option<Arc<dyn Cluster>>, consume: Consumer<'_, T>) -> Result<Finished<T>> {
        let mut value = None;
        let finished = self.run_erased(cluster, &mut |run, rows, fields| {
            consume(run, rows, fields).map(|(own, staged)| (value = Some(own), staged))
        })?;
        let Finished { accumulated, rows_read, rows_rejected, bytes_spilled, value: () } = finished;
        Ok(Finished {
            value: value.expect("the rows were consumed"),
            accumulated,
            rows_read,
            rows_rejected,
            bytes_spilled,
        })
    }

    fn run_erased(&self, cluster: Option<Arc<dyn Cluster>>, consume: Consumer<'_, ()>) -> Result<Finished<()>> {
        catch(|| {
            self.planned(|planned| {
                let run = Run::new(self.config.clone().unwrap_or_default(), planned.registry(), cluster)?;
                let mut rejects = Rejects::default();
                let profile = Profile::new(run.config.profile);
                let executor = Executor::new(&run, planned, &profile, &mut rejects)?;
                let rows = profile.input(&run, executor.output()?);
                let ((), output) = profile.charge(&run, || consume(&run, rows, &(self.fields)()))?;
                executor.run_unread()?;
                let mut notes = run.take_notes();
                let accumulated = executor.accumulated(&mut notes)?;
                let (rows_rejected, reject_files) = rejects.write(&run, &mut notes)?;
                // The rejects go first: an output is never in place without the rows that it lacks.
                reject_files.into_iter().chain(output).try_for_each(Staged::commit)?;
                let result =
                    Line { depth: 0, text: "the result".to_owned(), address: Some(std::ptr::from_ref(&run).addr()) };
                if let Some(table) = profile.table(|| explain::lines(planned).into_iter().chain([result]).collect()) {
                    run.progress.end();
                    let _ = writeln!(std::io::stderr(), "{table}");
                }
                let bytes_spilled = run.bytes_spilled() + notes.bytes_spilled;
                Ok(Finished { value: (), accumulated, rows_read: notes.rows_read, rows_rejected, bytes_spilled })
            })
        })
    }
}
