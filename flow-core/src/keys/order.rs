//! Sorts the rows of one batch, stably, by a radix sort on normalized keys.
//!
//! As many bits of the columns' prefixes as fit are packed above each row's number in one `u64`. Only rows that tie on
//! those bits are compared in full.

use std::{
    cmp::Ordering,
    hash::{BuildHasher, RandomState},
};

use super::{Groups, KeyColumn, direct::Direct};
use crate::{
    batch::{BATCH_ROWS, Batch, POSITION, Slice, Tally},
    value::{Coding, Key},
};

#[derive(Clone, Copy)]
pub struct SortColumn {
    pub key: KeyColumn,
    pub descending: bool,
    pub nulls_first: bool,
}

/// Ascending by the position column.
pub fn position_order() -> SortColumn {
    SortColumn::ascending(KeyColumn { id: POSITION, ops: u64::ops() })
}

impl SortColumn {
    pub fn ascending(key: KeyColumn) -> Self {
        Self { key, descending: false, nulls_first: false }
    }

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

/// Whether the rows are in order, apart from those for which `may_restart` holds, which may come before the row above.
pub fn is_sorted(order: &[SortColumn], batch: &Batch, may_restart: impl Fn(usize) -> bool) -> bool {
    let Some(by) = order.first() else { return true };
    let column = batch.column(by.key.id);
    let flip = if by.descending { u64::MAX } else { 0 };
    let (has_nulls, are_ties_equal) = (column.as_slice().valid.is_some(), by.key.ops.exact && order.len() == 1);
    (0..batch.rows()).step_by(BATCH_ROWS).all(|start| {
        let prefixes = (by.key.ops.prefixes)(column.slice_of(start..batch.rows().min(start + BATCH_ROWS + 1)));
        // Each turn goes on to the next row whose prefix does not show that it follows the row above.
        let mut at = 0;
        loop {
            at += if has_nulls { 1 } else { rising_length(&prefixes[at..], flip, are_ties_equal) };
            if at == prefixes.len() {
                return true;
            }
            let row = start + at;
            if !may_restart(row) && compare_rows(order, batch, row - 1, batch, row).is_gt() {
                return false;
            }
        }
    })
}

/// How many numbers at the start rise, once they are flipped.
#[inline(never)]
fn rising_length(numbers: &[u64], flip: u64, may_tie: bool) -> usize {
    let mut pairs = numbers.windows(2).map(|pair| (pair[0] ^ flip, pair[1] ^ flip));
    let fall = if may_tie { pairs.position(|(a, b)| a > b) } else { pairs.position(|(a, b)| a >= b) };
    fall.map_or(numbers.len(), |pair| pair + 1)
}

/// One sort column, normalized to integer ranks that count from zero.
struct Ranks<'a> {
    by: &'a SortColumn,
    column: Slice<'a>,
    /// A row's rank is its number minus `low`, or `low` minus its number if `is_reversed`.
    numbers: Vec<u64>,
    low: u64,
    is_reversed: bool,
    /// How many low bits are the same in every number, and how many bits above those a rank needs.
    unused: u32,
    bits: u32,
    /// Equal numbers mean equal values.
    exact: bool,
}

impl<'a> Ranks<'a> {
    fn new(by: &'a SortColumn, batch: &'a Batch) -> Self {
        let column = batch.column(by.key.id).as_slice();
        let ranks = ranks_of_few(by.key, batch);
        let mut exact = by.key.ops.exact || ranks.is_some();
        let mut numbers = ranks.unwrap_or_else(|| (by.key.ops.prefixes)(column));
        let some_value =
            column.valid.and_then(|valid| valid.iter().position(|&valid| valid)).map_or(0, |row| numbers[row]);
        let set_nulls = |numbers: &mut [u64], to: u64| {
            let rows = numbers.iter_mut().zip(column.valid.unwrap_or_default());
            rows.for_each(|(number, &valid)| *number = if valid { *number } else { to });
        };
        set_nulls(&mut numbers, some_value);
        let mut range = Range::of(&numbers);
        let mut is_reversed = by.descending;
        if column.valid.is_some() {
            // Nulls take a number of their own, if there is one to spare.
            let Range { low, high, .. } = range;
            exact &= high - low < u64::MAX;
            numbers.iter_mut().for_each(|n| {
                *n = if by.descending { high - *n } else { *n - low }.saturating_add(by.nulls_first.into())
            });
            set_nulls(&mut numbers, if by.nulls_first { 0 } else { (high - low).saturating_add(1) });
            range = Range::of(&numbers);
            is_reversed = false;
        }
        let unused = range.varying.trailing_zeros() % 64;
        let low = if is_reversed { range.high } else { range.low };
        let bits = 64 - (range.high - range.low).leading_zeros() - unused;
        Self { by, column, numbers, low, is_reversed, unused, bits, exact }
    }

