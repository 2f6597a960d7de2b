//! Writes a stream to one file or to a folder of parts. Text is encoded by the tasks, in parallel.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Mutex,
};

use super::{
    format::{Encoder, FileSpec, FileWriter, Placing},
    formats::{check_extension, format_of},
    output::Output,
    parts::{check_folder, write_parts},
    paths::Compression,
    staging::{Staged, check_path, resolved},
};
use crate::{
    batch::Batch,
    error::{Error, Result, lock},
    exchange::{Cuts, Stream},
    row::Field,
    run::Run,
};

/// Fails, before any row runs, for a destination that is sure to.
pub fn check_destination(spec: &FileSpec) -> Result<()> {
    let is_partitioned = !spec.partitions.is_empty();
    let problem = match (spec.is_folder(), spec.placing) {
        _ if spec.listed.is_some() => Some("`files` names inputs; write to one path"),
        (false, _) if is_partitioned => Some("`partition by` writes a folder; end the path with `/`"),
        (false, Placing::Append) => Some("`append` adds parts to a folder; end the path with `/`"),
        (_, Placing::ReplacePartitions) if !is_partitioned => Some("`replace_partitions` needs a `partition by` stage"),
        _ if spec.records_at.is_some() => Some("`records_at` is for reading"),
        _ => None,
    };
    problem.map_or(Ok(()), |problem| Err(Error::usage(format_args!("cannot write {spec}: {problem}"))))?;
    if !spec.is_folder() {
        check_extension(spec)?;
    }
    format_of(spec, &spec.path).codec(&spec.path)?;
    check_path(&spec.path, spec.is_folder(), spec.no_replace, spec.placing == Placing::Replace)?;
    if spec.is_folder() && spec.path.exists() { check_folder(spec) } else { Ok(()) }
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
    fields.iter().try_for_each(Field::check)?;
    if spec.is_folder() {
        return write_parts(run, rows, fields, spec);
    }
    let encoder = &*encoder(run, spec, fields)?;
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
