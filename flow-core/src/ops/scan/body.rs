//! Defines the interface to the generated body of a `scan` or a `fold`, which takes its rows in spans of one key.

use std::{
    cell::{Cell, OnceCell, RefCell},
    ops::Range,
};

use super::seeds::{SPAN_BIT, Seeds};
use crate::{
    batch::{Batch, Column, ColumnId, GROUP, Push, SEED, rows_where},
    error::{Error, Result},
    ops::{
        keyed::Keyed,
        rows::{Emit, Picked, assemble},
    },
    run::Task,
    value::{Reader, values},
};

/// Calls the generated body with each batch in turn. The states of a key that goes on into the
/// next batch stay on the generated code's own stack, so they can be of any type.
pub type FeedRows<'a> = &'a mut dyn FnMut(&mut dyn FnMut(&SortedRows<'_>, Emit<'_>) -> Result<()>) -> Result<()>;
pub type ScanKernel<'a> = &'a (dyn Fn(FeedRows<'_>) -> Result<()> + Sync);

pub struct Scan<'a> {
    pub is_fold: bool,
    pub has_finally: bool,
    pub keyed: Keyed,
    pub kernel: ScanKernel<'a>,
    /// Whether the body surely ends soon on any states, even those that rows in the wrong order would give.
    pub is_bounded: bool,
    /// For a `fold`: each key column, and the output column that shows it as first seen.
    pub shown_keys: &'a [(ColumnId, ColumnId)],
    /// The name of a state whose type a cache cannot keep, if any.
    pub unkept: &'a (dyn Fn() -> Option<&'static str> + Sync),
}

impl Scan<'_> {
    /// Pushes the rows that the body has emitted for a batch, with that batch's columns `keep` and their keys.
    pub(super) fn emit(
        &self,
        task: &Task<'_>,
        (rows, keep): (&SortedRows<'_>, &[ColumnId]),
        picked: Picked<'_>,
        made: Vec<(ColumnId, Column)>,
        push: Push<'_>,
    ) -> Result<()> {
        assemble(rows.batch, keep, picked, made, &mut |mut output| {
            task.check()?;
            if let Some(seeds) = output.find(SEED).map(Column::as_slice) {
                let unseeded = rows_where(output.rows(), |row| !seeds.is_valid(row));
                output = output.without(SEED).select(&unseeded);
            }
            let keys = rows.keys().renumber(self.shown_keys);
            let keys = keys.gather(values::<u32>(output.column(GROUP)));
            if output.rows() == 0 { Ok(()) } else { push(output.beside(keys)) }
        })
    }
}

/// A batch in which each key's rows are in order.
pub struct SortedRows<'a> {
    pub batch: &'a Batch,
    groups: &'a [u32],
    /// The rows of a span have one label, which is their key's number apart from [`SPAN_BIT`].
    labels: &'a [u32],
    /// A row for each key, as it was first seen.
    keys: &'a OnceCell<Batch>,
    /// Keys are numbered as first seen, and this many have had rows before the batch.
    opened: usize,
    visit: Visit,
    /// The first row of the latest span, at which a failure is reported.
    pub(super) current: Cell<usize>,
    seeds: Option<Reader<'a, Option<Vec<u8>>>>,
    /// Present only if seeds are being saved.
    saved: Option<RefCell<Seeds<'a>>>,
}

#[derive(Clone, Copy)]
pub(super) enum Visit {
    /// The rows are sorted by key. `next` is the key of the row after the batch.
    Sorted { next: Option<u32> },
    /// The rows of `keys` keys are mixed, and no key ends. Their states may take `room` bytes.
    Interleaved { keys: usize, room: usize },
    /// Visits the keys of an interleaved visit, to save their states or to end them. Each row only stands for its key.
    Keys { closes: bool },
}

/// The states of the keys that have begun and not ended. They can be of any type, as the generated code owns them.
pub struct OpenKeys<S>(Vec<Option<S>>);

impl<S> OpenKeys<S> {
    pub fn none() -> Self {
        Self(vec![None])
    }

    /// Fails if the states of all the keys cannot be held at once, or their size cannot be known.
    pub fn make_room(&mut self, rows: &SortedRows<'_>) -> Result<()> {
        let Visit::Interleaved { keys, room } = rows.visit else { return Ok(()) };
        if std::mem::needs_drop::<S>() && keys > 1 || keys * size_of::<Option<S>>() > room {
            return Err(Error::data("the states do not fit in memory"));
        }
        self.0.resize_with(keys, || None);
        Ok(())
    }

