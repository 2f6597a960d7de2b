//! Visits the members of one JSON object, leaving their values as text.

use std::{borrow::Cow, fmt};

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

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

pub type Member<'a, 'j> = &'a mut dyn FnMut(&str, &'j str);

/// Gives the reason if this is not one object.
pub fn for_each_member<'j>(json: &'j [u8], member: Member<'_, 'j>) -> Result<(), String> {
    if is_too_deep(json) {
        return Err(format!("the JSON is nested more than {MAX_DEPTH} deep"));
    }
    let text = simdutf8::basic::from_utf8(json).map_err(|error| error.to_string())?;
    let mut parser = serde_json::Deserializer::from_str(text);
    parser.deserialize_map(Members(member)).and_then(|()| parser.end()).map_err(|error| {
        let message = error.to_string();
        let message = message.rsplit_once(" at line ").map_or(&*message, |(message, _)| message);
        format!(
            "this is not one JSON object ({}); `json_lines` reads an object on each line, and `json` an array",
            crate::error::quoted(message)
        )
    })
}

#[derive(serde::Deserialize)]
struct Key<'j>(#[serde(borrow)] Cow<'j, str>);

struct Members<'a, 'j>(Member<'a, 'j>);

impl<'j> Visitor<'j> for Members<'_, 'j> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'j>>(self, mut map: M) -> Result<(), M::Error> {
        while let Some((Key(key), value)) = map.next_entry::<Key<'j>, &'j RawValue>()? {
            (self.0)(&key, value.get());
        }
        Ok(())
    }
}
