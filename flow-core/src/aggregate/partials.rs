//! A column of partial states, so that they travel and spill as rows do.

use std::{ops::Range, sync::Mutex};

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    batch::{Data, Pick, Slice},
    codec,
    error::{Result, lock},
};

pub trait State: Send + Serialize + DeserializeOwned + 'static {}

impl<S: Send + Serialize + DeserializeOwned + 'static> State for S {}

/// Each partial is used once, so reading one moves it out. The mutex makes up for states not
/// being `Sync`.
pub struct Partials<S>(Mutex<Vec<Option<S>>>);

impl<S: State> Partials<S> {
    pub fn boxed(states: Vec<Option<S>>) -> Box<dyn Data> {
        Box::new(Self(Mutex::new(states)))
    }

    pub fn with<T>(slice: Slice<'_>, work: impl FnOnce(&mut [Option<S>]) -> T) -> T {
        work(&mut lock(&slice.data.typed::<Self>().0)[slice.range()])
    }
}

impl<S: State> Data for Partials<S> {
    fn rows(&self) -> usize {
        lock(&self.0).len()
    }

    fn blank(&self, capacity: usize) -> Box<dyn Data> {
        Self::boxed(Vec::with_capacity(capacity))
    }

    fn bytes(&self, rows: Range<usize>) -> usize {
        let states = &lock(&self.0)[rows];
        size_of_val(states) + codec::heap_bytes(states)
    }

    fn append(&mut self, from: Slice<'_>) {
        Self::with(from, |states| lock(&self.0).extend(states.iter_mut().map(Option::take)));
    }

    fn gather(&mut self, from: Slice<'_>, rows: &[u32]) {
        Self::with(from, |states| lock(&self.0).extend(rows.iter().map(|&row| states[row as usize].take())));
    }

    fn interleave(&mut self, _: &[Slice<'_>], _: &[Pick]) {
        unreachable!("partials are finished before they are sorted or joined")
    }

    fn truncate(&mut self, rows: usize) {
        lock(&self.0).truncate(rows);
    }

    fn encode(&self, rows: Range<usize>, out: &mut Vec<u8>) -> Result<()> {
        codec::encode(&lock(&self.0)[rows], out)
    }

    fn decode(&mut self, _: usize, input: &mut &[u8]) -> Result<()> {
        lock(&self.0).append(&mut codec::decode(input)?);
        Ok(())
    }
}
