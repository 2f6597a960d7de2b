//! Compares the values that a pipeline captures with those of an earlier run. A user's `Hash`, `Debug` or `Serialize` may
//! leave something out, so only types that are known to show all of themselves count.
//! Each method is looked up on a reference, so the first trait that fits is chosen.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque},
    ffi::{OsStr, OsString},
    fmt::Debug,
    ops::{Range, RangeInclusive},
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

use jiff::{
    SignedDuration, Span, Timestamp, Unit,
    civil::{Date, DateTime, Time, Weekday},
};
use rust_decimal::Decimal;

use crate::{
    codec,
    digest::Hasher,
    exec::Captures,
    value::{Type, Value},
};

/// As a method, it borrows just what the user's own use of a reference does.
pub trait Lend {
    #[inline(always)]
    fn __lend(&self) -> &Self {
        self
    }
}

impl<T: ?Sized> Lend for T {}

pub trait Fingerprint {
    fn add_to(&self, hasher: &mut Hasher);
}

macro_rules! fingerprints {
    ($([$($generics:tt)*] $($type:ty),+ => |$value:ident, $hasher:ident| $add:expr;)*) => {$(
        fingerprints!(@each [$($generics)*] [$value, $hasher, $add] $($type),+);
    )*};
    (@each $generics:tt $body:tt $($type:ty),+) => {$(fingerprints!(@one $generics $body $type);)+};
    (@one [$($generics:tt)*] [$value:ident, $hasher:ident, $add:expr] $type:ty) => {
        impl<$($generics)*> Fingerprint for $type {
            fn add_to(&self, $hasher: &mut Hasher) {
                let $value = self;
                let _ = $add;
            }
        }
    };
}

fn in_order(items: impl ExactSizeIterator<Item: Fingerprint>, hasher: &mut Hasher) {
    hasher.value(&items.len());
    items.for_each(|item| item.add_to(hasher));
}

fn in_any_order(items: impl Iterator<Item: Fingerprint>, hasher: &mut Hasher) {
    let digest = |item: &dyn Fingerprint| {
        let mut own = Hasher::default();
        item.add_to(&mut own);
        own.finish()
    };
    let mut digests: Vec<_> = items.map(|item| digest(&item)).collect();
    digests.sort_unstable();
    hasher.value(&digests);
}

fingerprints! {
    [] bool, char, i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize, f32, f64, str, String, OsStr, OsString,
        Date, Time, DateTime, Timestamp, SignedDuration, std::time::Duration => |value, hasher| hasher.value(value);
    [] Decimal => |value, hasher| hasher.bytes(&Decimal::serialize(value));
    [] Span, Unit, Weekday => |value, hasher| hasher.value(&format!("{value:?}"));
    [] Path, PathBuf => |path, hasher| hasher.value(path.as_os_str());
    [T: Fingerprint + ?Sized] &T, Box<T>, Arc<T> => |value, hasher| T::add_to(value, hasher);
    [T: Fingerprint + ToOwned + ?Sized] Cow<'_, T> => |value, hasher| T::add_to(value, hasher);
    [T: Fingerprint] LazyLock<T> => |value, hasher| T::add_to(value, hasher);
    [T: Fingerprint] Option<T>, [T], Vec<T>, VecDeque<T>, BTreeSet<T> => |items, hasher| in_order(items.iter(), hasher);
    [T: Fingerprint, const N: usize] [T; N] => |items, hasher| in_order(items.iter(), hasher);
    [T: Fingerprint] Range<T> => |range, hasher| (&range.start, &range.end).add_to(hasher);
    [T: Fingerprint] RangeInclusive<T> => |range, hasher| (range.start(), range.end()).add_to(hasher);
    [K: Fingerprint, V: Fingerprint] BTreeMap<K, V> => |pairs, hasher| in_order(pairs.iter(), hasher);
    [K: Fingerprint, V: Fingerprint, S] HashMap<K, V, S> => |pairs, hasher| in_any_order(pairs.iter(), hasher);
    [T: Fingerprint, S] HashSet<T, S> => |items, hasher| in_any_order(items.iter(), hasher);
    [A: Fingerprint, B: Fingerprint] (A, B) => |pair, hasher| (pair.0.add_to(hasher), pair.1.add_to(hasher));
    [A: Fingerprint, B: Fingerprint, C: Fingerprint] (A, B, C) => |all, hasher| (&all.0, (&all.1, &all.2)).add_to(hasher);
}

pub struct Captured<'a, T: ?Sized> {
    pub value: &'a T,
    pub code: &'static str,
    /// Whether it is named as constants and statics are.
    pub is_item: bool,
}

pub trait OfKnownType {
    fn __capture(&self, captures: &mut Captures);
}

impl<T: Fingerprint + ?Sized> OfKnownType for &&&&Captured<'_, T> {
    fn __capture(&self, captures: &mut Captures) {
        self.value.add_to(&mut captures.hasher);
    }
}

pub trait OfColumnType {
    fn __capture(&self, captures: &mut Captures);
}

impl<T: Value> OfColumnType for &&&Captured<'_, T> {
    fn __capture(&self, captures: &mut Captures) {
        match codec::to_bytes(self.value) {
            Ok(bytes) if Type::of::<T>().skipped_field().is_none() => _ = captures.hasher.bytes(&bytes),
            _ => captures.unknown(self.code),
        }
    }
}

pub trait OfShownType {
    fn __capture(&self, captures: &mut Captures);
}

/// One byte is an enum with no fields, such as a flag's value.
impl<T: Copy + Debug> OfShownType for &&Captured<'_, T> {
    fn __capture(&self, captures: &mut Captures) {
        match size_of::<T>() {
            1 => _ = captures.hasher.value(&format!("{:?} {:?}", std::mem::discriminant(self.value), self.value)),
            _ => OfCopyType::__capture(*self, captures),
        }
    }
}

pub trait OfCopyType {
    fn __capture(&self, captures: &mut Captures);
}

/// Nothing can change an item that is `Copy`, so it is part of the binary.
impl<T: Copy> OfCopyType for &Captured<'_, T> {
    fn __capture(&self, captures: &mut Captures) {
        if !self.is_item {
            OfAnyType::__capture(*self, captures);
        }
    }
}

pub trait OfAnyType {
    fn __capture(&self, captures: &mut Captures);
}

impl<T: ?Sized> OfAnyType for Captured<'_, T> {
    fn __capture(&self, captures: &mut Captures) {
        // A trait object with no bytes still has its type to tell it from another.
        if size_of_val(self.value) > 0 || size_of::<&T>() > size_of::<&()>() {
            captures.unknown(self.code);
        }
    }
}
