//! A hidden file that is the lock on a folder while a write changes it, and lists the parts that an append adds.
//!
//! It is removed when the change is whole. So one that is found lists the parts of an append that has not
//! finished: readers pass over them, and the next writer removes them.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::{Component, Path, PathBuf},
    time::UNIX_EPOCH,
};

use percent_encoding::{CONTROLS, percent_decode, percent_encode};

pub const JOURNAL: &str = ".flow-journal";

pub struct Journal {
    folder: PathBuf,
    file: File,
}

/// The parts that an unfinished append has added to a folder, or is about to.
pub fn unfinished_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    match fs::read(folder.join(JOURNAL)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        content => Ok(listed(&content?).filter(|part| part.is_in(folder)).map(|part| folder.join(part.path)).collect()),
    }
}

/// One line of a journal.
struct Listed {
    /// Tells it from a part of the same name that another write has made.
    stamp: String,
    path: PathBuf,
}

fn stamp_of(file: &Path) -> io::Result<String> {
    let own = file.symlink_metadata()?;
    Ok(format!("{}@{}", own.len(), own.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos()))
}

impl Listed {
    fn is_in(&self, folder: &Path) -> bool {
        stamp_of(&folder.join(&self.path)).is_ok_and(|stamp| stamp == self.stamp)
    }
}

/// A line with no end was cut short, and nothing was moved after that. No path may leave the folder.
fn listed(content: &[u8]) -> impl Iterator<Item = Listed> {
    let of_line = |line: &[u8]| {
        let text = percent_decode(line.strip_suffix(b"\n")?).decode_utf8_lossy();
        text.split_once(' ').map(|(stamp, path)| Listed { stamp: stamp.to_owned(), path: path.into() })
    };
    let parts = content.split_inclusive(|&byte| byte == b'\n').filter_map(of_line);
    parts.filter(|part| part.path.components().all(|component| matches!(component, Component::Normal(_))))
}

/// Makes renames durable. Not every system can, and the content is whole either way.
pub fn sync_folder(folder: &Path) {
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
}

impl Journal {
    /// Waits for any other writer, and undoes the append of one that was killed.
    pub fn lock(folder: &Path) -> io::Result<Self> {
        let path = folder.join(JOURNAL);
        loop {
            let file = File::options().read(true).append(true).create(true).open(&path)?;
            file.lock()?;
            // The last holder may have removed it meanwhile.
            if is_at(&file, &path)? {
                let mut journal = Self { folder: folder.to_owned(), file };
                return journal.undo().map(|()| journal);
            }
        }
    }

    /// Comes before the first of these files is moved to its path, which is relative to the folder.
    pub fn announce(&mut self, moves: &[(PathBuf, PathBuf)]) -> io::Result<()> {
        const ESCAPED: &percent_encoding::AsciiSet = &CONTROLS.add(b'%');
        let line = |(file, part): &(PathBuf, PathBuf)| {
            Ok(format!("{} {}\n", stamp_of(file)?, percent_encode(part.as_os_str().as_encoded_bytes(), ESCAPED)))
        };
        self.file.write_all(moves.iter().map(line).collect::<io::Result<String>>()?.as_bytes())?;
        self.file.sync_all()?;
        sync_folder(&self.folder);
        Ok(())
    }

    /// Removes the announced parts, and the folders that only they were in.
    fn undo(&mut self) -> io::Result<()> {
        let mut content = Vec::new();
        io::Seek::rewind(&mut self.file)?;
        self.file.read_to_end(&mut content)?;
        for part in listed(&content) {
            let path = self.folder.join(&part.path);
            if part.is_in(&self.folder) {
                fs::remove_file(&path)?;
                path.parent().into_iter().for_each(sync_folder);
            }
            let folders = part.path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
            folders.for_each(|folder| drop(fs::remove_dir(self.folder.join(folder))));
        }
        self.file.set_len(0)
    }

    /// Takes the change back. If that fails, the journal stays for the next writer.
    pub fn abandon(mut self) {
        let _ = self.undo().and_then(|()| self.finish());
    }

    pub fn finish(self) -> io::Result<()> {
        fs::remove_file(self.folder.join(JOURNAL))?;
        sync_folder(&self.folder);
        Ok(())
    }
}

#[cfg(unix)]
fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    use std::os::unix::fs::MetadataExt;
    let own = file.metadata()?;
    Ok(path.metadata().is_ok_and(|there| (there.dev(), there.ino()) == (own.dev(), own.ino())))
}

#[cfg(not(unix))]
fn is_at(_: &File, path: &Path) -> io::Result<bool> {
    path.try_exists()
}
