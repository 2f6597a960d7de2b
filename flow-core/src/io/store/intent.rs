//! A store has no rename, so a folder there changes object by object. Meanwhile its journal says what the folder
//! holds, which makes the change one step for our own readers, and lets the next writer end it if this one is killed.
//!
//! The journal is also the writers' lock. Its holder rewrites it often, so one that stays the same has been left.

use std::{
    hash::{BuildHasher, RandomState},
    io,
    sync::{
        Mutex,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use super::{address::Address, interface::Object};
use crate::{error::lock, io::journal::JOURNAL};

const HEARTBEAT: Duration = Duration::from_secs(4);
const LEFT_AFTER: Duration = Duration::from_secs(20);

/// It can outlive a job, so later releases have to read it. Keys count from the folder.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Intent {
    /// Objects that are no part of the folder, and are to be deleted.
    pub hidden: Vec<String>,
    /// Each key that is to be a copy of another object.
    pub copies: Vec<(String, Object)>,
}

#[derive(Default, Serialize, Deserialize)]
struct Journal {
    holder: u64,
    beats: u64,
    intent: Intent,
}

fn read(folder: &Address) -> io::Result<Option<Journal>> {
    let Some(bytes) = folder.store.get_whole(&folder.inside(JOURNAL))? else { return Ok(None) };
    let damaged = |error| io::Error::other(format!("its `{JOURNAL}` is damaged: {error}"));
    serde_json::from_slice(&bytes).map(Some).map_err(damaged)
}

impl Intent {
    pub fn of(folder: &Address) -> io::Result<Self> {
        Ok(read(folder)?.unwrap_or_default().intent)
    }

    /// Makes the objects what it says. That can be done any number of times.
    pub fn carry_out(&self, folder: &Address) -> io::Result<()> {
        let pairs = self.copies.iter().map(|(key, from)| (folder.inside(&from.key), folder.inside(key)));
        folder.store.copy(pairs.collect())?;
        folder.store.delete(self.hidden.iter().map(|key| folder.inside(key)).collect())
    }
}

/// The right to change a folder.
pub struct Lease<'a> {
    folder: &'a Address,
    journal: Mutex<Journal>,
}

impl<'a> Lease<'a> {
    /// Waits for any other writer, and ends the change of one that was killed. If `change` fails, what it has declared is
    /// still carried out, now or by the next writer.
    pub fn hold(folder: &'a Address, change: impl FnOnce(&Self) -> io::Result<()>) -> io::Result<()> {
        let lease = Self::take(folder)?;
        let changed = thread::scope(|scope| -> io::Result<_> {
            let (_working, ended) = mpsc::channel::<()>();
            let lease = &lease;
            thread::Builder::new().spawn_scoped(scope, move || {
                while ended.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
                    let _ = lease.rewrite(|_| {});
                }
            })?;
            lease.settle()?;
            let changed = change(lease);
            Ok((changed, lease.settle()))
        })?;
        let (changed, settled) = changed;
        if settled.is_ok() {
            // One that stays only makes the next writer wait.
            let _ = folder.store.delete(vec![folder.inside(JOURNAL)]);
        }
        changed.and(settled)
    }

    fn take(folder: &'a Address) -> io::Result<Self> {
        let mut own = Journal { holder: RandomState::new().hash_one(0), ..Journal::default() };
        let key = folder.inside(JOURNAL);
        let mut seen = (None, Instant::now());
        loop {
            match read(folder)? {
                None => folder
                    .store
                    .put_if_absent(&key, serde_json::to_vec(&Journal { holder: own.holder, ..Journal::default() })?)?,
                Some(journal) if journal.holder == own.holder => return Ok(Self { folder, journal: journal.into() }),
                Some(other) if seen.0 != Some((other.holder, other.beats)) => {
                    seen = (Some((other.holder, other.beats)), Instant::now());
                }
                Some(other) if seen.1.elapsed() >= LEFT_AFTER => {
                    own.intent = other.intent;
                    folder.store.put(&key, serde_json::to_vec(&own)?)?;
                    // Of several that take it over at once, the last one keeps it.
                    thread::sleep(HEARTBEAT / 2);
                }
                Some(_) => thread::sleep(Duration::from_millis(250)),
            }
        }
    }

    fn rewrite(&self, change: impl FnOnce(&mut Intent)) -> io::Result<()> {
        let journal = &mut *lock(&self.journal);
        if read(self.folder)?.is_none_or(|now| now.holder != journal.holder) {
            return Err(io::Error::other("another job took the folder over, as this one had stalled; run it again"));
        }
        let mut next = Journal { beats: journal.beats + 1, intent: journal.intent.clone(), ..*journal };
        change(&mut next.intent);
        self.folder.store.put(&self.folder.inside(JOURNAL), serde_json::to_vec(&next)?).map(|()| *journal = next)
    }

    /// From now on, this is what the folder holds.
    pub fn declare(&self, intent: Intent) -> io::Result<()> {
        self.rewrite(|own| *own = intent)
    }

    fn settle(&self) -> io::Result<()> {
        let intent = lock(&self.journal).intent.clone();
        if intent.hidden.is_empty() && intent.copies.is_empty() {
            return Ok(());
        }
        self.rewrite(|_| {})?;
        intent.carry_out(self.folder)?;
        self.declare(Intent::default())?;
        self.folder.store.delete(intent.copies.iter().map(|(_, from)| self.folder.inside(&from.key)).collect())
    }
}
