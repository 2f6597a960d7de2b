//! Writes a stream to one file or to a folder of parts. Text is encoded by the tasks, in parallel.

use std::{io, path::Path};

use super::{
    format::{Encoder, FileSpec, FileWriter, Placing},
    formats::{check_extension, format_of},
    output::Output,
    parts::{check_folder, write_parts},
    paths::{Compression, is_standard},
    staged::Staged,
    staging::{check_path, exists_already, resolved},
    store::{Address, is_url, is_web},
};
use crate::{
    batch::{Batch, Sink},
    error::{Error, Result},
    exchange::Stream,
    row::Field,
    run::{Run, Task},
};

/// Fails, before any row runs, for a destination that is sure to.
pub fn check_destination(spec: &FileSpec) -> Result<()> {
    let is_partitioned = !spec.partitions.is_empty();
    let problem = match (spec.is_folder(), spec.placing) {
        _ if spec.listed.is_some() => Some("`files` names inputs; write to one path"),
        _ if spec.reader.is_some() => Some("`reader` is for reading; write to `writer(w)`"),
        _ if is_web(&spec.path) => Some("a web address can only be read"),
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
    match (is_url(&spec.path), spec.is_folder()) {
        (false, is_folder) => check_path(&spec.path, is_folder, spec.no_replace, spec.placing == Placing::Replace)?,
        (true, false) => check_object(spec).map_err(|error| Error::io("write", &spec.path, error))?,
        (true, true) => {}
    }
    if spec.is_folder() { check_folder(spec) } else { Ok(()) }
}

fn check_object(spec: &FileSpec) -> io::Result<()> {
    let Address { store, key } = Address::of(&spec.path)?;
    if key.is_empty() {
        return Err(io::Error::other("it is a bucket; end the path with `/` to write part files"));
    }
    if spec.no_replace && store.head(&key)?.is_some() { Err(exists_already()) } else { Ok(()) }
}

/// Fails if one output would replace another.
pub fn check_apart(outputs: &[&FileSpec]) -> Result<()> {
    let outputs: Vec<_> = outputs.iter().filter(|output| output.writer.is_none()).collect();
    for (at, own) in outputs.iter().enumerate() {
        let [own_path, null] = [&own.path, Path::new("/dev/null")].map(resolved);
        let overlaps = |other: std::path::PathBuf| {
            own_path != null && (other.starts_with(&own_path) || own_path.starts_with(&other))
        };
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

fn create<'e>(encoder: &'e dyn Encoder, spec: &FileSpec, threads: usize) -> Result<Box<dyn FileWriter + 'e>> {
    let output = match &spec.writer {
        Some(writer) => Output::of_writer(writer),
        None => Output::create(&spec.path, Compression::of(&spec.path), spec.no_replace, threads),
    };
    encoder.begin(output?, &spec.path, threads)
}

/// Gives the number of rows.
pub fn write(run: &Run, rows: Stream<'_>, fields: &[Field], spec: &FileSpec) -> Result<(u64, Option<Staged>)> {
    if spec.is_folder() {
        return write_parts(run, rows, fields, spec);
    }
    if is_standard(&spec.path) {
        run.bar.end();
    }
    // On a cluster, a single file is the driver's to write.
    if run.is_worker() {
        return rows.each_batch(run, &mut |_| Ok(())).map(|()| (0, None));
    }
    if !run.is_local() {
        return write_batches(run, spec, fields, &mut |sink| rows.each_batch(run, sink));
    }
    let encoder = &*encoder(run, spec, fields)?;
    let mut file = create(encoder, spec, run.threads)?;
    let mut count = 0;
    let produce = |task: &Task<'_>, give: &mut dyn FnMut(_, usize) -> Result<()>| {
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

/// One file, on this thread.
pub(super) fn write_batches(
    run: &Run,
    spec: &FileSpec,
    fields: &[Field],
    read: &mut dyn FnMut(Sink<'_>) -> Result<()>,
) -> Result<(u64, Option<Staged>)> {
    let encoder = &*encoder(run, spec, fields)?;
    let mut file = create(encoder, spec, 1)?;
    let mut count = 0;
    read(&mut |batch: Batch| {
        count += batch.rows() as u64;
        file.push(encoder.encode(batch)?)
    })?;
    Ok((count, file.finish()?))
}
