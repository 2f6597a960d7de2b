//! Sums, differences and products of decimal columns, a column at a time and on plain integers.
//!
//! It gives just what the generated loop would, each value's scale included. A batch with a number
//! that does not fit 64 bits is left to that loop, and so is every failure.

use rust_decimal::Decimal;

use crate::{
    batch::{Batch, Column, ColumnId},
    value::{DecimalValues, Decimals, Fixed, Kind, POWERS_OF_TEN, Stored, Type, TypedData},
};

#[derive(Clone, Copy)]
pub enum Operator {
    Add,
    Sub,
    Mul,
}

pub enum Term {
    Column(ColumnId),
    /// One row.
    Constant(Column),
    Binary(Operator, Box<[Term; 2]>),
}

/// Each gives `None` for what is no decimal.
impl Term {
    pub fn column((id, ty): (ColumnId, Type)) -> Option<Self> {
        matches!(ty.kind, Kind::Decimal).then_some(Self::Column(id))
    }

    pub fn constant(value: Option<Column>) -> Option<Self> {
        value.map(Self::Constant)
    }

    pub fn binary(operator: Operator, left: Option<Self>, right: Option<Self>) -> Option<Self> {
        Some(Self::Binary(operator, Box::new([left?, right?])))
    }

    fn evaluate(&self, batch: &Batch) -> Option<Column> {
        match self {
            Self::Column(id) => as_fixed(batch.column(*id)),
            Self::Constant(value) => as_fixed(value),
            Self::Binary(operator, operands) => {
                let [left, right] = [operands[0].evaluate(batch)?, operands[1].evaluate(batch)?];
                let result = operator.apply(fixed(&left), fixed(&right))?;
                let valid = match (left.as_slice().valid, right.as_slice().valid) {
                    (Some(a), Some(b)) => Some(a.iter().zip(b).map(|(a, b)| a & b).collect()),
                    (a, b) => a.or(b).map(<[bool]>::to_vec),
                };
                Some(Column::new(Decimal::erase(result), valid))
            }
        }
    }
}

/// The batch with a column for each term, of which each sees those before it and reads some column.
pub fn compute(formulas: &[(ColumnId, Term)], batch: &Batch) -> Option<Batch> {
    formulas.iter().try_fold(batch.clone(), |batch, (id, term)| {
        Some((term.evaluate(&batch)?, batch)).map(|(column, batch)| batch.with(*id, column))
    })
}

fn as_fixed(column: &Column) -> Option<Column> {
    let slice = column.as_slice();
    match Decimals::values(slice) {
        DecimalValues::Fixed(_) => Some(column.clone()),
        DecimalValues::Loose(values) => {
            Some(Column::new(Decimal::erase(Decimals::fix(values)?), slice.valid.map(<[bool]>::to_vec)))
        }
    }
}

fn fixed(column: &Column) -> Fixed<'_> {
    let DecimalValues::Fixed(fixed) = Decimals::values(column.as_slice()) else { unreachable!("it was made fixed") };
    fixed
}

/// A value's digits, and the scale that it is printed at.
type Number = (i64, u8);

impl Operator {
    /// The scales are those of `rust_decimal`, to which a zero has none to pass on.
    fn apply(self, left: Fixed<'_>, right: Fixed<'_>) -> Option<Decimals> {
        if let Self::Mul = self {
            let scale = Some(left.scale + right.scale).filter(|&scale| scale <= Decimal::MAX_SCALE)?;
            return pairwise(left, right, scale, |(a, a_scale), (b, b_scale)| {
                let (product, overflows) = a.overflowing_mul(b);
                ((product, (a_scale + b_scale) * u8::from(product != 0)), overflows)
            });
        }
        let scale = left.scale.max(right.scale);
        let left_power = *POWERS_OF_TEN.get((scale - left.scale) as usize)?;
        let right_power =
            POWERS_OF_TEN.get((scale - right.scale) as usize)? * if let Self::Sub = self { -1 } else { 1 };
        pairwise(left, right, scale, |(a, a_scale), (b, b_scale)| {
            let (a, left_overflows) = a.overflowing_mul(left_power);
            let (b, right_overflows) = b.overflowing_mul(right_power);
            let (sum, overflows) = a.overflowing_add(b);
            let printed = (a_scale * u8::from(a != 0)).max(b_scale * u8::from((b != 0) | (a == 0)));
            ((sum, printed), left_overflows | right_overflows | overflows)
        })
    }
}

/// Applies `operate`, which also says whether it overflowed, to each row. A side with one row is a
/// constant.
#[inline(always)]
fn pairwise(
    left: Fixed<'_>,
    right: Fixed<'_>,
    scale: u32,
    operate: impl Fn(Number, Number) -> (Number, bool),
) -> Option<Decimals> {
    let [left_scales, right_scales] = [left, right].map(|side| match side.printed {
        [] => std::borrow::Cow::from(vec![side.scale as u8; side.digits.len()]),
        printed => printed.into(),
    });
    let lefts = left.digits.iter().copied().zip(left_scales.iter().copied());
    let rights = right.digits.iter().copied().zip(right_scales.iter().copied());
    match (left.digits, right.digits) {
        (&[only], digits) => results(digits.len(), scale, rights.map(|b| operate((only, left_scales[0]), b))),
        (digits, &[only]) => results(digits.len(), scale, lefts.map(|a| operate(a, (only, right_scales[0])))),
        (digits, _) => results(digits.len(), scale, lefts.zip(rights).map(|(a, b)| operate(a, b))),
    }
}

#[inline(always)]
fn results(rows: usize, scale: u32, results: impl Iterator<Item = (Number, bool)>) -> Option<Decimals> {
    let mut printed = vec![0; rows];
    let mut has_overflowed = false;
    let digits = results.zip(&mut printed).map(|(((digits, own_scale), overflows), printed)| {
        has_overflowed |= overflows;
        *printed = own_scale;
        digits
    });
    let digits = digits.collect::<Vec<_>>().into();
    (!has_overflowed).then_some(Decimals::Fixed { digits, scale, printed })
}
