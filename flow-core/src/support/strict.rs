//! The integer operations that wrap in a release build and fail in a debug one, other than the operators
//! of arithmetic. Generated code checks the operands and then does what was written, so no type changes.
//! The methods are looked up on a reference, so the traits for integers are tried first.

use std::{
    any::type_name,
    fmt::Display,
    iter::{Product, Sum},
};

use super::Operands;
use crate::{error::Error, guard::raise};

pub trait Integer: Copy + Display {
    const BITS: u32;
    const ZERO: Self;
    const ONE: Self;
    fn as_shift(self) -> Option<u32>;
    fn add(self, other: Self) -> Option<Self>;
    fn mul(self, other: Self) -> Option<Self>;
    fn has_pow(self, exponent: u32) -> bool;
    fn has_abs(self) -> bool;
    fn has_next_power_of_two(self) -> bool;
    fn has_next_multiple_of(self, other: Self) -> bool;
}

/// An integer, or a reference to one.
pub trait Operand {
    type Integer: Integer;
    fn get(&self) -> Self::Integer;
}

impl<T: Operand> Operand for &T {
    type Integer = T::Integer;
    #[inline(always)]
    fn get(&self) -> T::Integer {
        T::get(self)
    }
}

/// What an iterator can give for the standard library to add up or multiply as integers.
pub trait Term {
    type Integer: Integer;
    type Total;
    fn integer(&self) -> Option<Self::Integer>;
}

macro_rules! integers {
    ($($type:ty)* => |$n:ident, $other:ident| $abs:expr, $power:expr, $multiple:expr) => {$(
        #[allow(unused_variables, reason = "each method exists for one signedness")]
        impl Integer for $type {
            const BITS: u32 = <$type>::BITS;
            const ZERO: Self = 0;
            const ONE: Self = 1;
            #[inline(always)]
            fn as_shift(self) -> Option<u32> { self.try_into().ok() }
            #[inline(always)]
            fn add(self, other: Self) -> Option<Self> { self.checked_add(other) }
            #[inline(always)]
            fn mul(self, other: Self) -> Option<Self> { self.checked_mul(other) }
            #[inline(always)]
            fn has_pow(self, exponent: u32) -> bool { self.checked_pow(exponent).is_some() }
            #[inline(always)]
            fn has_abs(self) -> bool { let $n = self; $abs }
            #[inline(always)]
            fn has_next_power_of_two(self) -> bool { let $n = self; $power }
            #[inline(always)]
            fn has_next_multiple_of(self, $other: Self) -> bool { let $n = self; $multiple }
        }

        impl Operand for $type {
            type Integer = Self;
            #[inline(always)]
            fn get(&self) -> Self { *self }
        }

        integers!(@term $type, $type);
        integers!(@term &$type, $type);
    )*};
    (@term $item:ty, $type:ty) => {
        impl Term for $item {
            type Integer = $type;
            type Total = $type;
            #[inline(always)]
            fn integer(&self) -> Option<$type> { Some(self.get()) }
        }
    };
}

integers!(i8 i16 i32 i64 i128 isize => |n, other| n.checked_abs().is_some(), true, true);
integers!(u8 u16 u32 u64 u128 usize => |n, other| true, n.checked_next_power_of_two().is_some(), n.checked_next_multiple_of(other).is_some());

impl<T: Term> Term for Option<T> {
    type Integer = T::Integer;
    type Total = Option<T::Total>;
    fn integer(&self) -> Option<T::Integer> {
        self.as_ref()?.integer()
    }
}

impl<T: Term, E> Term for Result<T, E> {
    type Integer = T::Integer;
    type Total = Result<T::Total, E>;
    fn integer(&self) -> Option<T::Integer> {
        self.as_ref().ok()?.integer()
    }
}

#[inline(always)]
fn unless(fits: bool, operation: impl FnOnce() -> String) -> Option<Error> {
    (!fits).then(|| Error::unplaced(format_args!("overflow in {}", operation())))
}

/// Each gives the failure, if there is one. A method with no argument has its receiver twice.
pub trait StrictChecks<L: Operand, R: Operand> {
    fn __integers(&self) -> (L::Integer, R::Integer);

    #[inline(always)]
    fn __shift(&self) -> Option<Error> {
        let (number, bits) = self.__integers();
        unless(bits.as_shift().is_some_and(|bits| bits < L::Integer::BITS), || {
            format!("a shift of {number} by {bits} bits")
        })
    }

