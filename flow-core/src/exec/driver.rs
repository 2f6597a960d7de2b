//! Drives a run from start to end: lowers the plan, opens the sources, optimizes, executes, and commits the outputs.

use std::{cell::OnceCell, io::Write, sync::Arc};

use super::{executor::Executor, profile::Profile};
use crate::{
    batch::{Batch, ColumnId},
    config::Config,
    connectors::{
        files::{opening::FileCache, rejects::Rejects},
        outputs::check_outputs,
        source::{OpenContext, OpenSource},
    },
    error::{Error, Result},
    exchange::Stream,
    formats::binding::Wanted,
    guard::catch,
    incremental::{Incremental, forecast, share_tees},
    optimizer::optimize,
    plan::{
        explain,
        lower::lower,
        physical::{PhysicalPlan, ResultEntry, SourceEntry},
        program::{BuiltWorkload, Workload},
    },
    row::Field,
    run::{Cluster, Notes, Run, with_cancellation},
    storage::commit::{PendingOutput, with_outcome},
};

/// The accumulated values and the counters of a run that has succeeded.
#[derive(Default)]
pub struct Finished {
    /// One row, with its columns numbered as the accumulated struct's fields are.
    pub accumulated: Batch,
    /// The name of the sink of each result that has one, and the rows that it got.
    pub written: Vec<(String, u64)>,
    pub rows_read: u64,
    pub rows_rejected: u64,
    pub bytes_spilled: u64,
    pub files_reused: u64,
    /// The names of the outputs that the run has committed.
    outputs: Vec<String>,
}

impl Finished {
    /// Adds the names of the committed outputs to an error that occurs after the run.
    pub fn after_commit(&self, error: Error) -> Error {
        with_outcome(error, &self.outputs, &[])
    }
}

/// Consumes the rows of a result that has no sink.
pub type Consumer<'a, T> = &'a mut dyn FnMut(&Run, Stream<'_>, &[Field]) -> Result<T>;

#[derive(Clone, Copy)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Style {
    Text,
    Mermaid,
}

/// The fields that each source is opened for. Open sources borrow these copies, as the optimizer mutates the plan.
struct UsedFields(Vec<OnceCell<Vec<(usize, ColumnId)>>>);

impl UsedFields {
    fn new(plan: &PhysicalPlan<'_>) -> Self {
        Self(vec![OnceCell::new(); plan.sources.len()])
    }

    fn wanted<'r>(&'r self, number: usize, entry: &SourceEntry<'r>) -> Wanted<'r> {
        Wanted { fields: entry.fields, used: self.0[number].get_or_init(|| entry.used.clone()) }
    }
}

impl Workload<'_> {
    /// Runs the pipelines, and commits their outputs. Also returns what `consume` gives, if some goal has no sink.
    pub fn run<T>(&self, cluster: Option<Arc<dyn Cluster>>, consume: Consumer<'_, T>) -> Result<(Option<T>, Finished)> {
        let mut value = None;
        let mut erased =
            |run: &Run, rows: Stream<'_>, fields: &[Field]| consume(run, rows, fields).map(|given| value = Some(given));
        let finished = catch(|| self.with_plans(|built| run_and_commit(built, &self.config, cluster, &mut erased)))?;
        Ok((value, finished))
    }

    /// Prints the optimized plan. For its estimates it opens the local sources that can be reread, and asks no server.
    pub fn explain(&self, style: Style) -> Result<String> {
        self.with_plans(|built| {
            let plan = unoptimized(built, &self.config)?;
            let (run, used) = (Run::new(self.config.clone(), plan.registry(), None)?, UsedFields::new(&plan));
            let cache = Incremental::new(built, &plan, &run.config);
            let mut plan = optimize(plan, &run.config, true, &mut |number, entry| {
                let context = OpenContext {
                    run: &run,
                    wanted: used.wanted(number, entry),
                    rejects: &mut Rejects::default(),
                    file_cache: None,
                };
                let opened = entry.source.is_cheap_to_open().then(|| entry.source.open(context).ok()).flatten();
                Ok(opened.map(|source| source.statistics()).unwrap_or_default())
            })?;
            Ok(match style {
                Style::Text => {
                    explain::as_text(&plan) + &cache.map(|cache| forecast(cache, &mut plan)).unwrap_or_default()
                }
                Style::Mermaid => explain::as_mermaid(&plan),
            })
        })
    }
}

fn unoptimized<'r>(built: &'r BuiltWorkload<'r>, config: &Config) -> Result<PhysicalPlan<'r>> {
    let mut plan = lower(built)?;
    if config.cache_dir.is_some() {
        share_tees(&mut plan);
    }
    Ok(plan)
}

