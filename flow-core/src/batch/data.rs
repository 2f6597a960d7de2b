//! Defines `Data`, the type-erased storage of one column's values.

use std::{any::Any, ops::Range};

use super::prefetch_front;
use crate::error::Result;

/// In a list of rows to gather, stands for a null.
pub const NO_ROW: u32 = u32::MAX;

/// A row of one among several sources.
#[derive(Clone, Copy, Default)]
pub struct Pick {
    pub source: u32,
    pub row: u32,
}

/// A growable list of values of one type. Where a row is null it holds a filler.
///
/// Every `from` has the same concrete type as `self`.
pub trait Data: Any + Send + Sync {
    fn rows(&self) -> usize;
    /// Empty storage of the same type, with room for `capacity` rows.
    fn blank(&self, capacity: usize) -> Box<dyn Data>;
    /// The memory that these rows take.
    fn bytes(&self, rows: Range<usize>) -> usize;
    /// The variable-length bytes of these rows: long text and list items. It depends on the values, not on the
    /// encoding.
    fn content_bytes(&self, _rows: Range<usize>) -> usize {
        0
    }

    /// An upper bound on `content_bytes`, which may be cheaper to compute.
    fn content_at_most(&self, rows: Range<usize>) -> usize {
        self.content_bytes(rows)
    }

    /// The largest `content_bytes` of any one of these rows.
    fn largest_content(&self, rows: Range<usize>) -> usize {
        if self.content_bytes(rows.clone()) == 0 {
            return 0;
        }
        rows.map(|row| self.content_bytes(row..row + 1)).max().unwrap_or(0)
    }

    /// Whether it points into buffers of which it may use only a little.
    fn is_borrowing(&self) -> bool {
        false
    }

    /// A hint that these rows are read next.
    fn prefetch(&self, _rows: Range<usize>) {}

    fn append(&mut self, from: Slice<'_>);
    /// Appends the listed rows, and a filler for each one out of range.
    fn gather(&mut self, from: Slice<'_>, rows: &[u32]);
    /// Like `gather`, from several sources.
    fn interleave(&mut self, from: &[Slice<'_>], picks: &[Pick]);
    /// Concatenates `from` with row `i` at `places[i]`. `None` means that the caller should concatenate and gather.
    fn scatter(&self, _from: &[Slice<'_>], _places: &[u32]) -> Option<Box<dyn Data>> {
        None
    }
    /// Gathers rows that point at the memory of `from` instead of copying it, if possible. The result must not grow.
    fn share(&self, _from: Slice<'_>, _rows: &[u32]) -> Option<Box<dyn Data>> {
        None
    }

    fn truncate(&mut self, rows: usize);
    fn encode(&self, rows: Range<usize>, out: &mut Vec<u8>) -> Result<()>;
    fn decode(&mut self, rows: usize, input: &mut &[u8]) -> Result<()>;
}

/// Concatenates the slices of `from` with item `i` at index `places[i]`. The places must all be different.
#[inline]
pub fn scattered<'a, T: Clone + Default + 'a>(from: impl Iterator<Item = &'a [T]>, mut places: &[u32]) -> Vec<T> {
    let mut all = vec![T::default(); places.len()];
    let mut from = from.peekable();
    while let Some(items) = from.next() {
        if let Some(next) = from.peek() {
            prefetch_front(next);
        }
        items.iter().zip(places).for_each(|(item, &place)| all[place as usize] = item.clone());
        places = &places[items.len()..];
    }
    all
}

/// Appends the listed items, and the default for each row that is out of range. Nulls fall at random, so they must
/// cost no branch.
#[inline]
pub fn gather_or_default<T: Clone + Default>(from: &[T], rows: &[u32], to: &mut Vec<T>) {
    let default = T::default();
    let Some(last) = from.len().checked_sub(1) else { return to.resize(to.len() + rows.len(), default) };
    if rows.iter().fold(true, |all, &row| all & (row <= last as u32)) {
        return to.extend(rows.iter().map(move |&row| from[last.min(row as usize)].clone()));
    }
    let item = |row: usize| std::hint::select_unpredictable(row <= last, &from[row.min(last)], &default).clone();
    to.extend(rows.iter().map(|&row| item(row as usize)));
}

impl dyn Data {
    #[inline]
    pub fn typed<D: Data>(&self) -> &D {
        (self as &dyn Any).downcast_ref().expect("a column keeps its type")
    }

    pub fn downcast<D: Data>(&self) -> Option<&D> {
        (self as &dyn Any).downcast_ref()
    }

    pub fn typed_mut<D: Data>(&mut self) -> &mut D {
        (self as &mut dyn Any).downcast_mut().expect("a column keeps its type")
    }
}

/// Borrowed rows of a column.
#[derive(Clone, Copy)]
pub struct Slice<'a> {
    pub data: &'a dyn Data,
    pub start: usize,
    pub len: usize,
    /// The validity mask of the `len` rows, with `false` for a null. It may be `None` if there are no nulls.
    pub valid: Option<&'a [bool]>,
}

impl Slice<'_> {
    #[inline]
    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.len
    }

    #[inline]
    pub fn is_valid(&self, row: usize) -> bool {
        self.valid.is_none_or(|valid| valid[row])
    }

    /// Appends whether each of `rows` is in range and not null.
    pub(super) fn extend_validity(&self, rows: &[u32], to: &mut Vec<bool>) {
        let len = self.len as u32;
        match self.valid {
            Some(valid) => gather_or_default(valid, rows, to),
            None => to.extend(rows.iter().map(|&row| row < len)),
        }
    }

    /// Whether `row` is in range and not null.
    pub(super) fn has(&self, row: u32) -> bool {
        (row as usize) < self.len && self.is_valid(row as usize)
    }
}
