//! What `#[derive(Value)]` builds on: a user's type goes to files as JSON, through serde.

use std::{
    hash::{BuildHasher, Hash},
    sync::LazyLock,
};

use super::{Kind, Plain, Type, Value, Whole};
use crate::{
    codec,
    error::{Error, Result},
};

/// `by_name` marks a fieldless enum, which files hold as a bare variant name.
pub fn custom_kind<T: Value>(by_name: bool, skipped: Option<&'static str>) -> Kind {
    Kind::Custom {
        by_name,
        skipped,
        to_json: |values, row, out| to_json(&Plain::<Whole<T>>::items(values)[row].0, out),
        push_json: |data, json| {
            let value = serde_json::from_str(json).map_err(|error| error.to_string())?;
            data.typed_mut::<Plain<Whole<T>>>().own.push(Whole(Some(value)));
            Ok(())
        },
    }
}

/// Refuses a value that would read back as another.
fn to_json<T: Value>(value: &Option<T>, out: &mut Vec<u8>) -> Result<()> {
    static ROUNDS_DECIMALS: LazyLock<bool> = LazyLock::new(codec::rounds_decimals);
    let start = out.len();
    serde_json::to_writer(&mut *out, value).map_err(Error::data)?;
    if let Some(number) = memchr::memmem::find(&out[start..], b"null").and_then(|_| codec::non_finite(value)) {
        let ty = Type::of::<T>();
        return Err(Error::data(format_args!(
            "a `{ty}` is written as JSON, which has no {number}; keep that float in a column of its own"
        )));
    }
    if *ROUNDS_DECIMALS {
        codec::decode::<Option<T>>(&mut &codec::to_bytes(value)?[..])?;
    }
    Ok(())
}

#[inline]
pub fn hash_of<T: Hash + ?Sized>(value: &T, seed: u64) -> u64 {
    foldhash::fast::FixedState::with_seed(seed).hash_one(value)
}
