//! `Decimal` arithmetic, inlined for the usual small numbers. Each function gives just what the
//! library's own operator gives, scale included, and leaves every other case to it. Only a zero
//! differs: it never has a sign.

use rust_decimal::Decimal;

use crate::value::POWERS_OF_TEN;

/// A decimal's digits above its scale. Unlike a `Decimal`, it stays in registers across a call.
#[derive(Clone, Copy)]
struct Packed(i128);

impl Packed {
    const OVERFLOW: i128 = i128::MIN;

    #[inline(always)]
    fn new(digits: i128, scale: u32) -> Self {
        Self(digits << 8 | i128::from(scale))
    }

    #[inline(always)]
    fn of(number: Decimal) -> Self {
        Self::new(number.mantissa(), number.scale())
    }

    #[inline(always)]
    fn decimal(self) -> Option<Decimal> {
        let (size, scale) = ((self.0 >> 8).unsigned_abs(), u32::from(self.0 as u8));
        (self.0 != Self::OVERFLOW)
            .then(|| Decimal::from_parts(size as u32, (size >> 32) as u32, (size >> 64) as u32, self.0 < 0, scale))
    }
}

/// The digits, if they fit 63 bits, and the scale. To the library, a zero has no scale to pass on.
#[inline(always)]
fn small(number: Decimal) -> Option<(i64, u32)> {
    let digits = i64::try_from(number.mantissa()).ok()?;
    Some((digits, number.scale() * u32::from(digits != 0)))
}

#[inline(always)]
fn exact(digits: i128, scale: u32) -> Option<Packed> {
    (digits != 0 && digits.unsigned_abs() >> 96 == 0 && scale <= Decimal::MAX_SCALE)
        .then_some(Packed::new(digits, scale))
}

#[inline(always)]
fn sum(a: Decimal, b: Decimal, sign: i128) -> Option<Packed> {
    let ((a, a_scale), (b, b_scale)) = (small(a)?, small(b)?);
    let scale = a_scale.max(b_scale);
    let [a_power, b_power] =
        [POWERS_OF_TEN.get((scale - a_scale) as usize)?, POWERS_OF_TEN.get((scale - b_scale) as usize)?];
    exact(i128::from(a) * i128::from(*a_power) + sign * i128::from(b) * i128::from(*b_power), scale)
}

#[inline(always)]
fn product(a: Decimal, b: Decimal) -> Option<Packed> {
    let ((a, a_scale), (b, b_scale)) = (small(a)?, small(b)?);
    exact(i128::from(a) * i128::from(b), a_scale + b_scale)
}

type Operator = fn(Decimal, Decimal) -> Option<Decimal>;

#[cold]
#[inline(never)]
fn by_library(a: Packed, b: Packed, operator: Operator) -> Packed {
    a.decimal().zip(b.decimal()).and_then(|(a, b)| operator(a, b)).map_or(Packed(Packed::OVERFLOW), Packed::of)
}

#[inline(always)]
fn or_library(quick: Option<Packed>, a: Decimal, b: Decimal, operator: Operator) -> Option<Decimal> {
    let Some(result) = quick else { return by_library(Packed::of(a), Packed::of(b), operator).decimal() };
    result.decimal()
}

#[inline(always)]
pub fn add(a: Decimal, b: Decimal) -> Option<Decimal> {
    or_library(sum(a, b, 1), a, b, Decimal::checked_add)
}

#[inline(always)]
pub fn sub(a: Decimal, b: Decimal) -> Option<Decimal> {
    or_library(sum(a, b, -1), a, b, Decimal::checked_sub)
}

#[inline(always)]
pub fn mul(a: Decimal, b: Decimal) -> Option<Decimal> {
    or_library(product(a, b), a, b, Decimal::checked_mul)
}
