//! Puts a folder in the place of another.

use std::{fs, io, path::Path};

/// Afterwards any old folder is at `new`, so doing it again undoes it.
pub fn swap(new: &Path, path: &Path) -> io::Result<()> {
    if !path.exists() {
        return fs::rename(new, path);
    }
    if !new.exists() {
        return fs::rename(path, new);
    }
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        if renameat_with(CWD, new, CWD, path, RenameFlags::EXCHANGE).is_ok() {
            return Ok(());
        }
    }
    // Where folders cannot be swapped, the path is absent for a moment.
    let old = new.with_added_extension("old");
    fs::rename(path, &old)?;
    fs::rename(new, path).inspect_err(|_| drop(fs::rename(&old, path)))?;
    fs::rename(old, new)
}
