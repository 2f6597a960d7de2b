//! Writes a stream to one file or to a folder of parts. Text is encoded by the tasks, in parallel.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Mutex,
};

use super::{
    format::{Encoder, FileSpec, FileWriter},
    formats::{check_extension, format_of},
    output::Output,
    paths::Compression,
    staging::{PARTS, Staged, check_path, resolved},
};
use crate::{
    batch::Batch,
    error::{Error, Result, lock},
    exchange::{Cuts, Stream},
    row::Field,
    run::{Run, Topic},
    value::{column_of, values},
};

impl FileSpec {
    pub(crate) fn is_folder(&self) -> bool {
        self.path.as_os_str().as_encoded_bytes().last().is_some_and(|&byte| std::path::is_separator(byte.into()))
    }
}

/// Fails, before any row runs, for a destination that is sure to.
pub fn check_destination(spec: &FileSpec) -> Result<()> {
    if !spec.is_folder() {
        check_extension(spec)?;
    }
    format_of(spec, &spec.path).codec(&spec.path)?;
    check_path(&spec.path, spec.is_folder(), spec.no_replace)
}

/// Fails if one output would replace another.
pub fn check_apart(outputs: &[&FileSpec]) -> Result<()> {
    for (at, own) in outputs.iter().enumerate() {
        let [own_path, null] = [&own.path, Path::new("/dev/null")].map(resolved);
        let overlaps =
            |other: PathBuf| own_path != null && (other.starts_with(&own_path) || own_path.starts_with(&other));
        if let Some(other) = outputs[..at].iter().find(|other| overlaps(resolved(&other.path))) {
            return Err(Error::usage(format_args!(
                "the outputs {other} and {own} overlap; give each a path of its own"
            )));
        }
    }
    Ok(())
}

fn encoder<'a>(run: &'a Run, spec: &'a FileSpec, fields: &'a [Field]) -> Result<Box<dyn Encoder + 'a>> {
    format_of(spec, &spec.path).codec(&spec.path)?.encoder(run, spec, fields)
}

fn create<'e>(
    encoder: &'e dyn Encoder,
    path: &Path,
    no_replace: bool,
    threads: usize,
) -> Result<Box<dyn FileWriter + 'e>> {
    encoder.begin(Output::create(path, Compression::of(path), no_replace, threads)?, path, threads)
}

/// Gives the number of rows.
pub fn write(run: &Run, rows: Stream<'_>, fields: &[Field], spec: &FileSpec) -> Result<(u64, Option<Staged>)> {
    let encoder = &*encoder(run, spec, fields)?;
    if spec.is_folder() {
        return write_parts(run, rows.steadied(run)?.into_stream(), encoder, spec);
    }
    if !run.is_local() {
        return write_on_one_worker(run, rows, encoder, spec);
    }
    if super::paths::is_standard(&spec.path) {
        run.progress.end();
    }
    let mut file = create(encoder, &spec.path, spec.no_replace, run.threads)?;
    let mut count = 0;
    let produce = |task: &crate::run::Task<'_>, give: &mut dyn FnMut(_, usize) -> Result<()>| {
        rows.read(task, &mut |batch| {
            let rows = batch.rows() as u64;
            let piece = encoder.encode(batch)?;
            let bytes = piece.bytes();
            give((rows, piece), bytes)
        })
    };
    run.in_order(rows.tasks, &produce, &mut |(rows, piece)| {
        count += rows;
        file.push(piece)
    })?;
    Ok((count, file.finish()?))
}

/// A single file on a cluster.
fn write_on_one_worker(
    run: &Run,
    rows: Stream<'_>,
    encoder: &dyn Encoder,
    spec: &FileSpec,
) -> Result<(u64, Option<Staged>)> {
    let staged = Mutex::new(None);
    let temporary = PathBuf::from(run.decide(|| {
        if super::paths::is_standard(&spec.path) || spec.path.metadata().is_ok_and(|old| !old.is_file()) {
            return Err(Error::usage(format_args!(
                "a worker cannot write to {spec}; name a file that all hosts can see"
            )));
        }
        let (_, file) =
            Staged::file(&spec.path, spec.no_replace).map_err(|error| Error::io("write", &spec.path, error))?;
        Ok(OsString::from(lock(&staged).insert(file).temporary()))
    })?);
    let rows = rows.into_part(run)?;
    let count = rows.rows() as u64;
    let rows = Stream::of_parts(vec![rows], Cuts::ByData, |task, part, sink| part.read(task, sink));
    let mut outcome = run.phase(&rows.phase(), &|task, _| {
        let mut file =
            encoder.begin(Output::create(&temporary, Compression::of(&spec.path), false, 1)?, &spec.path, 1)?;
        rows.read(task, &mut |batch| file.push(encoder.encode(batch)?))?;
        Staged::commit_all(file.finish()?)
    })?;
    outcome.accept(run)?;
    Ok((count, lock(&staged).take()))
}

pub(super) fn write_batches(
    run: &Run,
    spec: &FileSpec,
    fields: &[Field],
    batches: &mut dyn Iterator<Item = Result<Batch>>,
) -> Result<Option<Staged>> {
    let encoder = &*encoder(run, spec, fields)?;
    let mut file = create(encoder, &spec.path, spec.no_replace, 1)?;
    for batch in batches {
        file.push(encoder.encode(batch?)?)?;
    }
    file.finish()
}

/// Each task that has rows writes a file under its own number, so a repeated task replaces its
/// own work. The files are renumbered, with no gaps, when all are done.
fn write_parts(run: &Run, rows: Stream<'_>, encoder: &dyn Encoder, spec: &FileSpec) -> Result<(u64, Option<Staged>)> {
    let staged = Mutex::new(None);
    let working = PathBuf::from(run.decide(|| {
        let (folder, working) = Staged::folder(&spec.path, spec.no_replace)?;
        *lock(&staged) = Some(folder);
        Ok(OsString::from(working))
    })?);
    let of_task = |task: u64| working.join(task.to_string());
    let commit = |file: Box<dyn FileWriter + '_>| file.finish()?.map_or(Ok(()), |file| Staged::commit_all([file]));
    let mut outcome = run.phase(&rows.phase(), &|task, _| {
        let mut file = None;
        let mut count = 0;
        rows.read(task, &mut |batch| {
            count += batch.rows() as u64;
            let file = match &mut file {
                Some(file) => file,
                none => none.insert(create(encoder, &of_task(task.index as u64), false, 1)?),
            };
            file.push(encoder.encode(batch)?)
        })?;
        let Some(file) = file else { return Ok(()) };
        commit(file)?;
        task.note(Topic::Phase, Batch::new(1, [(0, column_of(vec![task.index as u64])), (1, column_of(vec![count]))]))
    })?;
    let written = outcome.accept(run)?.load(run)?;
    let [tasks, counts] = [0, 1].map(|id| written.find(id).map(values::<u64>).unwrap_or_default());
    run.decide(|| {
        if tasks.is_empty() {
            commit(create(encoder, &of_task(0), false, 1)?)?;
        }
        let width = tasks.len().to_string().len().max(5);
        for (number, &task) in if tasks.is_empty() { &[0] } else { tasks }.iter().enumerate() {
            let name = format!("part-{number:0width$}.{}", format_of(spec, &spec.path).part_extension);
            std::fs::rename(of_task(task), working.join(PARTS).join(name))
                .map_err(|error| Error::io("write", &spec.path, error))?;
        }
        Ok(())
    })?;
    Ok((counts.iter().sum(), lock(&staged).take()))
}
