//! A stable sort of one batch.
//!
//! The columns' prefixes are packed, as far as they fit, above each row's number in one `u64`,
//! and radix sorted. Only rows that tie on those bits are compared in full.

use std::cmp::Ordering;

use super::KeyColumn;
use crate::{
    batch::{Batch, POSITION, Slice},
    value::Key,
};

#[derive(Clone, Copy)]
pub struct SortColumn {
    pub key: KeyColumn,
    pub descending: bool,
    pub nulls_first: bool,
}

/// Ascending by the position column.
pub fn rank_order() -> SortColumn {
    SortColumn { key: KeyColumn { id: POSITION, ops: u64::ops() }, descending: false, nulls_first: false }
}

impl SortColumn {
    pub fn compare(&self, a: Slice<'_>, i: usize, b: Slice<'_>, j: usize) -> Ordering {
        match (a.is_valid(i), b.is_valid(j)) {
            (true, true) if self.descending => (self.key.ops.compare)(b, j, a, i),
            (true, true) => (self.key.ops.compare)(a, i, b, j),
            (a, b) if self.nulls_first => a.cmp(&b),
            (a, b) => b.cmp(&a),
        }
    }
}

pub fn compare_rows(order: &[SortColumn], a: &Batch, i: usize, b: &Batch, j: usize) -> Ordering {
    let compare = |by: &SortColumn| by.compare(a.column(by.key.id).as_slice(), i, b.column(by.key.id).as_slice(), j);
    order.iter().map(compare).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

/// One column's order as numbers from zero.
struct Ranks<'a> {
    by: &'a SortColumn,
    column: Slice<'a>,
    numbers: Vec<u64>,
    /// The low bits that are zero in every number, and the bits above those that are in use.
    unused: u32,
    bits: u32,
    /// Equal numbers mean equal values.
    exact: bool,
}

impl<'a> Ranks<'a> {
    fn new(by: &'a SortColumn, batch: &'a Batch) -> Self {
        let column = batch.column(by.key.id).as_slice();
        let mut numbers = (by.key.ops.prefixes)(column);
        let mut exact = by.key.ops.exact;
        let some_value =
            column.valid.and_then(|valid| valid.iter().position(|&valid| valid)).map_or(0, |row| numbers[row]);
        let set_nulls = |numbers: &mut [u64], to: u64| {
            let rows = numbers.iter_mut().zip(column.valid.unwrap_or_default());
            rows.for_each(|(number, &valid)| *number = if valid { *number } else { to });
        };
        set_nulls(&mut numbers, some_value);
        let (low, high) = numbers.iter().fold((u64::MAX, 0), |(low, high), &n| (n.min(low), n.max(high)));
        numbers.iter_mut().for_each(|n| *n = if by.descending { high - *n } else { *n - low });
        if column.valid.is_some() {
            // Nulls take a number of their own, if there is one to spare.
            exact &= high - low < u64::MAX;
            numbers.iter_mut().for_each(|n| *n = n.saturating_add(by.nulls_first.into()));
            set_nulls(&mut numbers, if by.nulls_first { 0 } else { (high - low).saturating_add(1) });
        }
        let used = numbers.iter().fold(0, |used, n| used | n);
        let unused = used.trailing_zeros() % 64;
        Self { by, column, numbers, unused, bits: 64 - used.leading_zeros() - unused, exact }
    }

    #[inline]
    fn compare(&self, i: usize, j: usize) -> Ordering {
        let order = self.numbers[i].cmp(&self.numbers[j]);
        if order.is_ne() || self.exact { order } else { self.by.compare(self.column, i, self.column, j) }
    }
}

/// The batch's rows in sorted order. Ties keep their order.
pub fn sorted_rows(order: &[SortColumn], batch: &Batch) -> Vec<u32> {
    let rows = batch.rows();
    if rows < 2 {
        return (0..rows as u32).collect();
    }
    let ranks: Vec<_> = order.iter().map(|by| Ranks::new(by, batch)).collect();
    let row_bits = (rows - 1).ilog2() + 1;
    let room = (64 - row_bits).min(4 * RADIX_BITS);

    let mut packed = vec![0; rows];
    let (mut key_bits, mut settled) = (0, 0);
    for column in &ranks {
        let bits = column.bits.min(room - key_bits);
        if bits > 0 {
            let shift = column.unused + column.bits - bits;
            packed.iter_mut().zip(&column.numbers).for_each(|(key, n)| *key = *key << bits | n >> shift);
        }
        key_bits += bits;
        if bits < column.bits || !column.exact {
            break;
        }
        settled += 1;
    }
    packed.iter_mut().zip(0..).for_each(|(key, row)| *key = *key << row_bits | row);
    radix_sort(&mut packed, row_bits, key_bits);

    let row_of = |key: &u64| (key & ((1 << row_bits) - 1)) as usize;
    if settled < ranks.len() {
        for ties in packed.chunk_by_mut(|a, b| a >> row_bits == b >> row_bits).filter(|ties| ties.len() > 1) {
            ties.sort_by(|a, b| {
                let mut orders = ranks[settled..].iter().map(|column| column.compare(row_of(a), row_of(b)));
                orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
            });
        }
    }
    packed.iter().map(|key| row_of(key) as u32).collect()
}

const RADIX_BITS: u32 = 11;

/// Sorts by the `bits` bits above the lowest `skipped`, which are already in order.
fn radix_sort(keys: &mut Vec<u64>, skipped: u32, bits: u32) {
    if keys.is_sorted() {
        return;
    }
    if keys.len() < 1024 {
        return keys.sort_unstable();
    }
    let passes = bits.div_ceil(RADIX_BITS);
    let width = bits.div_ceil(passes);
    let mut spare = vec![0; keys.len()];
    for pass in 0..passes {
        let digit =
            |key: u64| (key >> (skipped + pass * width)) as usize & ((1 << width) - 1) & ((1 << RADIX_BITS) - 1);
        let mut next = [0u32; 1 << RADIX_BITS];
        keys.iter().for_each(|&key| next[digit(key)] += 1);
        next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        for &key in keys.iter() {
            let place = &mut next[digit(key)];
            spare[*place as usize] = key;
            *place += 1;
        }
        std::mem::swap(keys, &mut spare);
    }
}