fn run_and_commit(
    built: &BuiltWorkload<'_>,
    config: &Config,
    cluster: Option<Arc<dyn Cluster>>,
    consume: Consumer<'_, ()>,
) -> Result<Finished> {
    let plan = unoptimized(built, config)?;
    let is_strict = config.strict || built.programs.iter().any(|source| source.config.is_some_and(|own| own.strict));
    let mut run = Run::new(config.clone().strict(is_strict), plan.registry(), cluster)?;
    let turn_off = |reason| run.warnings.add(format_args!("the cache is off: {reason}"));
    let mut cache = Incremental::new(built, &plan, &run.config).and_then(|cache| cache.map_err(turn_off).ok());
    let prepared = || run.progress.reporting(|| execute(&run, built, plan, &mut cache, consume));
    // A cancelled wait fails with the error of whatever was waiting, so that is replaced by the cancellation error.
    let (mut finished, outputs, profile) = with_cancellation(run.config.cancels.clone(), prepared)
        .or_else(|error| run.check_cancelled().and(Err(error)))?;

    run.bar.end();
    finished.outputs = PendingOutput::commit_all(outputs)?;
    // The outputs are committed, so a cache that cannot be written must not fail the run.
    if let Some(warning) = cache.as_ref().and_then(Incremental::commit) {
        run.warnings.add(warning);
        run.config.strict = false;
        run.give_warnings()?;
    }
    if let Some(table) = profile {
        let _ = write!(std::io::stderr(), "{table}\n{}", cache.as_ref().map(Incremental::describe).unwrap_or_default());
    }
    finished.bytes_spilled += run.bytes_spilled();
    finished.files_reused = cache.as_ref().map_or(0, Incremental::files_reused);
    Ok(finished)
}

/// Does the whole run except the commit. It also returns the profile's table, if profiling is on.
fn execute(
    run: &Run,
    built: &BuiltWorkload<'_>,
    mut plan: PhysicalPlan<'_>,
    cache: &mut Option<Incremental>,
    consume: Consumer<'_, ()>,
) -> Result<(Finished, Vec<PendingOutput>, Option<String>)> {
    run.decide(|| check_outputs(run, &Vec::from_iter(built.sinks()), &Vec::from_iter(built.sources())))?;
    let (used, mut rejects) = (UsedFields::new(&plan), Rejects::default());
    // The executor borrows the profile for as long as the sources live.
    let profile = OnceCell::new();
    let mut sources = Vec::<Box<dyn OpenSource<'_>>>::new();
    let file_cache = cache.as_ref().map(|cache| cache as &dyn FileCache);
    // Every source is opened here, so a missing file or column fails before any row runs.
    plan = optimize(plan, &run.config, run.is_local(), &mut |number, entry| {
        let source = sources.push_mut(entry.source.open(OpenContext {
            run,
            wanted: used.wanted(number, entry),
            rejects: &mut rejects,
            file_cache,
        })?);
        run.progress.expect(|| source.totals());
        Ok(source.statistics())
    })?;
    if let Some(Err(reason)) = cache.as_ref().map(|cache| cache.adapt(&mut plan)) {
        run.warnings.add(format_args!("the cache is off: {reason}"));
    }
    run.give_warnings()?;

    let profile = profile.get_or_init(|| Profile::new(run.config.profile, &plan));
    let executor = Executor::new(run, &plan, profile, cache.as_ref().filter(|cache| cache.is_on()), sources);
    let (mut written, mut results) = (Vec::new(), Vec::new());
    for ResultEntry { rows: id, fields, sink } in &plan.results {
        let rows = profile.input(profile.result(), executor.stream(*id)?);
        run.progress.begin("output");
        profile.charge(profile.result(), || match sink {
            Some(sink) => executor.write(*id, rows, fields, *sink).map(|(count, output)| {
                written.push((sink.to_string(), count));
                results.extend(output);
            }),
            None => consume(run, rows, fields),
        })?;
        executor.check_expectations()?;
    }
    let tees = executor.run_epilogue()?;
    let accumulated = executor.accumulated()?;
    let mut notes = run.take_notes();
    let (rows_rejected, reject_files) = rejects.write(run, &mut notes)?;

    let Notes { rows_read, bytes_spilled, .. } = notes;
    let finished = Finished { accumulated, written, rows_read, rows_rejected, bytes_spilled, ..Finished::default() };
    // The rejects are committed first, so that an output never appears without the rows that were left out of it.
    let mut outputs: Vec<_> = reject_files.into_iter().chain(results).chain(tees).collect();
    PendingOutput::load_all(&mut outputs, run)?;
    run.give_warnings()?;
    PendingOutput::prepare_all(&mut outputs)?;
    run.check_cancelled()?;
    Ok((finished, outputs, profile.table(&plan)))
}
