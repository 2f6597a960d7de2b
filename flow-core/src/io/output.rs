//! Where written bytes go: through any compression, to a staged file or to something that cannot be replaced.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use super::{
    compress::Compressor,
    paths::{Compression, is_standard},
    staging::{Staged, descriptor_of},
};
use crate::error::{Error, Result};

pub struct Output {
    name: String,
    compressor: Compressor<Target>,
    staged: Option<Staged>,
}

enum Target {
    File(File),
    Standard,
    StandardError,
}

impl Write for Target {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::File(file) => file.write(bytes),
            Self::Standard => io::stdout().write(bytes),
            Self::StandardError => io::stderr().write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        if matches!(self, Self::Standard) { io::stdout().flush() } else { Ok(()) }
    }
}

impl Output {
    /// Compression uses up to `threads` more threads.
    pub fn create(path: &Path, compression: Compression, no_replace: bool, threads: usize) -> Result<Self> {
        let name = if is_standard(path) { "standard output".to_owned() } else { path.display().to_string() };
        let open = || {
            let (target, staged) = Self::open(path, no_replace)?;
            Ok(Self { name: name.clone(), compressor: Compressor::new(target, compression, threads)?, staged })
        };
        open().map_err(|error: io::Error| Error::from(error).within(format_args!("cannot write {name}")))
    }

    fn open(path: &Path, no_replace: bool) -> io::Result<(Target, Option<Staged>)> {
        let is_special = fs::metadata(path).is_ok_and(|old| !old.is_file());
        Ok(match descriptor_of(path) {
            _ if is_standard(path) => (Target::Standard, None),
            // Writing through the descriptor itself moves its offset, for whoever writes next.
            Some(1) => (Target::Standard, None),
            Some(2) => (Target::StandardError, None),
            Some(_) => (Target::File(File::options().append(true).open(path)?), None),
            None if is_special => (Target::File(File::options().write(true).open(path)?), None),
            None => Staged::file(path, no_replace).map(|(file, staged)| (Target::File(file), Some(staged)))?,
        })
    }

    #[cfg(any(feature = "parquet", feature = "ipc"))]
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn put(&mut self, bytes: &[u8]) -> Result<()> {
        self.write_all(bytes).map_err(|error| Error::from(error).within(format_args!("cannot write {}", self.name)))
    }

    pub fn finish(self) -> Result<Option<Staged>> {
        let Self { name, compressor, staged } = self;
        let finish = || {
            let mut target = compressor.finish()?;
            match &target {
                Target::File(file) if staged.is_some() => file.sync_all(),
                _ => target.flush(),
            }
        };
        finish().map_err(|error| Error::from(error).within(format_args!("cannot write {name}")))?;
        Ok(staged)
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.compressor.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
