//! `median` and `quantile`: exact, so they keep every value.

use super::{Aggregator, number::Number};
use crate::{
    error::{Error, Result},
    value::{Key, View},
};

pub struct Quantile(pub f64);

impl Quantile {
    fn of(&self, mut values: Vec<f64>) -> Result<Option<f64>> {
        if !(0.0..=1.0).contains(&self.0) {
            return Err(Error::unplaced(format_args!("a quantile lies between 0 and 1, and {} does not", self.0)));
        }
        let Some(last) = values.len().checked_sub(1) else { return Ok(None) };
        let place = last as f64 * self.0;
        let (_, &mut low, above) = values.select_nth_unstable_by_key(place as usize, |&value| f64::prefix(value));
        let high = above.iter().copied().min_by_key(|&value| f64::prefix(value)).unwrap_or(low);
        Ok(Some(match place.fract() {
            share if share == 0.0 || low == high => low,
            0.5 => low.midpoint(high),
            share if (high - low).is_finite() => low + (high - low) * share,
            share => low * (1.0 - share) + high * share,
        }))
    }
}

impl<T: Number> Aggregator<T> for Quantile {
    type State = Vec<f64>;
    type Output = Option<f64>;

    fn init(&self) -> Vec<f64> {
        Vec::new()
    }

    #[inline]
    fn update(&self, values: &mut Vec<f64>, value: View<'_, T>) -> Result<()> {
        values.push(T::to_float(value));
        Ok(())
    }

    fn merge(&self, values: &mut Vec<f64>, mut later: Vec<f64>) -> Result<()> {
        values.append(&mut later);
        Ok(())
    }

    fn finish(&self, values: Vec<f64>) -> Result<Option<f64>> {
        self.of(values)
    }
}
