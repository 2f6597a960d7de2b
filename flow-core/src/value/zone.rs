//! A time zone that a column declares, between clock readings and instants.

use jiff::{
    SignedDuration, Timestamp,
    civil::DateTime,
    tz::{AmbiguousOffset, TimeZone},
};

pub const EPOCH_CLOCK: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

/// The cure for an instant that no `Timestamp` holds, such as the last second of 9999.
pub const PAST_TIMESTAMPS: &str =
    "does not fit `Timestamp`; make the column a `DateTime` with `#[column(zone = \"UTC\")]`";

#[derive(Clone)]
pub struct Zone {
    pub name: &'static str,
    /// None for an unknown name, which [`Field::check`](super::Field::check) refuses.
    pub rules: Option<TimeZone>,
}

impl Zone {
    pub fn named(name: &'static str) -> Self {
        Self { name, rules: TimeZone::get(name).ok() }
    }

    fn rules(&self) -> &TimeZone {
        self.rules.as_ref().expect("the fields are checked before any row is read")
    }

    /// A refusal completes a sentence about the value.
    pub fn instant_of(&self, clock: DateTime) -> Result<Timestamp, String> {
        let name = self.name;
        match self.rules().to_ambiguous_timestamp(clock).offset() {
            AmbiguousOffset::Unambiguous { offset } => offset.to_timestamp(clock).map_err(|_| PAST_TIMESTAMPS.into()),
            AmbiguousOffset::Gap { .. } => Err(format!("is a time that the clocks of {name} skip")),
            AmbiguousOffset::Fold { .. } => Err(format!("is a time that the clocks of {name} show twice")),
        }
    }

    /// The reading so long after 1970 began in UTC, which can be a day more than a `Timestamp` holds.
    pub fn clock_at(&self, since_epoch: SignedDuration) -> Option<DateTime> {
        let nearest = since_epoch.clamp(Timestamp::MIN.as_duration(), Timestamp::MAX.as_duration());
        let offset = self.rules().to_offset(Timestamp::from_duration(nearest).ok()?);
        EPOCH_CLOCK.checked_add(since_epoch.checked_add(SignedDuration::from_secs(offset.seconds().into()))?).ok()
    }
}
