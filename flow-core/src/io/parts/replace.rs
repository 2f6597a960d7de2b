//! Replaces a whole folder of parts, or some of its partitions. Each is swapped in one step.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use super::{
    append::{names_after, sync_folders},
    existing::{Existing, Layout, NewParts},
    swap::swap,
};
use crate::{
    error::quoted,
    io::{
        folder_names::Partition,
        journal::{JOURNAL, Journal, sync_folder},
        staging::take_access_from,
        store::is_url,
        temporary::is_temporary,
        tree::{Disk, Tree},
    },
};

/// A folder is replaced only if a write like this one could have made all that it holds.
pub fn check_only_parts(tree: &dyn Tree, folder: &Path, is_partitioned: bool) -> io::Result<()> {
    for entry in tree.entries(folder)? {
        let name = entry.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let stem = name.split_once('.').filter(|_| name.starts_with("part-")).map(|(stem, _)| stem);
        let is_part =
            stem.is_some_and(|stem| stem.trim_start_matches("part-").bytes().all(|byte| byte.is_ascii_digit()));
        match entry.is_folder {
            // In a store, working folders lie inside.
            true if is_url(folder) && is_temporary(&name) => {}
            true if is_partitioned && Partition::of_name(name.as_ref()).is_some() => {
                check_only_parts(tree, &entry.path, true)?
            }
            false if is_part || name == JOURNAL => {}
            _ => {
                let name = quoted(&name);
                return Err(io::Error::other(format!(
                    "the folder would be replaced, and it holds {name}, which is no part file"
                )));
            }
        }
    }
    Ok(())
}

fn gather(working: &Path, files: &[String], layout: &Layout, folder: &Path) -> io::Result<()> {
    let names = names_after(None, files.len(), layout.format.part_extension);
    files.iter().zip(names).try_for_each(|(file, name)| fs::rename(working.join(file), folder.join(name)))
}

pub fn whole(working: &Path, root: &Path, layout: &Layout, folders: &[NewParts]) -> io::Result<()> {
    let new = working.join("parts");
    fs::create_dir(&new)?;
    take_access_from(root, &new)?;
    for NewParts { folder, files } in folders {
        let own = new.join(folder);
        if !folder.is_empty() && own.exists() {
            return Err(io::Error::other(format!("this file system takes {} for another partition", quoted(folder))));
        }
        fs::create_dir_all(&own)?;
        gather(working, files, layout, &own)?;
    }
    sync_folders(&new, folders.iter().map(|parts| Path::new(&parts.folder)));
    check_only_parts(&Disk, root, !layout.keys.is_empty())?;
    swap(&new, root)
}

pub fn partitions(working: &Path, root: &Path, layout: &Layout, folders: &[NewParts]) -> io::Result<()> {
    fs::create_dir_all(root)?;
    let journal = Journal::lock(root)?;
    let swapped = prepare(working, root, layout, folders).and_then(|swaps| swap_all(root, &swaps));
    journal.finish().and(swapped)
}

/// Pairs a folder in `working` with each under the root that it replaces. One that is not there removes the other.
fn prepare(working: &Path, root: &Path, layout: &Layout, folders: &[NewParts]) -> io::Result<Vec<(PathBuf, PathBuf)>> {
    let mut existing = Existing::new(&Disk, root, layout);
    let mut swaps = Vec::new();
    let spare = |number: usize| working.join(format!("folder-{number}"));
    for NewParts { folder, files } in folders {
        let found = existing.find(folder)?;
        found.old.iter().try_for_each(|old| existing.parts_in(old).map(drop))?;
        // Other spellings go first, so that no row is ever there twice.
        found.old.into_iter().skip(1).for_each(|twin| swaps.push((spare(swaps.len()), twin)));
        let new = spare(swaps.len());
        fs::create_dir(&new)?;
        take_access_from(&root.join(&found.home), &new)?;
        gather(working, files, layout, &new)?;
        sync_folder(&new);
        swaps.push((new, found.home));
    }
    Ok(swaps)
}

fn swap_all(root: &Path, swaps: &[(PathBuf, PathBuf)]) -> io::Result<()> {
    for (done, (new, home)) in swaps.iter().enumerate() {
        let path = root.join(home);
        if let Err(error) = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| swap(new, &path)) {
            swaps[..done].iter().rev().for_each(|(new, home)| drop(swap(new, &root.join(home))));
            return Err(error);
        }
    }
    sync_folders(root, swaps.iter().filter_map(|(_, home)| home.parent()));
    Ok(())
}
