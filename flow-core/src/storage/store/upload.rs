//! Uploads an object, in parts if it is large. The old object stays until the commit, and an earlier drop aborts.

use std::{
    collections::VecDeque,
    io::{self, Write},
};

use super::{
    address::Address,
    interface::{Parts, Pending},
};
use crate::{
    error::Result,
    run::with_cancellation,
    storage::commit::{Change, Failure, exists_already},
};

/// The size of a part. Some stores need all parts but the last to be of one size.
const PART_BYTES: usize = 8 << 20;
const MOST_PARTS: usize = 10_000;
/// A placeholder that reserves the key of a large `no_replace` object, since a multipart upload cannot be conditional.
const CLAIM: &[u8] = b"\0A job has claimed this object, and is about to put its content in place.\n";

pub struct Upload {
    address: Address,
    no_replace: bool,
    /// The multipart upload. A small object is sent in one put instead.
    parts: Option<Box<dyn Parts>>,
    /// The number of parts and of bytes sent so far.
    sent: (usize, u64),
    under_way: VecDeque<Pending<()>>,
    most_under_way: usize,
    buffer: Vec<u8>,
}

impl Upload {
    pub fn new(address: Address, no_replace: bool, threads: usize) -> Self {
        Self {
            address,
            no_replace,
            parts: None,
            sent: (0, 0),
            under_way: VecDeque::new(),
            most_under_way: threads.clamp(1, 8),
            buffer: Vec::new(),
        }
    }

    fn wait_until(&mut self, under_way: usize) -> io::Result<()> {
        let oldest = self.under_way.len().saturating_sub(under_way);
        self.under_way.drain(..oldest).try_for_each(|wait| wait())
    }

    fn send_part(&mut self) -> io::Result<()> {
        if self.sent.0 == MOST_PARTS {
            return Err(io::Error::other(
                "one object holds at most 78 GiB; end the path with `/` to write a folder of parts",
            ));
        }
        self.wait_until(self.most_under_way - 1)?;
        let parts = match &mut self.parts {
            Some(parts) => parts,
            none => none.insert(self.address.store.begin_parts(&self.address.key)?),
        };
        self.sent = (self.sent.0 + 1, self.sent.1 + self.buffer.len() as u64);
        self.under_way.push_back(parts.push(std::mem::take(&mut self.buffer)));
        Ok(())
    }

    /// Sends all that can be sent before the commit.
    pub fn finish(&mut self) -> io::Result<()> {
        if self.parts.is_some() {
            self.send_part()?;
        }
        self.wait_until(0)
    }

    /// Aborts the upload, and deletes its placeholder.
    fn give_up(&mut self, failure: Failure) -> Failure {
        let Address { store, key } = &self.address;
        self.parts.take().iter_mut().for_each(|parts| parts.abort());
        if self.no_replace
            && store.head(key).is_ok_and(|object| object.is_some_and(|object| object.size == CLAIM.len() as u64))
        {
            let _ = store.delete(vec![key.clone()]);
        }
        failure
    }
}

impl Change for Upload {
    fn prepare(&mut self) -> Result<()> {
        let Address { store, key } = &self.address;
        if self.no_replace && store.head(key)?.is_some() { Err(exists_already().into()) } else { Ok(()) }
    }

    fn commit(&mut self) -> Result<(), Failure> {
        let Address { store, key } = &self.address;
        // Only a refusal proves that the request had no effect.
        let failed = |error: io::Error| match error.kind() {
            io::ErrorKind::PermissionDenied | io::ErrorKind::NotFound => Failure::NotDone(error.into()),
            _ => Failure::InDoubt(error.into()),
        };
        let content = if self.parts.is_some() { CLAIM.to_vec() } else { std::mem::take(&mut self.buffer) };
        let put = match (self.no_replace, &self.parts) {
            (true, _) => store.put_if(key, None, content),
            (false, None) => store.put(key, content).map(|()| true),
            (false, Some(_)) => Ok(true),
        };
        if !put.map_err(failed)? {
            return Err(exists_already().into());
        }
        let Some(parts) = &mut self.parts else { return Ok(()) };
        let old = match store.head(key) {
            Ok(old) => old,
            Err(error) => return Err(self.give_up(error.into())),
        };
        // If the response was lost, the retry finds no such upload, so check the object itself.
        let is_in_place =
            || store.head(key).is_ok_and(|now| now != old && now.is_some_and(|now| now.size == self.sent.1));
        match parts.complete() {
            Err(error) if !is_in_place() => Err(self.give_up(Failure::InDoubt(error.into()))),
            _ => {
                self.parts = None;
                Ok(())
            }
        }
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() == PART_BYTES {
            self.send_part()?;
            self.buffer.reserve_exact(PART_BYTES);
        }
        let taken = bytes.len().min(PART_BYTES - self.buffer.len());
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
        self.parts.iter_mut().for_each(|parts| with_cancellation(Vec::new(), || parts.abort()));
    }
}
