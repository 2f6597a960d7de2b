//! All that generated code names. It is no part of the public API: `flow-macros` is locked to this
//! crate's version.

mod clamp;
mod columns;
mod constants;
mod decimal;
mod held;
mod kernel;
mod numbers;
mod operators;
mod question;
mod states;
mod strict;
mod views;
mod witness;

pub use std::{
    hash::Hash,
    marker::PhantomData,
    option::Option::{self, None, Some},
    result::Result::{Err, Ok},
    vec::Vec,
};

pub use clamp::*;
pub use columns::*;
pub use constants::*;
pub use held::*;
pub use kernel::*;
pub use numbers::*;
pub use operators::*;
pub use question::*;
pub use rust_decimal::Decimal;
pub use states::*;
pub use strict::{NoStrictChecks, OfIntegers, OfIntegersInPlace, OfOthers, OfOthersInPlace, StrictChecks, receiver};
pub use views::*;
pub use witness::*;

pub use crate::{
    __never_null as never_null,
    aggregate::{Direction, Entry, Fused, Keep, Unordered, aggregators, builtin},
    batch::{Batch, Column},
    condition::{Bounds, Reach, Relation, Test},
    error::Result,
    exec::{Chain, Head, Op, Plan, Step},
    guard::{Site, guard, raise},
    ops::{
        formula::{Operator, Term},
        group::Grouping,
        join::{Join, JoinKind},
        keyed::Keyed,
        rows::Rows,
        scan::Scan,
        window::{Counter, Shift, Window},
    },
    pipeline::{AnyRow, IntoSource},
    row::{Field, FieldType, HasField, Row},
    value::{Always, Col, Key, Kind, Never, Plain, Store, Stored, Value, Whole, custom_kind, hash_of},
};
