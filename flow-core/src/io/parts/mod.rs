//! A folder of part files as a destination, with or without `key=value` folders.

// Each module imports only from those above it.
mod swap;

mod existing;

mod append;

mod replace;

mod objects;

mod workplace;

mod tasks;

use std::{ffi::OsString, io, path::Path, sync::Mutex};

use existing::{Layout, data_in};
use objects::Change;
use workplace::Workplace;

use super::{
    format::{FileSpec, Placing},
    formats::format_of,
    listing::check_no_log,
    staged::Staged,
    staging::{Place, StagedPath, exists_already},
    store::{Snapshot, is_url},
    tree::{Disk, Tree},
};
use crate::{
    error::{Error, Result, lock},
    exchange::Stream,
    row::Field,
    run::Run,
};

fn tree_at(folder: &Path) -> io::Result<Box<dyn Tree>> {
    Ok(if is_url(folder) { Box::new(Snapshot::new(folder)?) } else { Box::new(Disk) })
}

/// Fails early for a folder that is not ours to change.
pub fn check_folder(spec: &FileSpec) -> Result<()> {
    let failed = |error| Error::io("write", &spec.path, error);
    let tree = &*tree_at(&spec.path).map_err(failed)?;
    if !data_in(tree, &spec.path).map_err(failed)?.is_empty() && spec.no_replace {
        return Err(failed(exists_already()));
    }
    match spec.placing {
        Placing::Replace => replace::check_only_parts(tree, &spec.path, !spec.partitions.is_empty()).map_err(failed),
        _ => check_no_log(tree, &spec.path),
    }
}

enum Working {
    OnDisk(StagedPath),
    InStore(objects::Working),
}

/// Gives the number of rows.
pub fn write_parts(run: &Run, rows: Stream<'_>, fields: &[Field], spec: &FileSpec) -> Result<(u64, Option<Staged>)> {
    let keys = spec.partitions.iter().map(|&number| fields[number].clone()).collect();
    let layout = Layout { keys, format: format_of(spec, &spec.path) };
    let root = spec.path.clone();
    let failed = move |error| Error::io("write", &root, error);
    // On a cluster only the driver has it.
    let working = Mutex::new(None);
    let workplace = run.decide(|| {
        if spec.placing != Placing::Replace {
            tree_at(&spec.path).and_then(|tree| layout.check_root(&*tree, &spec.path)).map_err(&failed)?;
        }
        let (workplace, own) = if is_url(&spec.path) {
            let own = objects::Working::new(&spec.path).map_err(&failed)?;
            (Ok(Workplace::at(OsString::from(own.path()))), Working::InStore(own))
        } else {
            let own = StagedPath::folder(&spec.path, spec.no_replace)?;
            let workplace = Workplace::at(own.temporary().into());
            (if run.is_local() { Ok(workplace) } else { workplace.opened_to_all() }, Working::OnDisk(own))
        };
        *lock(&working) = Some(own);
        workplace.map_err(&failed)
    })?;
    let (count, folders) = tasks::write_in(&workplace, run, rows, fields, spec)?;
    let change = Change { layout, folders, placing: spec.placing, no_replace: spec.no_replace, has_rows: count > 0 };
    let staged = lock(&working).take().map(|working| match working {
        Working::OnDisk(own) => Staged::Path(own.placed_by(on_disk(change))),
        Working::InStore(mut own) => Staged::Change(Box::new(move || own.commit(&change).map_err(&failed))),
    });
    Ok((count, staged))
}

fn on_disk(Change { layout, folders, placing, has_rows, .. }: Change) -> Place {
    Box::new(move |working, path| match placing {
        Placing::Replace => replace::whole(working, path, &layout, &folders).map(|()| None),
        // With no rows, the one part is there only so that a new folder can be read.
        _ if !has_rows && !data_in(&Disk, path)?.is_empty() => Ok(None),
        Placing::Append => append::append(working, path, &layout, &folders).map(Some),
        Placing::ReplacePartitions => replace::partitions(working, path, &layout, &folders).map(|()| None),
    })
}
