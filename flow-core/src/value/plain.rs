//! Stores a column in a plain vector: numbers and times, and also whole tuples and values of users' types.

use std::ops::Range;

use super::{TypedData, Value};
use crate::{
    batch::{Data, Pick, Slice, gather_or_default, prefer_huge_pages, prefetch_front, scattered},
    error::Result,
    serialize,
};

/// What a [`Plain`] holds. The default value is the filler.
pub trait Item: Clone + Default + Send + Sync + 'static {
    fn heap_bytes(_: &[Self]) -> usize {
        0
    }
    fn encode(items: &[Self], out: &mut Vec<u8>) -> Result<()>;
    fn decode(rows: usize, input: &mut &[u8], out: &mut Vec<Self>) -> Result<()>;
}

#[derive(Default)]
pub struct Plain<T> {
    pub(crate) owned: Vec<T>,
    /// Memory borrowed from Arrow, used in place of `owned`. Such a column is never grown.
    lent: Option<Box<dyn AsRef<[T]> + Send + Sync>>,
}

impl<T> From<Vec<T>> for Plain<T> {
    fn from(owned: Vec<T>) -> Self {
        Self { owned, lent: None }
    }
}

impl<T> Plain<T> {
    pub(super) fn with_room(capacity: usize) -> Self {
        let mut owned = Vec::with_capacity(capacity);
        prefer_huge_pages(&mut owned);
        owned.into()
    }

    #[cfg(feature = "_arrow")]
    pub(crate) fn lent(items: impl AsRef<[T]> + Send + Sync + 'static) -> Self {
        Self { owned: Vec::new(), lent: Some(Box::new(items)) }
    }

    #[inline]
    pub(crate) fn all(&self) -> &[T] {
        self.lent.as_deref().map_or(&self.owned, AsRef::as_ref)
    }
}

impl<T: Item> Plain<T> {
    #[inline]
    pub(crate) fn items(slice: Slice<'_>) -> &[T] {
        &slice.data.typed::<Self>().all()[slice.range()]
    }
}

impl<T: Item> Data for Plain<T> {
    fn rows(&self) -> usize {
        self.all().len()
    }

    fn blank(&self, capacity: usize) -> Box<dyn Data> {
        Box::new(Self::with_room(capacity))
    }

    fn bytes(&self, rows: Range<usize>) -> usize {
        rows.len() * size_of::<T>() + self.content_bytes(rows)
    }

    fn content_bytes(&self, rows: Range<usize>) -> usize {
        T::heap_bytes(&self.all()[rows])
    }

    fn prefetch(&self, rows: Range<usize>) {
        prefetch_front(&self.all()[rows]);
    }

    fn append(&mut self, from: Slice<'_>) {
        self.owned.extend_from_slice(Self::items(from));
    }

    fn gather(&mut self, from: Slice<'_>, rows: &[u32]) {
        gather_or_default(Self::items(from), rows, &mut self.owned);
    }

    fn interleave(&mut self, from: &[Slice<'_>], picks: &[Pick]) {
        let from: Vec<_> = from.iter().map(|slice| Self::items(*slice)).collect();
        let item = |pick: &Pick| from[pick.source as usize].get(pick.row as usize).cloned().unwrap_or_default();
        self.owned.extend(picks.iter().map(item));
    }

    fn scatter(&self, from: &[Slice<'_>], places: &[u32]) -> Option<Box<dyn Data>> {
        Some(Box::new(Self::from(scattered(from.iter().map(|slice| Self::items(*slice)), places))))
    }

    fn truncate(&mut self, rows: usize) {
        self.owned.truncate(rows);
    }

    fn encode(&self, rows: Range<usize>, out: &mut Vec<u8>) -> Result<()> {
        T::encode(&self.all()[rows], out)
    }

    fn decode(&mut self, rows: usize, input: &mut &[u8]) -> Result<()> {
        T::decode(rows, input, &mut self.owned)
    }
}

/// Wraps a value whose type has no filler, so that `None` can fill the null rows.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Whole<T>(pub(super) Option<T>);

impl<T> Default for Whole<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Value> Item for Whole<T> {
    fn heap_bytes(items: &[Self]) -> usize {
        serialize::heap_bytes(items)
    }

    fn encode(items: &[Self], out: &mut Vec<u8>) -> Result<()> {
        serialize::encode(items, out)
    }

    fn decode(_: usize, input: &mut &[u8], out: &mut Vec<Self>) -> Result<()> {
        out.append(&mut serialize::decode(input)?);
        Ok(())
    }
}

impl<T: Value> TypedData<T> for Plain<Whole<T>> {
    type Values<'a> = &'a [Whole<T>];

    const HAS_CONTENT: bool = std::mem::needs_drop::<T>();

    fn with_capacity(rows: usize) -> Self {
        Vec::with_capacity(rows).into()
    }
    #[inline]
    fn values(slice: Slice<'_>) -> Self::Values<'_> {
        Self::items(slice)
    }
    #[inline]
    fn get<'a>(values: Self::Values<'a>, row: usize) -> T::View<'a> {
        values[row].0.as_ref().expect("a null is never read as a value").as_view()
    }
    #[inline]
    fn push(&mut self, view: T::View<'_>) {
        self.owned.push(Whole(Some(T::from_view(view))));
    }
    fn push_filler(&mut self) {
        self.owned.push(Whole(None));
    }
}
