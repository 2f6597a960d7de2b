//! A folder of part files as a destination, with or without `key=value` folders.

// Each module imports only from those above it.
mod swap;

mod existing;

mod append;

mod replace;

mod tasks;

use std::{ffi::OsString, path::PathBuf, sync::Mutex};

use existing::Layout;

use super::{
    format::{FileSpec, Placing},
    formats::format_of,
    listing::check_no_log,
    staging::{Place, Staged},
};
use crate::{
    error::{Error, Result, lock},
    exchange::Stream,
    row::Field,
    run::Run,
};

/// Fails early for a folder that exists and is not ours to change.
pub fn check_folder(spec: &FileSpec) -> Result<()> {
    match spec.placing {
        Placing::Replace => replace::check_only_parts(&spec.path, !spec.partitions.is_empty())
            .map_err(|error| Error::io("write", &spec.path, error)),
        _ => check_no_log(&spec.path),
    }
}

/// Gives the number of rows.
pub fn write_parts(run: &Run, rows: Stream<'_>, fields: &[Field], spec: &FileSpec) -> Result<(u64, Option<Staged>)> {
    let keys = spec.partitions.iter().map(|&number| fields[number].clone()).collect();
    let layout = Layout { keys, format: format_of(spec, &spec.path) };
    let staged = Mutex::new(None);
    let working = PathBuf::from(run.decide(|| {
        if spec.placing != Placing::Replace && spec.path.exists() {
            layout.check_root(&spec.path).map_err(|error| Error::io("write", &spec.path, error))?;
        }
        Ok(OsString::from(lock(&staged).insert(Staged::folder(&spec.path, spec.no_replace)?).temporary()))
    })?);
    let (count, folders) = tasks::write_in(&working, run, rows, fields, spec)?;
    let placing = spec.placing;
    let place: Place = Box::new(move |working, path| match placing {
        Placing::Replace => replace::whole(working, path, &layout, &folders).map(|()| None),
        // With no rows, the one part is there only so that a new folder can be read.
        _ if count == 0 && existing::has_data(path) => Ok(None),
        Placing::Append => append::append(working, path, &layout, &folders).map(Some),
        Placing::ReplacePartitions => replace::partitions(working, path, &layout, &folders).map(|()| None),
    });
    Ok((count, lock(&staged).take().map(|staged| staged.placed_by(place))))
}
