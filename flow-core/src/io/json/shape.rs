//! Binds fields to the keys that the first stretch of a JSON file has.

use std::collections::{BTreeSet, HashMap, HashSet};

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
        text::{Sample, Stretch, Syntax, TextShape},
    },
    row::Field,
};

#[derive(Serialize, Deserialize)]
pub struct JsonShape {
    is_array: bool,
    /// Each declared field's key, if it was seen.
    keys: Vec<Option<String>>,
    /// The loose names that stand for two keys of one object, which are thus two columns.
    twins: Vec<String>,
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

impl JsonShape {
    pub fn of(sample: Sample<'_>, is_array: bool, fields: &[Field], text: &mut TextShape) -> Result<Self> {
        if is_array {
            text.forbid_seeking();
        }
        let mut names = Vec::new();
        let mut seen = HashSet::new();
        let mut last_objects = HashMap::new();
        let mut twins = BTreeSet::new();
        sample_objects(sample, is_array, &mut |object, key, _| {
            if !seen.contains(key) {
                seen.insert(key.to_owned());
                names.push(key.to_owned());
            }
            if last_objects.insert(loosely(key), object) == Some(object) {
                twins.insert(loosely(key));
            }
        });
        let found = candidates(fields, &names);
        let key = |(field, places): (&Field, &Vec<usize>)| match places.first() {
            Some(&place) if twins.contains(&loosely(field.header)) => {
                only(field, places).map(|_| Some(names[place].clone()))
            }
            Some(&place) => Ok(Some(names[place].clone())),
            // A missing key is null, and may turn up later.
            None if names.is_empty() || field.ty.nullable => Ok(None),
            None => Err(missing(field, &names)),
        };
        let keys = fields.iter().zip(&found).map(key).collect::<Result<_>>()?;
        Ok(Self { is_array, keys, twins: twins.into_iter().collect() })
    }

    pub fn syntax(self, wanted: Wanted<'_>) -> JsonSyntax {
        let key = |&(field, _): &(usize, _)| {
            let header = wanted.fields[field].header;
            let loose = loosely(header);
            let is_alike = |other: &Field| other.header != header && loosely(other.header) == loose;
            let is_free = !wanted.fields.iter().any(is_alike) && !self.twins.contains(&loose);
            WantedKey {
                exact: self.keys[field].as_deref().unwrap_or(header).to_owned(),
                loose: is_free.then_some(loose),
            }
        };
        JsonSyntax { is_array: self.is_array, keys: wanted.used.iter().map(key).collect() }
    }
}
