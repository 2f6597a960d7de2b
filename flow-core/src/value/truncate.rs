//! The start of the period that a date or a time is in.

use jiff::{
    Timestamp, ToSpan, Unit,
    civil::{Date, DateTime, Time},
    tz::Offset,
};

mod sealed {
    pub trait Sealed {}
    impl Sealed for super::Date {}
    impl Sealed for super::DateTime {}
    impl Sealed for super::Timestamp {}
}

/// Rounds a `Date`, a `DateTime` or, in UTC, a `Timestamp` down to a unit.
///
/// ```
/// use flow_core::prelude::*;
///
/// assert_eq!(date!("2025-03-13").truncate_to(Unit::Week), date!("2025-03-10"));
/// ```
pub trait TruncateTo: sealed::Sealed {
    /// The start of its year, month, ISO week, day, hour and so on. A unit below a day leaves a `Date` as it is.
    ///
    /// # Panics
    ///
    /// If that lies before the earliest value of the type, in the year -9999.
    #[must_use]
    fn truncate_to(self, unit: Unit) -> Self;
}

impl TruncateTo for Date {
    #[inline]
    fn truncate_to(self, unit: Unit) -> Self {
        match unit {
            Unit::Year => self.first_of_year(),
            Unit::Month => self.first_of_month(),
            Unit::Week => self - self.weekday().to_monday_zero_offset().days(),
            _ => self,
        }
    }
}

impl TruncateTo for DateTime {
    #[inline]
    fn truncate_to(self, unit: Unit) -> Self {
        let kept = |own: Unit, value: i8| if unit <= own { value } else { 0 };
        let nanos = match unit {
            Unit::Nanosecond => self.subsec_nanosecond(),
            Unit::Microsecond => self.subsec_nanosecond() / 1000 * 1000,
            Unit::Millisecond => self.subsec_nanosecond() / 1_000_000 * 1_000_000,
            _ => 0,
        };
        let time = Time::constant(
            kept(Unit::Hour, self.hour()),
            kept(Unit::Minute, self.minute()),
            kept(Unit::Second, self.second()),
            nanos,
        );
        self.date().truncate_to(unit).to_datetime(time)
    }
}

impl TruncateTo for Timestamp {
    #[inline]
    fn truncate_to(self, unit: Unit) -> Self {
        Offset::UTC
            .to_timestamp(Offset::UTC.to_datetime(self).truncate_to(unit))
            .expect("it is before the earliest `Timestamp`")
    }
}
