//! A file's bytes by range. Nothing moves an offset, so any number of threads can share one.

use std::{
    io::{self, BufReader},
    sync::Arc,
};

use bytes::Bytes;
use parquet::{
    errors::ParquetError,
    file::reader::{ChunkReader, Length},
};
use positioned_io::{RandomAccessFile, ReadAt};

use crate::{error::Result, io::paths::InputFile};

/// Enough for a page's header.
const HEADER_BYTES: usize = 256;

#[derive(Clone)]
pub struct Ranges {
    file: Arc<RandomAccessFile>,
    len: u64,
}

impl Ranges {
    /// The footer comes last, so what is piped is saved first.
    pub fn open(input: &InputFile) -> Result<Self> {
        let (file, len) = match input.size() {
            Some(len) => (input.open()?, len),
            None => {
                let mut reader = input.reader()?;
                let saved =
                    tempfile::tempfile().and_then(|mut file| io::copy(&mut reader, &mut file).map(|len| (file, len)));
                saved.map_err(|error| input.failed(error))?
            }
        };
        Ok(Self { file: Arc::new(RandomAccessFile::try_new(file).map_err(|error| input.failed(error))?), len })
    }
}

impl Length for Ranges {
    fn len(&self) -> u64 {
        self.len
    }
}

impl ReadAt for Ranges {
    fn read_at(&self, start: u64, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(start, buffer)
    }
}

impl ChunkReader for Ranges {
    type T = BufReader<positioned_io::Cursor<Self>>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::with_capacity(HEADER_BYTES, positioned_io::Cursor::new_pos(self.clone(), start)))
    }

    fn get_bytes(&self, start: u64, len: usize) -> Result<Bytes, ParquetError> {
        // A damaged length must fail here, before it is allocated.
        if start.saturating_add(len as u64) > self.len {
            return Err(ParquetError::EOF("a part of it lies past its end".to_owned()));
        }
        let mut bytes = vec![0; len];
        self.read_exact_at(start, &mut bytes)?;
        Ok(bytes.into())
    }
}
