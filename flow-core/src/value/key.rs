//! Hashes and orders values for keys, sorts and aggregates.

use std::cmp::Ordering;

use super::{Stored, TypedData, Value};
use crate::batch::{PREFETCH_DISTANCE, Slice, prefetch, start_prefetching};

type Values<'a, T> = <<T as Stored>::Data as TypedData<T>>::Values<'a>;

#[diagnostic::on_unimplemented(
    message = "cannot compare, sort or group by a column of type `{Self}`",
    label = "has no order",
    note = "a type of your own needs `#[derive(PartialEq, Eq, Hash, PartialOrd, Ord)]`"
)]
pub trait Key: Stored {
    /// Whether different values always have different prefixes, and different hashes under any one seed.
    const EXACT: bool = false;
    /// Whether equal values may still look different, as `1.0` and `1.00` do. Where in doubt, it is `true`.
    const HAS_UNLIKE_EQUALS: bool = true;

    fn hash(view: Self::View<'_>, seed: u64) -> u64;
    fn compare(a: Self::View<'_>, b: Self::View<'_>) -> Ordering;

    /// An order-preserving 64-bit prefix: it never decreases as the value increases.
    fn prefix(_: Self::View<'_>) -> u64 {
        0
    }

    #[inline]
    fn hash_at(values: Values<'_, Self>, row: usize, seed: u64) -> u64 {
        Self::hash(Self::Data::get(values, row), seed)
    }

    #[inline]
    fn equal_at(a: Values<'_, Self>, i: usize, b: Values<'_, Self>, j: usize) -> bool {
        Self::compare(Self::Data::get(a, i), Self::Data::get(b, j)).is_eq()
    }

    /// The type's column kernels. Built-in types override this for the same reason as [`Stored::erase`].
    fn ops() -> KeyOps {
        KeyOps::of::<Self>()
    }
}

/// A [`Key`] type's loops over whole columns, with the type erased.
#[derive(Clone, Copy)]
pub struct KeyOps {
    pub exact: bool,
    pub has_unlike_equals: bool,
    /// Whether a join on this key matches a null with a null.
    pub matches_nulls: bool,
    /// Replaces each seed by the hash of its row under that seed.
    pub hash: fn(Slice<'_>, &mut [u64]),
    /// Whether row `i` of the first column equals row `rows[i]` of the second, for all `i`. Nulls equal each other.
    pub all_equal: fn(Slice<'_>, Slice<'_>, &[u32]) -> bool,
    /// Compares two rows that are not null.
    pub compare: fn(Slice<'_>, usize, Slice<'_>, usize) -> Ordering,
    /// Each row's prefix, or anything where it is null.
    pub prefixes: fn(Slice<'_>) -> Vec<u64>,
    pub coding: Coding,
}

/// Encodes a key of one column with no nulls, and looks up its group, in one loop. It takes the lowest prefix, the table
/// of groups by offset, and the number of groups so far. It gives each row's group and the
/// rows that opened new ones, or `None` if an offset is outside the table.
pub type NumberByOffset = fn(Slice<'_>, u64, &mut [u32], usize) -> Option<(Vec<u32>, Vec<u32>)>;

/// How a low-cardinality key column can be encoded as small integers.
#[derive(Clone, Copy)]
pub enum Coding {
    None,
    /// By offset from the lowest prefix. Given that prefix and a bit width, the function shifts each code left and adds
    /// its row's offset, or all ones for a null. It returns `false` if an offset does not fit.
    Range(fn(Slice<'_>, u64, u32, &mut [u32]) -> bool, NumberByOffset),
    /// By looking each text up in a vocabulary.
    Words,
}

impl KeyOps {
    pub fn of<T: Key>() -> Self {
        Self {
            exact: T::EXACT,
            has_unlike_equals: T::HAS_UNLIKE_EQUALS,
            matches_nulls: false,
            hash: hash::<T>,
            all_equal: all_equal::<T>,
            compare: compare::<T>,
            prefixes: prefixes::<T>,
            coding: if T::EXACT { Coding::Range(offsets::<T>, number_by_offset::<T>) } else { Coding::None },
        }
    }
}

fn offsets<T: Key>(column: Slice<'_>, low: u64, bits: u32, codes: &mut [u32]) -> bool {
    let values = T::Data::values(column);
    let null = (1u64 << bits) - 1;
    let offset = |row| T::prefix(T::Data::get(values, row)).wrapping_sub(low);
    let mut excess = 0;
    // All ones is reserved for null, so an offset fits only if its successor does too.
    let mut add = |code: &mut u32, offset: u64, checked: u64| {
        excess |= (offset | offset.wrapping_add(1)) & checked;
        *code = *code << bits | offset as u32;
    };
    let rows = codes[..column.len].iter_mut().enumerate();
    match column.valid {
        None => rows.for_each(|(row, code)| add(code, offset(row), u64::MAX)),
        Some(valid) => rows.zip(valid).for_each(|((row, code), &valid)| {
            let kept = u64::from(valid).wrapping_neg();
            add(code, offset(row) & kept | null & !kept, kept);
        }),
    }
    excess >> bits == 0
}

/// In a table of groups, an entry that has none yet.
pub const VACANT: u32 = u32::MAX;

/// The group in a table's entry. A vacant entry gets the next group after `count` and those that the `fresh` rows opened.
#[inline(always)]
pub fn group_of(entry: &mut u32, row: usize, count: usize, fresh: &mut Vec<u32>) -> u32 {
    if *entry == VACANT {
        std::hint::cold_path();
        *entry = (count + fresh.len()) as u32;
        fresh.push(row as u32);
    }
    *entry
}

fn number_by_offset<T: Key>(
    column: Slice<'_>,
    low: u64,
    table: &mut [u32],
    count: usize,
) -> Option<(Vec<u32>, Vec<u32>)> {
    let values = T::Data::values(column);
    let (mut groups, mut fresh) = (vec![0; column.len], Vec::new());
    let offset = move |row| T::prefix(T::Data::get(values, row)).wrapping_sub(low);
    // The states' updates push a large table out of the cache between one batch and the next.
    let prefetched = start_prefetching(table, column.len, |row| offset(row) as usize);
    let mut row = 0;
    while row < groups.len() {
        // The inner loop takes known keys only, so it makes no call. A new key, or a row past those prefetched, goes below.
        while row < prefetched {
            T::Data::read_ahead(values, row);
            prefetch(table, offset(row + PREFETCH_DISTANCE) as usize);
            match *table.get(usize::try_from(offset(row)).ok()?)? {
                VACANT => break,
                group => groups[row] = group,
            }
            row += 1;
        }
        T::Data::read_ahead(values, row);
        groups[row] = group_of(table.get_mut(usize::try_from(offset(row)).ok()?)?, row, count, &mut fresh);
        row += 1;
    }
    Some((groups, fresh))
}

pub(super) fn hash<T: Key>(column: Slice<'_>, hashes: &mut [u64]) {
    let values = T::Data::values(column);
    let rows = hashes.iter_mut().enumerate();
    match column.valid {
        None => rows.for_each(|(row, hash)| {
            T::Data::read_ahead(values, row);
            *hash = T::hash_at(values, row, *hash);
        }),
        Some(valid) => rows.zip(valid).for_each(|((row, hash), &valid)| {
            let can_read = valid || T::HAS_FILLER;
            let of_value = if can_read { T::hash_at(values, row, *hash) } else { 0 };
            *hash = std::hint::select_unpredictable(valid, of_value, hash_null(*hash));
        }),
    }
}

pub(super) fn all_equal<T: Key>(a: Slice<'_>, b: Slice<'_>, rows: &[u32]) -> bool {
    let x = T::Data::values(a);
    let y = T::Data::values(b);
    let mut pairs = rows.iter().enumerate().map(|(i, &j)| (i, j as usize));
    if a.valid.is_none() && b.valid.is_none() {
        return pairs.all(|(i, j)| T::equal_at(x, i, y, j));
    }
    pairs.all(|(i, j)| {
        let valid = a.is_valid(i);
        let same_value = (T::HAS_FILLER || valid && b.is_valid(j)) && T::equal_at(x, i, y, j);
        (valid == b.is_valid(j)) & (same_value | !valid)
    })
}

fn compare<T: Key>(a: Slice<'_>, i: usize, b: Slice<'_>, j: usize) -> Ordering {
    T::compare(T::Data::get(T::Data::values(a), i), T::Data::get(T::Data::values(b), j))
}

fn prefixes<T: Key>(column: Slice<'_>) -> Vec<u64> {
    let values = T::Data::values(column);
    let prefix =
        move |row| if T::HAS_FILLER || column.is_valid(row) { T::prefix(T::Data::get(values, row)) } else { 0 };
    (0..column.len).map(prefix).collect()
}

/// 2^64 over the golden ratio. Multiplying by it spreads neighbouring integers evenly.
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// Hashes a word. For a fixed seed, no two words collide.
#[inline]
pub fn hash_word(word: u64, seed: u64) -> u64 {
    word.wrapping_add(seed.rotate_left(26)).wrapping_mul(GOLDEN)
}

#[inline]
pub fn hash_wide(bits: u128, seed: u64) -> u64 {
    fold_multiply(bits as u64 ^ seed, (bits >> 64) as u64 ^ seed.rotate_left(32) ^ GOLDEN)
}

#[inline]
pub(super) fn hash_null(seed: u64) -> u64 {
    hash_word(0x5851_f42d_4c95_7f2d, seed)
}

#[inline]
pub fn fold_multiply(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

pub(super) fn hash_nullable<T: Value<Present: Key>>(view: T::View<'_>, seed: u64) -> u64 {
    T::__split(view).map_or(hash_null(seed), |view| T::Present::hash(view, seed))
}

/// Compares two values, with nulls last.
#[inline]
pub fn compare_nullable<T: Value<Present: Key>>(a: T::View<'_>, b: T::View<'_>) -> Ordering {
    match (T::__split(a), T::__split(b)) {
        (Some(a), Some(b)) => T::Present::compare(a, b),
        (a, b) => a.is_none().cmp(&b.is_none()),
    }
}