    /// Shifts each key and adds the top `bits` bits of its row's rank.
    fn pack(&self, bits: u32, keys: &mut [u64]) {
        let flip = if self.is_reversed { u64::MAX } else { 0 };
        let shift = self.unused + self.bits - bits;
        let low = self.low ^ flip;
        keys.iter_mut().zip(&self.numbers).for_each(|(key, n)| *key = *key << bits | ((n ^ flip) - low) >> shift);
    }

    #[inline]
    fn compare(&self, i: usize, j: usize) -> Ordering {
        let order = if self.is_reversed {
            self.numbers[j].cmp(&self.numbers[i])
        } else {
            self.numbers[i].cmp(&self.numbers[j])
        };
        if order.is_ne() || self.exact { order } else { self.by.compare(self.column, i, self.column, j) }
    }
}

/// Each row's rank among a text column's distinct values, if those are so few that prefixes would leave many ties.
fn ranks_of_few(key: KeyColumn, batch: &Batch) -> Option<Vec<u64>> {
    if !matches!(key.ops.coding, Coding::Words) || batch.rows() < 4 * Direct::LEAST_ROWS {
        return None;
    }
    let keys = [key];
    let mut table = Groups::new(&keys, RandomState::new().hash_one(0));
    let mut groups = Vec::with_capacity(batch.rows());
    for chunk in batch.project(&[key.id]).chunks(4 * Direct::LEAST_ROWS) {
        groups.extend(table.assign(&chunk).groups);
        if table.count() * 4 > groups.len() {
            return None;
        }
    }
    let mut ranks = vec![0; table.count()];
    let texts = Batch::new(table.count(), table.finish());
    sorted_rows(&[SortColumn::ascending(key)], &texts)
        .into_iter()
        .zip(0..)
        .for_each(|(group, rank)| ranks[group as usize] = rank);
    Some(groups.into_iter().map(|group| ranks[group as usize]).collect())
}

#[derive(Clone, Copy)]
struct Range {
    low: u64,
    high: u64,
    /// The bits that are not the same in all the numbers.
    varying: u64,
}

impl Range {
    fn of(numbers: &[u64]) -> Self {
        let first = numbers[0];
        let widen = |range: Self, &n: &u64| Self {
            low: range.low.min(n),
            high: range.high.max(n),
            varying: range.varying | (n ^ first),
        };
        numbers.iter().fold(Self { low: first, high: first, varying: 0 }, widen)
    }
}

