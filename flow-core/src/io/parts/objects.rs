//! Puts parts in place in a store. They wait in a working folder inside the destination, and the store copies them.

use std::{
    collections::{HashMap, HashSet},
    io,
    path::{Path, PathBuf},
};

use super::{
    append::{names_after, places},
    existing::{Existing, Layout, NewParts, data_in},
    replace::check_only_parts,
};
use crate::{
    io::{
        format::Placing,
        journal::JOURNAL,
        staging::exists_already,
        store::{Address, Intent, Lease, Object, Snapshot},
        temporary::{is_temporary, temporary_name},
    },
    run::heeding,
};

/// The working folder of a killed job is removed once it is this many seconds old.
const LEFT_FOR: i64 = 7 * 24 * 3600;

/// It is removed on drop, unless a journal may refer to it.
pub struct Working {
    root: PathBuf,
    folder: Address,
    name: String,
    is_declared: bool,
}

pub struct Change {
    pub layout: Layout,
    pub folders: Vec<NewParts>,
    pub placing: Placing,
    pub no_replace: bool,
    pub has_rows: bool,
}

impl Working {
    pub fn new(root: &Path) -> io::Result<Self> {
        Ok(Self { root: root.to_owned(), folder: Address::of(root)?, name: temporary_name(), is_declared: false })
    }

    pub fn path(&self) -> PathBuf {
        self.root.join(&self.name)
    }

    pub fn commit(&mut self, change: &Change) -> io::Result<()> {
        let folder = self.folder.clone();
        Lease::hold(&folder, |lease| {
            let snapshot = Snapshot::new(&self.root)?;
            let has_data = !data_in(&snapshot, &self.root)?.is_empty();
            if change.no_replace && has_data {
                return Err(exists_already());
            }
            // With no rows, the one part is there only so that a new folder can be read.
            if change.placing != Placing::Replace && !change.has_rows && has_data {
                return Ok(());
            }
            let Intent { hidden, copies } = self.intent(&snapshot, change)?;
            if change.placing != Placing::Append {
                self.is_declared = true;
                return lease.declare(Intent { hidden, copies });
            }
            // An append that is cut short must be undone, as it will be run again.
            lease
                .declare(Intent { hidden: copies.iter().map(|(key, _)| key.clone()).collect(), copies: Vec::new() })?;
            Intent { hidden, copies }.carry_out(&folder)?;
            lease.declare(Intent::default())
        })
        .inspect(|()| self.is_declared = false)
    }

    fn intent(&self, snapshot: &Snapshot, Change { layout, folders, placing, .. }: &Change) -> io::Result<Intent> {
        let start = self.folder.inside("").len();
        let under = |folder: &Path| -> io::Result<Vec<Object>> {
            let all = snapshot.under(&self.root.join(folder))?.into_iter();
            Ok(all.map(|object| Object { key: object.key[start..].to_owned(), ..object }).collect())
        };
        let all = under(Path::new(""))?;
        let is_working = |object: &Object| object.key.split('/').next().is_some_and(is_temporary);
        let now = all.iter().map(|object| object.modified).max().unwrap_or(0);
        let mut old: Vec<_> =
            all.iter().filter(|own| is_working(own) && now - own.modified > LEFT_FOR).cloned().collect();

        let numbered = |home: &Path, files: &[String]| -> Vec<_> {
            let names = names_after(None, files.len(), layout.format.part_extension);
            files.iter().cloned().zip(names.map(|name| home.join(name))).collect()
        };
        let mut new = Vec::new();
        match placing {
            Placing::Append => new = places(snapshot, &self.root, layout, folders)?,
            Placing::Replace => {
                check_only_parts(snapshot, &self.root, !layout.keys.is_empty())?;
                old.extend(all.iter().filter(|object| !is_working(object) && object.key != JOURNAL).cloned());
                new.extend(folders.iter().flat_map(|parts| numbered(parts.folder.as_ref(), &parts.files)));
            }
            Placing::ReplacePartitions => {
                let mut existing = Existing::new(snapshot, &self.root, layout);
                for NewParts { folder, files } in folders {
                    let found = existing.find(folder)?;
                    for home in &found.old {
                        old.extend(existing.parts_in(home).and_then(|_| under(home))?);
                    }
                    new.extend(numbered(&found.home, files));
                }
            }
        }

        let objects: HashMap<_, _> = all.iter().map(|object| (&*object.key, object)).collect();
        let copy = |(file, part): (String, PathBuf)| {
            let from = objects.get(&*format!("{}/{file}", self.name));
            let from = from.ok_or_else(|| io::Error::other("a part that was written is gone; run the job again"))?;
            Ok((part.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"), (*from).clone()))
        };
        let copies = new.into_iter().map(copy).collect::<io::Result<Vec<_>>>()?;
        let kept: HashSet<_> = copies.iter().flat_map(|(key, from)| [key, &from.key]).collect();
        let hidden = old.into_iter().map(|object| object.key).filter(|key| !kept.contains(key)).collect();
        Ok(Intent { hidden, copies })
    }
}

impl Drop for Working {
    fn drop(&mut self) {
        let Address { store, .. } = &self.folder;
        let remove =
            || store.delete(store.list(&self.folder.inside(&self.name))?.into_iter().map(|own| own.key).collect());
        if !self.is_declared {
            let _ = heeding(Vec::new(), remove);
        }
    }
}