    #[inline(always)]
    pub fn take(&mut self, span: &Span) -> S {
        self.0[span.slot].take().expect("a key goes on from an earlier span")
    }

    #[inline(always)]
    pub fn put(&mut self, span: &Span, states: S) {
        self.0[span.slot] = Some(states);
    }

    /// The states by key, for the rows of [`SortedRows::mixed_keys`]. A key that has not begun has none.
    #[inline(always)]
    pub fn by_key(&mut self) -> &mut [Option<S>] {
        &mut self.0
    }
}

/// Consecutive rows of one key in a batch.
pub struct Span {
    pub rows: Range<usize>,
    pub opens: bool,
    pub closes: bool,
    /// The key's row in [`SortedRows::keys`].
    pub key: usize,
    /// Where [`OpenKeys`] keeps the key's states.
    slot: usize,
    last: usize,
}

impl<'a> SortedRows<'a> {
    pub(super) fn new(
        batch: &'a Batch,
        groups: &'a [u32],
        keys: &'a OnceCell<Batch>,
        opened: usize,
        visit: Visit,
    ) -> Self {
        let seeds = batch.find(SEED).map(|seeds| Reader::new(seeds.as_slice()));
        Self { batch, groups, labels: groups, keys, opened, visit, current: Cell::new(0), seeds, saved: None }
    }

    /// Saves seeds, and cuts the spans by these labels.
    pub(super) fn saving(self, seeds: Seeds<'a>, labels: &'a [u32]) -> Self {
        Self { saved: Some(seeds.into()), labels, ..self }
    }

    /// The keys, which a `finally` block reads. They are known by the time that one of them ends.
    #[inline]
    pub fn keys(&self) -> &'a Batch {
        self.keys.get().expect("set before any key ends")
    }

    /// The cached states, if this span starts with a seed. Its first row is then not an input row.
    #[inline]
    pub fn seed(&self, span: &Span) -> Option<&[u8]> {
        self.seeds.as_ref()?.get(span.rows.start)
    }

    #[inline(always)]
    pub fn is_saving(&self) -> bool {
        self.saved.is_some()
    }

    /// Saves a key's states after a span, if a checkpoint wants them.
    #[inline(always)]
    pub fn keep(&self, span: &Span, mut states: impl FnMut(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        self.saved.as_ref().map_or(Ok(()), |saved| saved.borrow_mut().save(span.last, &mut states))
    }

    pub(super) fn has_late_rows(&self) -> bool {
        let Some(seeds) = &self.seeds else { return false };
        let key_before = |row: usize| {
            row.checked_sub(1).map_or(self.opened.checked_sub(1).map(|key| key as u32), |row| Some(self.groups[row]))
        };
        (0..self.groups.len()).any(|row| seeds.get(row).is_some() && key_before(row) == Some(self.groups[row]))
    }

    pub(super) fn hand_over_seeds(self) {
        let keys = self.keys();
        self.saved.into_iter().for_each(|saved| saved.into_inner().hand_over(self.batch, keys));
    }

    /// Each row's key, if the key changes so often that it is faster to take the rows one at a time than in spans. No
    /// key ends in such a batch, and no states are loaded or saved.
    pub fn mixed_keys(&self) -> Option<&'a [u32]> {
        let is_plain = matches!(self.visit, Visit::Interleaved { .. }) && self.seeds.is_none() && !self.is_saving();
        let changes = || self.groups.iter().zip(self.groups.iter().skip(1)).filter(|(a, b)| a != b).count();
        (is_plain && changes() * 4 > self.groups.len()).then_some(self.groups)
    }

    #[inline]
    pub fn spans(&self) -> impl Iterator<Item = Span> {
        let (mut end, mut opened) = (0, self.opened);
        self.labels.chunk_by(u32::eq).map(move |span| {
            let (start, group) = (end, span[0] & !SPAN_BIT);
            self.current.set(start);
            end += span.len();
            let (key, last) = (group as usize, end - 1);
            let opens = key >= opened;
            opened += usize::from(opens);
            match self.visit {
                Visit::Sorted { next } => {
                    let closes = self.groups.get(end).copied().or(next) != Some(group);
                    Span { rows: start..end, opens, closes, key, slot: 0, last }
                }
                Visit::Interleaved { .. } => Span { rows: start..end, opens, closes: false, key, slot: key, last },
                Visit::Keys { closes } => Span { rows: start..start, opens, closes, key, slot: key, last },
            }
        })
    }
}
