//! Binds fields to the keys that the first stretch of a JSON file has.

use serde::{Deserialize, Serialize};

use super::{
    object::for_each_member,
    split::{JsonSyntax, WantedKey},
};
use crate::{
    error::Result,
    io::{
        Wanted,
        columns::{candidates, loosely, missing, only},
        text::{Sample, Stretch, Syntax, TextLayout},
    },
    row::Field,
};

#[derive(Serialize, Deserialize)]
pub struct Layout {
    is_array: bool,
    /// Each declared field's key, if it was seen.
    keys: Vec<Option<String>>,
}

/// Calls `member` with the number of each whole object in the sample, and each key and value in it.
/// Gives the number of objects.
pub fn sample_objects<'j>(sample: Sample<'j>, is_array: bool, member: &mut dyn FnMut(usize, &str, &'j str)) -> usize {
    let mut stretch = Stretch::default();
    JsonSyntax { is_array, keys: Vec::new() }.splitter().split(sample.bytes, usize::MAX, &mut stretch);
    for (number, record) in stretch.records.iter().enumerate() {
        for_each_member(&sample.bytes[record.range()], &mut |key, value| member(number, key, value))
            .expect("it was split");
    }
    stretch.records.len()
}

impl Layout {
    pub fn of(sample: Sample<'_>, is_array: bool, fields: &[Field], text: &mut TextLayout) -> Result<Self> {
        if is_array {
            text.forbid_seeking();
        }
        let (mut names, mut seen) = (Vec::new(), std::collections::HashSet::new());
        sample_objects(sample, is_array, &mut |_, key, _| {
            if !seen.contains(key) {
                seen.insert(key.to_owned());
                names.push(key.to_owned());
            }
        });
        let found = candidates(fields, &names);
        let key = |(field, places): (&Field, &Vec<usize>)| match only(field, places)? {
            Some(place) => Ok(Some(names[place].clone())),
            // A missing key is null, and may turn up later.
            None if names.is_empty() || field.ty.nullable => Ok(None),
            None => Err(missing(field, &names)),
        };
        Ok(Self { is_array, keys: fields.iter().zip(&found).map(key).collect::<Result<_>>()? })
    }

    pub fn syntax(self, wanted: Wanted<'_>) -> JsonSyntax {
        let key = |&(field, _): &(usize, _)| {
            let header = wanted.fields[field].header;
            let is_alike = |other: &Field| other.header != header && loosely(other.header) == loosely(header);
            match &self.keys[field] {
                Some(key) => WantedKey::Exact(key.clone()),
                None if wanted.fields.iter().any(is_alike) => WantedKey::Exact(header.to_owned()),
                None => WantedKey::Loose(loosely(header)),
            }
        };
        JsonSyntax { is_array: self.is_array, keys: wanted.used.iter().map(key).collect() }
    }
}