/// The batch's rows in sorted order. Ties keep their order.
pub fn sorted_rows(order: &[SortColumn], batch: &Batch) -> Vec<u32> {
    let rows = batch.rows();
    if rows < 2 {
        return (0..rows as u32).collect();
    }
    let mut ranks: Vec<_> = order.iter().map(|by| Ranks::new(by, batch)).collect();
    // The sort is stable, so a last column that is already in order, as time often is, can be ignored.
    while ranks.pop_if(|last| last.exact && !last.is_reversed && last.numbers.is_sorted()).is_some() {}
    let row_bits = (rows - 1).ilog2() + 1;
    let room = 64 - row_bits;

    let mut packed = vec![0; rows];
    let mut key_bits = 0;
    let mut settled = 0;
    for column in &ranks {
        let bits = column.bits.min(room - key_bits);
        if bits > 0 {
            column.pack(bits, &mut packed);
        }
        key_bits += bits;
        if bits < column.bits || !column.exact {
            break;
        }
        settled += 1;
    }
    packed.iter_mut().zip(0..).for_each(|(key, row)| *key = *key << row_bits | row);
    radix_sort(&mut packed, &mut vec![0; if rows < FEW_KEYS { 0 } else { rows }], row_bits, key_bits);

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

/// The widest digit. With more buckets, a pass slows down by more than an extra pass costs.
const RADIX_BITS: u32 = 9;
/// Below this many keys, a comparison sort is faster.
const FEW_KEYS: usize = 512;

/// Sorts by the `bits` bits above the lowest `skipped`, which are already in order.
///
/// Up to three passes sort by the top bits, enough of them to tell most keys apart. Keys that still tie are then sorted
/// by the remaining bits.
fn radix_sort(keys: &mut [u64], spare: &mut [u64], skipped: u32, bits: u32) {
    if keys.len() < FEW_KEYS {
        return keys.sort_unstable();
    }
    if keys.is_sorted() {
        return;
    }
    let top = bits.min(3 * RADIX_BITS).min(keys.len().ilog2() + 7);
    let shift = skipped + bits - top;
    let spare = &mut spare[..keys.len()];
    match top.div_ceil(RADIX_BITS) {
        ..=1 => passes::<1>(keys, spare, shift, top),
        2 => passes::<2>(keys, spare, shift, top),
        _ => passes::<3>(keys, spare, shift, top),
    }
    let mut at = if top < bits { 1 } else { keys.len() };
    while let Some(offset) = keys[at - 1..].windows(2).position(|pair| pair[0] > pair[1]) {
        let is_tie = |key: &&u64| *key >> shift == keys[at + offset] >> shift;
        let (before, after) = keys.split_at(at + offset);
        let ties = before.len() - before.iter().rev().take_while(is_tie).count()
            ..before.len() + after.iter().take_while(is_tie).count();
        at = ties.end;
        radix_sort(&mut keys[ties], spare, skipped, bits - top);
    }
}

/// An LSD radix sort by `bits` bits from `shift` up. The last digit may include higher bits, which all keys share.
fn passes<'k, const COUNT: usize>(mut keys: &'k mut [u64], mut spare: &'k mut [u64], shift: u32, bits: u32) {
    let width = bits.div_ceil(COUNT as u32);
    let digit = |key: u64, pass: usize| {
        (key >> shift >> (width * pass as u32)) as usize & ((1 << width) - 1) & ((1 << RADIX_BITS) - 1)
    };
    let mut counts = [[0; 1 << RADIX_BITS]; COUNT];
    let mut tallies = counts.each_mut().map(|zeros| Tally::new(zeros));
    for &key in keys.iter() {
        tallies.iter_mut().enumerate().for_each(|(pass, tally)| tally.count(digit(key, pass)));
    }
    for (pass, tally) in tallies.into_iter().enumerate() {
        let mut placer = tally.into_placer(0);
        keys.iter().for_each(|&key| spare[placer.place(digit(key, pass)) as usize] = key);
        std::mem::swap(&mut keys, &mut spare);
    }
    if COUNT % 2 == 1 {
        spare.copy_from_slice(keys);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        batch::Column,
        value::{KeyOps, Value, Writer, column_of},
    };

    fn written<T: Value>(values: impl Iterator<Item = T>) -> Column {
        let mut writer = Writer::<T>::new(0);
        values.for_each(|value| writer.push_value(&value));
        writer.take()
    }

    #[test]
    fn one_row_out_of_order_is_found_wherever_it_is() {
        let rows = BATCH_ROWS + 3;
        // Each kind makes a column that rises with the numbers. The long texts all have the same prefix.
        type Kind = (KeyOps, fn(&[u64]) -> Column);
        let kinds: [Kind; 3] = [
            (u64::ops(), |numbers| column_of(numbers.to_vec())),
            (u64::ops(), |numbers| written(numbers.iter().map(|&n| (n > 0).then_some(n)))),
            (String::ops(), |numbers| written(numbers.iter().map(|n| format!("a long shared start {n:05}")))),
        ];
        for ((ops, column), descending) in kinds.into_iter().flat_map(|kind| [(kind, false), (kind, true)]) {
            let order = [SortColumn { key: KeyColumn { id: 0, ops }, descending, nulls_first: !descending }];
            let batch = |numbers: &[u64]| Batch::new(numbers.len(), [(0, column(numbers))]);
            let directed = |row: usize| if descending { rows - 1 - row } else { row } as u64;
            let with_ties = Vec::from_iter((0..rows).map(|row| directed(row) / 3));
            for length in [0, 1, BATCH_ROWS, BATCH_ROWS + 1, rows] {
                assert!(is_sorted(&order, &batch(&with_ties[..length]), |_| false));
            }
            for fall in [1, 2, BATCH_ROWS - 1, BATCH_ROWS, BATCH_ROWS + 1, rows - 1] {
                let mut numbers = Vec::from_iter((0..rows).map(directed));
                numbers.swap(fall - 1, fall);
                assert!(!is_sorted(&order, &batch(&numbers), |row| row != fall), "a fall at row {fall}");
                assert!(is_sorted(&order, &batch(&numbers), |row| row == fall), "a restart at row {fall}");
            }
        }
    }

    #[test]
    fn the_radix_sort_agrees_with_a_comparison_sort() {
        let mut random = fastrand::Rng::with_seed(1);
        for (rows, bits) in [(3, 2), (600, 3), (5000, 14), (20_000, 40), (20_000, 64)] {
            // Most keys share their top bits, so that the ties take a pass of their own.
            let number = |_| random.u64(..) >> (64 - bits) >> if random.u8(..50) == 0 { 0 } else { bits / 2 };
            let numbers: Vec<u64> = (0..rows).map(number).collect();
            let batch = Batch::new(rows, [(POSITION, column_of(numbers.clone()))]);
            let mut expected: Vec<_> = (0..rows as u32).collect();
            expected.sort_by_key(|&row| numbers[row as usize]);
            assert_eq!(sorted_rows(&[position_order()], &batch), expected);
        }
    }
}
