//! Defines batches, the unit of vectorized execution: a few thousand rows, held as type-erased columns.

mod buckets;
mod column;
mod data;
mod pages;
mod weight;
mod wire;

use std::ops::Range;

pub use buckets::{Tally, place_by_bucket};
pub use column::{Builder, Column};
pub use data::{Data, NO_ROW, Pick, Slice, gather_or_default, scattered};
pub use pages::{
    PREFETCH_DISTANCE, prefer_huge_pages, prefetch, prefetch_front, read_ahead, reserve_for_growth, start_prefetching,
};
pub use weight::cut_picks;
pub use wire::Registry;

use crate::error::Result;

/// Identifies a column. The macro numbers a pipeline's columns from zero, and the runtime's own take the top numbers.
pub type ColumnId = u32;

/// The ids from here on are those of the `u64` row numbers that the optimizer adds.
pub const FIRST_PLANNED: ColumnId = 3 << 30;
/// The `u64` number of a row among all those of its source, which a Parquet source gives on request.
pub const SOURCE_ROW: ColumnId = ColumnId::MAX - 7;
/// That number has its file's number above this many bits.
pub const FILE_ROW_BITS: u32 = 40;
/// A `u64` that puts rows back in order after an exchange.
pub const POSITION: ColumnId = ColumnId::MAX;
/// A `u32` that numbers the keys of one partition.
pub const GROUP: ColumnId = ColumnId::MAX - 1;
/// In a sample of sorted runs, the `u64` columns that say which run a row is from, and where in that run.
pub const SORTED_RUN: ColumnId = ColumnId::MAX - 2;
pub const PLACE: ColumnId = ColumnId::MAX - 3;
/// In a sample, the `f64` fraction of one merge task that a sampled row stands for.
pub const SHARE: ColumnId = ColumnId::MAX - 4;

/// The `Vec<u8>` that holds the states of a `scan` or a `fold`, in a row that stands for all of a key's rows so far.
pub const SEED: ColumnId = ColumnId::MAX - 5;
/// A `bool` that is false in the copies of a row that only `count_unique` is to see.
pub const COUNTED: ColumnId = ColumnId::MAX - 6;
/// The `u64` number of a row among those that reach an `expect`, and that of the first row with its key.
pub const CHECKED_ROW: ColumnId = ColumnId::MAX - 8;
pub const FIRST_OF_KEY: ColumnId = ColumnId::MAX - 9;
/// The `u64` number of the source task that a row comes from, which the cache adds.
pub const ORIGIN: ColumnId = ColumnId::MAX - 10;

/// Rows per batch, few enough for a batch to stay in cache from one stage to the next.
pub const BATCH_ROWS: usize = 4096;

/// About the most bytes in a batch of more than one row.
pub const BATCH_BYTES: usize = 1 << 20;

/// Takes batches in order. An error, or a stop, ends the task that feeds it.
pub type Push<'a> = &'a mut dyn FnMut(Batch) -> Result<()>;

#[derive(Clone, Default)]
pub struct Batch {
    rows: usize,
    /// Sorted by id.
    columns: Vec<(ColumnId, Column)>,
}

impl Batch {
    pub fn new(rows: usize, columns: impl IntoIterator<Item = (ColumnId, Column)>) -> Self {
        Self::from_vec(rows, columns.into_iter().collect())
    }

    /// This is not generic, so that the sort is compiled once and not for each caller.
    fn from_vec(rows: usize, mut columns: Vec<(ColumnId, Column)>) -> Self {
        columns.sort_by_key(|(id, _)| *id);
        columns.dedup_by_key(|(id, _)| *id);
        assert!(columns.iter().all(|(_, column)| column.rows() == rows));
        Self { rows, columns }
    }

    #[inline]
    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn columns(&self) -> &[(ColumnId, Column)] {
        &self.columns
    }

    pub fn find(&self, id: ColumnId) -> Option<&Column> {
        let at = self.columns.binary_search_by_key(&id, |(id, _)| *id).ok()?;
        Some(&self.columns[at].1)
    }

    pub fn column(&self, id: ColumnId) -> &Column {
        self.find(id).expect("a used column is never pruned")
    }

    /// Adds a column, or replaces the one with its id.
    pub fn with(mut self, id: ColumnId, column: Column) -> Self {
        assert_eq!(column.rows(), self.rows);
        match self.columns.binary_search_by_key(&id, |(id, _)| *id) {
            Ok(at) => self.columns[at].1 = column,
            Err(at) => self.columns.insert(at, (id, column)),
        }
        self
    }

    pub fn without(mut self, id: ColumnId) -> Self {
        self.columns.retain(|(other, _)| *other != id);
        self
    }

    /// Keeps only the columns in `ids`, ignoring ids that the batch lacks.
    pub fn project(&self, ids: &[ColumnId]) -> Self {
        Self::new(self.rows, ids.iter().filter_map(|&id| Some((id, self.find(id)?.clone()))))
    }

    /// Keeps the column with the first id of each pair, under the second id, and drops the rest.
    pub fn renumber(&self, pairs: &[(ColumnId, ColumnId)]) -> Self {
        Self::new(self.rows, pairs.iter().map(|&(from, to)| (to, self.column(from).clone())))
    }

