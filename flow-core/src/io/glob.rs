//! The paths that match a pattern. The `glob` crate's own walk passes over names that are not UTF-8, or
//! panics on them, so it only matches each name here.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

use glob::{MatchOptions, Pattern};

use crate::error::{Error, Result};

pub fn has_wildcard(name: &std::ffi::OsStr) -> bool {
    name.as_encoded_bytes().iter().any(|byte| b"*?[".contains(byte))
}

/// A wildcard passes over hidden names and over markers, unless the pattern spells their start or extension.
pub fn matches(pattern: &Path, is_marker: &dyn Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let mut found = vec![PathBuf::new()];
    for component in pattern.components() {
        let text = component.as_os_str().to_string_lossy();
        if !matches!(component, Component::Normal(_)) || !has_wildcard(component.as_os_str()) {
            found.iter_mut().for_each(|path| path.push(component));
        } else if text == "**" {
            found = with_subfolders(found, is_marker)?;
        } else {
            let own =
                Pattern::new(&text).map_err(|error| Error::usage(format_args!("{}: {error}", pattern.display())))?;
            let mut matching = Vec::new();
            found.iter().try_for_each(|folder| entries(folder, &own).map(|paths| matching.extend(paths)))?;
            let extension = Path::new(&*text).extension();
            let is_spelt = |path: &Path| text.starts_with('_') || extension.is_some() && extension == path.extension();
            matching.retain(|path: &PathBuf| is_spelt(path) || !is_marker(path));
            found = matching;
        }
    }
    found.retain(|path| path.symlink_metadata().is_ok());
    Ok(found)
}

fn with_subfolders(mut folders: Vec<PathBuf>, is_marker: &dyn Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let any = Pattern::new("*").expect("it is valid");
    let mut done = 0;
    while let Some(folder) = folders.get(done) {
        let inner = entries(folder, &any)?;
        folders.extend(inner.into_iter().filter(|path| !is_marker(path) && path.is_dir()));
        done += 1;
    }
    Ok(folders)
}

/// None if the path is no folder.
fn entries(folder: &Path, pattern: &Pattern) -> Result<Vec<PathBuf>> {
    let listed = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    if !listed.is_dir() {
        return Ok(Vec::new());
    }
    let names = fs::read_dir(listed)
        .and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect::<Result<Vec<_>, _>>());
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let names = names.map_err(|error| Error::io("read", listed, error))?.into_iter();
    Ok(names
        .filter(|name| pattern.matches_with(&name.to_string_lossy(), options))
        .map(|name| folder.join(name))
        .collect())
}
