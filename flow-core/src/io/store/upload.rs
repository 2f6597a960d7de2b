//! Writes an object. The old one stays until the commit, and an upload that is dropped before that is aborted.

use std::{
    collections::VecDeque,
    io::{self, Write},
    path::Path,
};

use super::{
    address::Address,
    interface::{Parts, Pending},
};
use crate::run::heeding;

/// The least that S3 takes. It takes 10,000 parts, so they double after each thousand.
const FIRST_PART_BYTES: usize = 5 << 20;
const PARTS_OF_A_SIZE: usize = 1000;

pub struct Upload {
    address: Address,
    no_replace: bool,
    /// A small object never gets any.
    parts: Option<Box<dyn Parts>>,
    sent: (usize, u64),
    under_way: VecDeque<Pending<()>>,
    most_under_way: usize,
    buffer: Vec<u8>,
}

impl Upload {
    pub fn new(path: &Path, no_replace: bool, threads: usize) -> io::Result<Self> {
        Ok(Self {
            address: Address::of(path)?,
            no_replace,
            parts: None,
            sent: (0, 0),
            under_way: VecDeque::new(),
            most_under_way: threads.clamp(1, 8),
            buffer: Vec::new(),
        })
    }

    fn part_bytes(&self) -> usize {
        FIRST_PART_BYTES << (self.sent.0 / PARTS_OF_A_SIZE).min(9)
    }

    fn wait_until(&mut self, under_way: usize) -> io::Result<()> {
        let oldest = self.under_way.len().saturating_sub(under_way);
        self.under_way.drain(..oldest).try_for_each(|wait| wait())
    }

    fn send_part(&mut self) -> io::Result<()> {
        self.wait_until(self.most_under_way - 1)?;
        let parts = match &mut self.parts {
            Some(parts) => parts,
            none => none.insert(self.address.store.begin_parts(&self.address.key)?),
        };
        self.sent = (self.sent.0 + 1, self.sent.1 + self.buffer.len() as u64);
        self.under_way.push_back(parts.push(std::mem::take(&mut self.buffer)));
        Ok(())
    }

    /// Does all that can be done unseen.
    pub fn finish(&mut self) -> io::Result<()> {
        if self.parts.is_some() {
            self.send_part()?;
        }
        self.wait_until(0)
    }

    pub fn commit(&mut self) -> io::Result<()> {
        let Address { store, key } = &self.address;
        let old = if self.no_replace || self.parts.is_some() { store.head(key)? } else { None };
        if self.no_replace && old.is_some() {
            return Err(io::Error::new(io::ErrorKind::AlreadyExists, "it exists already, and `no_replace` is set"));
        }
        let Some(parts) = &mut self.parts else { return store.put(key, std::mem::take(&mut self.buffer)) };
        // If the answer was lost, the retry finds no such upload.
        let is_in_place =
            || store.head(key).is_ok_and(|now| now != old && now.is_some_and(|now| now.size == self.sent.1));
        parts.complete().or_else(|error| if is_in_place() { Ok(()) } else { Err(error) })?;
        self.parts = None;
        Ok(())
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() == self.part_bytes() {
            self.send_part()?;
            self.buffer.reserve_exact(self.part_bytes());
        }
        let taken = bytes.len().min(self.part_bytes() - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.under_way.clear();
        self.parts.iter_mut().for_each(|parts| heeding(Vec::new(), || parts.abort()));
    }
}