    fn map(&self, rows: usize, f: impl Fn(ColumnId, &Column) -> Column) -> Self {
        Self { rows, columns: self.columns.iter().map(|(id, column)| (*id, f(*id, column))).collect() }
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        self.map(rows.len(), |_, column| column.slice(rows.clone()))
    }

    /// Removes the first `rows` rows, and returns them.
    pub fn split_off_front(&mut self, rows: usize) -> Self {
        if rows == self.rows {
            return std::mem::take(self);
        }
        let front = self.slice(0..rows);
        *self = self.slice(rows..self.rows);
        front
    }

    /// Slices of at most `rows` rows each.
    pub fn chunks(&self, rows: usize) -> impl Iterator<Item = Batch> {
        (0..self.rows).step_by(rows).map(move |start| self.slice(start..self.rows.min(start + rows)))
    }

    pub fn gather(&self, rows: &[u32]) -> Self {
        self.map(rows.len(), |_, column| column.gather(rows))
    }

    /// Like `gather`, with no copy if the rows are consecutive. Less than half of the batch is copied all the same, or
    /// it would keep the whole batch in memory.
    pub fn select(&self, rows: &[u32]) -> Self {
        let start = rows.first().map_or(0, |&row| row as usize);
        let follows = |all, (row, expected): (&u32, usize)| all & (*row == expected as u32);
        let are_adjacent = start + rows.len() <= self.rows
            && rows.len() * 2 >= self.rows
            && rows.last().is_none_or(|&last| last as usize + 1 == start + rows.len())
            && rows.iter().zip(start..).fold(true, follows);
        if are_adjacent { self.slice(start..start + rows.len()) } else { self.gather(rows) }
    }

    /// Concatenates batches. Each must have the first one's columns.
    pub fn concat(batches: &[Batch]) -> Self {
        let Some(first) = batches.first() else { return Self::default() };
        first.map(batches.iter().map(Batch::rows).sum(), |id, _| {
            Column::concat(&batches.iter().map(|batch| batch.column(id)).collect::<Vec<_>>())
        })
    }

    /// Like `concat`, but puts input row `i` at index `places[i]`.
    pub fn scatter(batches: &[Batch], places: &[u32]) -> Self {
        let Some(first) = batches.first() else { return Self::default() };
        first.map(places.len(), |id, _| {
            Column::scatter(&batches.iter().map(|batch| batch.column(id)).collect::<Vec<_>>(), places)
        })
    }

    /// Concatenates ranges of rows from at least one batch. Each range comes with the index of its batch.
    pub fn concat_ranges(batches: &[Batch], ranges: &[(usize, Range<usize>)]) -> Self {
        let total = ranges.iter().map(|(_, rows)| rows.len()).sum();
        batches[0].map(total, |id, first| {
            let columns = Vec::from_iter(batches.iter().map(|batch| batch.column(id)));
            let mut builder = first.builder(total);
            let mut slices = ranges.iter().map(|(batch, rows)| columns[*batch].slice_of(rows.clone())).peekable();
            while let Some(slice) = slices.next() {
                if let Some(next) = slices.peek() {
                    next.data.prefetch(next.range());
                }
                builder.append(slice);
            }
            builder.finish()
        })
    }

    /// Picks rows from at least one batch. A pick of `NO_ROW` gives nulls.
    pub fn interleave(batches: &[Batch], ids: impl Iterator<Item = ColumnId>, picks: &[Pick]) -> Self {
        let slices = |id| batches.iter().map(|batch| batch.column(id).as_slice()).collect::<Vec<_>>();
        Self::new(picks.len(), ids.map(|id| (id, Column::interleave(&slices(id), picks))))
    }

    pub fn ids(&self) -> impl Iterator<Item = ColumnId> + Clone {
        self.columns.iter().map(|(id, _)| *id)
    }

    pub fn bytes(&self) -> usize {
        self.columns.iter().map(|(_, column)| column.bytes()).sum()
    }

    /// The same rows, copied if they would keep alive a borrowed buffer or dictionary.
    pub fn owning(&self) -> Self {
        self.map(self.rows, |_, column| column.owning())
    }

    /// These columns and those of `other`, which has as many rows.
    pub fn beside(self, other: Batch) -> Self {
        Self::new(self.rows, self.columns.into_iter().chain(other.columns))
    }

    pub fn has_same_columns(&self, other: &Batch) -> bool {
        self.ids().eq(other.ids())
    }
}

/// The selection vector of the rows in `0..rows` that satisfy `predicate`, built without a branch per row.
#[inline]
pub fn rows_where(rows: usize, predicate: impl Fn(usize) -> bool) -> Vec<u32> {
    let mut found = vec![0; rows];
    let mut count = 0;
    for row in 0..rows {
        found[count] = row as u32;
        count += usize::from(predicate(row));
    }
    found.truncate(count);
    found
}

/// Narrows a selection vector to the rows that satisfy `predicate`, without a branch per row.
#[inline]
pub fn keep_where(rows: &mut Vec<u32>, mut predicate: impl FnMut(usize) -> bool) {
    let mut count = 0;
    let all = &mut rows[..];
    for at in 0..all.len() {
        let row = all[at];
        all[count] = row;
        count += usize::from(predicate(row as usize));
    }
    rows.truncate(count);
}