    #[inline(always)]
    fn __pow(&self) -> Option<Error> {
        let (number, exponent) = self.__integers();
        unless(exponent.as_shift().is_none_or(|exponent| number.has_pow(exponent)), || {
            format!("{number}.pow({exponent})")
        })
    }

    #[inline(always)]
    fn __abs(&self) -> Option<Error> {
        let (number, _) = self.__integers();
        unless(number.has_abs(), || format!("({number}).abs()"))
    }

    #[inline(always)]
    fn __next_power_of_two(&self) -> Option<Error> {
        let (number, _) = self.__integers();
        unless(number.has_next_power_of_two(), || format!("{number}.next_power_of_two()"))
    }

    #[inline(always)]
    fn __next_multiple_of(&self) -> Option<Error>
    where
        R: Operand<Integer = L::Integer>,
    {
        let (number, other) = self.__integers();
        unless(number.has_next_multiple_of(other), || format!("{number}.next_multiple_of({other})"))
    }
}

impl<L: Operand, R: Operand> StrictChecks<L, R> for Operands<'_, L, R> {
    #[inline(always)]
    fn __integers(&self) -> (L::Integer, R::Integer) {
        (self.0.get(), self.1.get())
    }
}

macro_rules! no_checks {
    ($($method:ident)*) => {
        pub trait NoStrictChecks {
            $(#[inline(always)] fn $method(&self) -> Option<Error> { None })*
        }
    };
}

no_checks!(__shift __pow __abs __next_power_of_two __next_multiple_of);

impl<L: ?Sized, R: ?Sized> NoStrictChecks for &Operands<'_, L, R> {}

/// The receiver of a `sum` or a `product`.
pub struct Receiver<T: ?Sized>(std::marker::PhantomData<T>);

#[inline(always)]
pub fn receiver<T: ?Sized>(_: &T) -> Receiver<T> {
    Receiver(std::marker::PhantomData)
}

pub trait OfIntegers<I> {
    #[inline(always)]
    fn __watched(&self, terms: I) -> Watched<I> {
        Watched(terms)
    }
}

impl<I: Iterator<Item: Term>> OfIntegers<I> for Receiver<I> {}

pub trait OfOthers<T> {
    #[inline(always)]
    fn __watched(&self, value: T) -> T {
        value
    }
}

impl<T> OfOthers<T> for &Receiver<T> {}

/// For a receiver in a variable, which cannot be moved unless it is an iterator. A clone is checked instead.
pub trait OfIntegersInPlace<I: Clone> {
    #[inline(always)]
    fn __rehearsal(&self, terms: &I) -> Watched<I> {
        Watched(terms.clone())
    }
}

impl<I: Iterator<Item: Term> + Clone> OfIntegersInPlace<I> for Receiver<I> {}

pub trait OfOthersInPlace<T: ?Sized> {
    #[inline(always)]
    fn __rehearsal(&self, _: &T) -> Watched<std::iter::Empty<u8>> {
        Watched(std::iter::empty())
    }
}

impl<T: ?Sized> OfOthersInPlace<T> for &Receiver<T> {}

pub struct Watched<I>(I);

impl<I: Iterator<Item: Term<Integer = N>>, N: Integer> Watched<I> {
    #[inline(always)]
    pub fn sum<S: Sum<I::Item>>(self) -> S {
        self.checking::<S>(false).sum()
    }

    #[inline(always)]
    pub fn product<S: Product<I::Item>>(self) -> S {
        self.checking::<S>(true).product()
    }

    #[inline(always)]
    pub fn confirm<S>(self, is_product: bool, total: S) -> S {
        self.checking::<S>(is_product).take_while(|term| term.integer().is_some()).for_each(drop);
        total
    }

    /// The same items. It fails at one that overflows, unless `S` is a type that adds in a way of its own.
    #[inline(always)]
    fn checking<S>(self, is_product: bool) -> impl Iterator<Item = I::Item> {
        let is_plain = type_name::<S>() == type_name::<<I::Item as Term>::Total>();
        let mut total = if is_product { N::ONE } else { N::ZERO };
        self.0.inspect(move |term| {
            if let Some(term) = term.integer().filter(|_| is_plain) {
                let (next, sign) = if is_product { (total.mul(term), '*') } else { (total.add(term), '+') };
                total =
                    next.unwrap_or_else(|| raise(Error::unplaced(format_args!("overflow in {total} {sign} {term}"))));
            }
        })
    }
}
