//! Values from JSON. Numbers are parsed from their own text, so none passes through a float.

use std::borrow::Cow;

use serde_json::value::RawValue;

use super::{
    Style,
    parse::{Parse, Reason, Spelling},
};
use crate::{
    batch::{Builder, Column},
    error::{printable, quoted},
    value::{Kind, Stored, Text, Type, TypedData, with_scalar},
};

pub const MAX_DEPTH: usize = 128;

pub fn is_too_deep(json: &[u8]) -> bool {
    if json.len() <= MAX_DEPTH || memchr::memchr2_iter(b'[', b'{', json).nth(MAX_DEPTH).is_none() {
        return false;
    }
    let mut depth = 0usize;
    let mut in_text = false;
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next().filter(|_| depth <= MAX_DEPTH) {
        match (byte, in_text) {
            (b'"', _) => in_text = !in_text,
            (b'\\', true) => drop(bytes.next()),
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    depth > MAX_DEPTH
}

fn invalid(error: impl std::fmt::Display) -> Reason {
    printable(&error.to_string()).into()
}

/// A JSON string's text, or any other value as it is written.
pub(super) fn text_of(json: &str) -> Result<Cow<'_, str>, Reason> {
    match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) if inner.contains('\\') => serde_json::from_str::<String>(json)
            .map(Cow::from)
            .map_err(|error| format!("is not valid text: {error}").into()),
        inner => Ok(inner.unwrap_or(json).into()),
    }
}

/// Appends one value, or nothing if it fails.
pub(super) fn push(ty: &Type, json: &str, builder: &mut Builder) -> Result<(), Reason> {
    if json == "null" {
        return ty.nullable.then(|| builder.push_null()).ok_or("it holds a null".into());
    }
    let items = || serde_json::from_str::<Vec<&RawValue>>(json).map_err(invalid);
    let column_of = |ty: &Type, items: &[&RawValue]| -> Result<Column, Reason> {
        let mut builder = ty.builder();
        items.iter().try_for_each(|item| push(ty, item.get(), &mut builder))?;
        Ok(builder.finish())
    };
    match &ty.kind {
        Kind::Text => builder.data.typed_mut::<Text>().push(&text_of(json)?),
        Kind::List { item, nest, .. } => {
            let items = column_of(item, &items()?)?;
            builder.append(Column::new(nest(vec![0, items.rows()], items.as_slice()), None).as_slice());
        }
        Kind::Tuple { fields, join, .. } => {
            let items = items()?;
            if items.len() != fields.len() {
                return Err(format!("it has {} items", items.len()).into());
            }
            let columns =
                fields.iter().zip(items).map(|(ty, item)| column_of(ty, &[item])).collect::<Result<Vec<_>, _>>()?;
            builder.append(Column::new(join(&columns), None).as_slice());
        }
        Kind::Custom { push_json, .. } => push_json(&mut *builder.data, json).map_err(invalid)?,
        kind => with_scalar!(kind, T => {
            let spelling = Spelling { style: Style::PLAIN, format: None, is_json: true };
            let value = T::parse(&text_of(json)?, spelling).map_err(|reason| format!("{} {reason}", quoted(json)))?;
            builder.data.typed_mut::<<T as Stored>::Data>().push(value);
        }, _ => unreachable!("every other kind is a scalar")),
    }
    builder.mark_valid();
    Ok(())
}
