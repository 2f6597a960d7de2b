//! What `#[derive(Value)]` builds on: a user's type goes to files as JSON, through serde.

use std::hash::{BuildHasher, Hash};

use super::{Kind, Plain, Value, Whole};
use crate::error::Error;

/// `by_name` marks a fieldless enum, which files hold as a bare variant name.
pub fn custom_kind<T: Value>(by_name: bool) -> Kind {
    Kind::Custom {
        by_name,
        to_json: |values, row, out| {
            serde_json::to_writer(out, &Plain::<Whole<T>>::items(values)[row].0).map_err(Error::data)
        },
        push_json: |data, json| {
            let value = serde_json::from_str(json).map_err(|error| error.to_string())?;
            data.typed_mut::<Plain<Whole<T>>>().own.push(Whole(Some(value)));
            Ok(())
        },
    }
}

#[inline]
pub fn hash_of<T: Hash + ?Sized>(value: &T, seed: u64) -> u64 {
    foldhash::fast::FixedState::with_seed(seed).hash_one(value)
}
