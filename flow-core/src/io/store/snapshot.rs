//! A store's keys as a tree of folders. A folder is listed once, with all that is under it, and shows what any
//! journal says that it holds.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashSet},
    io,
    path::{Path, PathBuf},
};

use super::{address::Address, intent::Intent, interface::Object, url::Url};
use crate::io::{
    folder_names::Partition,
    journal::JOURNAL,
    tree::{Entry, Tree},
};

pub struct Snapshot {
    base: Address,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    /// By key. A folder that has not been listed yet has `None`, under its key and a `/`.
    objects: BTreeMap<String, Option<Object>>,
    listed: HashSet<String>,
    /// A folder that has been listed without its own folders.
    level: Option<String>,
    intents: Vec<(Address, Intent)>,
}

fn key_of(path: &Path) -> Option<&str> {
    Url::of(path).map(|url| url.key)
}

/// A key and those of the folders around it.
fn outwards(key: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(key), |key| {
        (!key.is_empty()).then(|| key.rsplit_once('/').map_or("", |(outer, _)| outer))
    })
}

impl Snapshot {
    pub fn new(base: &Path) -> io::Result<Self> {
        let snapshot = Self { base: Address::of(base)?, state: RefCell::default() };
        // The journal of a partition is at the root of its table.
        let key = &snapshot.base.key;
        let is_partition = |key: &str| Partition::of_name(key.rsplit('/').next().unwrap_or(key).as_ref()).is_some();
        for (_, outer) in outwards(key).zip(outwards(key).skip(1)).take_while(|(inner, _)| is_partition(inner)) {
            snapshot.read_journal(outer)?;
        }
        Ok(snapshot)
    }

    /// For a pattern that is not likely to go into the folders of the base.
    pub fn list_only_base(&self) -> io::Result<()> {
        let (objects, folders) = self.base.store.list_level(&self.base.key)?;
        self.add(objects)?;
        let state = &mut *self.state.borrow_mut();
        state.objects.extend(folders.into_iter().map(|key| (key + "/", None)));
        state.level = Some(self.base.key.clone());
        Ok(())
    }

    fn read_journal(&self, folder: &str) -> io::Result<()> {
        let folder = Address { key: folder.to_owned(), ..self.base.clone() };
        let intent = Intent::of(&folder)?;
        self.state.borrow_mut().intents.push((folder, intent));
        Ok(())
    }

    fn add(&self, mut objects: Vec<Object>) -> io::Result<()> {
        // Consoles and Hadoop mark a folder with an empty object.
        objects.retain(|object| object.size > 0 || Path::new(&object.key).extension().is_some());
        for object in objects.iter().filter(|object| object.key.rsplit('/').next() == Some(JOURNAL)) {
            self.read_journal(outwards(&object.key).nth(1).unwrap_or_default())?;
        }
        let state = &mut *self.state.borrow_mut();
        state.objects.extend(objects.into_iter().map(|object| (object.key.clone(), Some(object))));
        for (folder, Intent { hidden, copies }) in &state.intents {
            hidden.iter().for_each(|key| drop(state.objects.remove(&folder.inside(key))));
            for (key, from) in copies {
                state
                    .objects
                    .insert(folder.inside(key), Some(Object { key: folder.inside(&from.key), ..from.clone() }));
            }
        }
        Ok(())
    }

    fn is_listed(&self, folder: &str) -> bool {
        let state = self.state.borrow();
        state.level.as_deref() == Some(folder) || outwards(folder).any(|outer| state.listed.contains(outer))
    }

    /// Gives the start of the keys under it.
    fn list(&self, folder: &str) -> io::Result<String> {
        if !self.is_listed(folder) {
            self.add(self.base.store.list(folder)?)?;
            self.state.borrow_mut().listed.insert(folder.to_owned());
        }
        Ok(if folder.is_empty() { String::new() } else { format!("{folder}/") })
    }

    /// What to read for a path that has been found.
    pub fn object(&self, path: &Path) -> Option<Object> {
        self.state.borrow().objects.get(key_of(path)?)?.clone()
    }

    /// The objects at any depth under a folder.
    pub fn under(&self, folder: &Path) -> io::Result<Vec<Object>> {
        let start = self.list(key_of(folder).unwrap_or_default())?;
        let state = self.state.borrow();
        let own = state.objects.range(start.clone()..).take_while(|(key, _)| key.starts_with(&start));
        Ok(own.filter_map(|(_, object)| object.clone()).collect())
    }
}

impl Tree for Snapshot {
    fn entries(&self, folder: &Path) -> io::Result<Vec<Entry>> {
        let Some(key) = key_of(folder) else { return Ok(Vec::new()) };
        let start = self.list(key)?;
        let mut names = BTreeMap::<_, bool>::new();
        let state = self.state.borrow();
        for rest in state.objects.range(start.clone()..).map_while(|(key, _)| key.strip_prefix(&start)) {
            let name = rest.split('/').next().unwrap_or(rest);
            *names.entry(name).or_default() |= name != rest;
        }
        names.remove("");
        Ok(names
            .into_iter()
            .map(|(name, is_folder)| Entry { path: PathBuf::from(folder).join(name), is_folder })
            .collect())
    }

    fn find(&self, path: &Path) -> io::Result<Option<bool>> {
        let Some(key) = key_of(path) else { return Ok(None) };
        let is_known = outwards(key).nth(1).is_some_and(|outer| self.is_listed(outer));
        let start = if is_known { format!("{key}/") } else { self.list(key)? };
        let objects = &self.state.borrow().objects;
        let is_folder = objects.range(start.clone()..).next().is_some_and(|(own, _)| own.starts_with(&start));
        Ok((is_folder || objects.contains_key(key)).then_some(is_folder))
    }
}
