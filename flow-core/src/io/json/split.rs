//! Finds the objects of a JSON text, and the used values in each.

use super::object::for_each_member;
use crate::io::{
    cell::{MAX_DEPTH, Quoting, Span},
    columns::loosely,
    lines::split_lines,
    text::{Splitter, Stretch, Syntax},
};

pub struct JsonSyntax {
    /// Whether records are the items of an array, not lines.
    pub is_array: bool,
    pub keys: Vec<WantedKey>,
}

pub struct WantedKey {
    pub exact: String,
    /// What an object that lacks it may spell it like, unless that is another column's name.
    pub loose: Option<String>,
}

impl Syntax for JsonSyntax {
    fn quoting(&self) -> Quoting {
        Quoting::Json
    }

    fn splitter(&self) -> Box<dyn Splitter + '_> {
        Box::new(JsonSplitter { syntax: self, expecting: Expecting::Start, cells: Vec::new() })
    }
}

/// Where the reading of an array stands.
#[derive(Clone, Copy, PartialEq)]
enum Expecting {
    Start,
    FirstItem,
    Item,
    Comma,
    Nothing,
    /// There is no array, just one object after another.
    Objects,
}

struct JsonSplitter<'a> {
    syntax: &'a JsonSyntax,
    expecting: Expecting,
    cells: Vec<Span>,
}

impl Splitter for JsonSplitter<'_> {
    fn split(&mut self, bytes: &[u8], stop: usize, stretch: &mut Stretch) {
        if self.syntax.is_array {
            return self.split_array(bytes, stretch);
        }
        for (line, next) in split_lines(bytes, stop) {
            if !bytes[line.range()].trim_ascii().is_empty() {
                self.add(bytes, line, stretch);
            }
            stretch.used = next;
        }
    }

    fn ending(&self, rest: &[u8]) -> Option<(usize, &'static str)> {
        match self.expecting {
            _ if !self.syntax.is_array => None,
            Expecting::Start => Some((0, "the file is empty: it has no JSON array")),
            Expecting::Nothing | Expecting::Objects if rest.is_empty() => None,
            _ => Some((0, "the JSON ends too early: a bracket or a quote is never closed")),
        }
    }
}

impl JsonSplitter<'_> {
    fn split_array(&mut self, bytes: &[u8], stretch: &mut Stretch) {
        use Expecting::*;
        while let Some(&byte) = bytes.get(stretch.used) {
            let (len, next) = match (self.expecting, byte) {
                (state, b' ' | b'\t' | b'\r' | b'\n') => (1, state),
                (Start, b'[') => (1, FirstItem),
                (FirstItem | Comma, b']') => (1, Nothing),
                (Comma, b',') => (1, Item),
                (state @ (Start | FirstItem | Item | Objects), b'{') => match object_len(&bytes[stretch.used..]) {
                    Ok(Some(len)) => {
                        self.add(bytes, Span::new(stretch.used, stretch.used + len), stretch);
                        (len, if matches!(state, Start | Objects) { Objects } else { Comma })
                    }
                    Ok(None) => return,
                    Err(reason) => return stretch.fatal = Some(reason),
                },
                (Comma, _) => return stretch.fatal = Some("a comma or a closing bracket is missing here".into()),
                (Nothing, _) => return stretch.fatal = Some("text follows the end of the array".into()),
                _ => return stretch.fatal = Some("expected an object here: `json` reads an array of objects".into()),
            };
            stretch.used += len;
            self.expecting = next;
        }
    }

    fn add(&mut self, bytes: &[u8], record: Span, stretch: &mut Stretch) {
        let keys = &self.syntax.keys;
        let cells = &mut self.cells;
        let mut repeated = None;
        cells.clear();
        cells.resize(keys.len(), Span::default());
        let mut fill = |cell: &mut Span, key: &str, value: &str| {
            let start = value.as_ptr().addr() - bytes.as_ptr().addr();
            if std::mem::replace(cell, Span::new(start, start + value.len())).end > 0 {
                repeated = Some(format!("the key {} is there twice", crate::error::quoted(key)));
            }
        };
        let mut has_others = false;
        let mut parsed = for_each_member(&bytes[record.range()], &mut |key, value| {
            let own = cells.iter_mut().zip(keys).filter(|(_, wanted)| wanted.exact == key);
            has_others |= own.map(|(cell, _)| fill(cell, key, value)).count() == 0;
        });
        let mut lacking: Vec<_> = cells
            .iter_mut()
            .zip(keys)
            .filter(|(cell, wanted)| has_others && cell.end == 0 && wanted.loose.is_some())
            .collect();
        if parsed.is_ok() && !lacking.is_empty() {
            parsed = for_each_member(&bytes[record.range()], &mut |key, value| {
                let loose = Some(loosely(key));
                lacking
                    .iter_mut()
                    .filter(|(_, wanted)| wanted.loose == loose)
                    .for_each(|(cell, _)| fill(cell, key, value));
            });
        }
        match parsed.err().or(repeated) {
            Some(reason) => stretch.faults.push((record, reason)),
            None => {
                stretch.records.push(record);
                stretch.cells.iter_mut().zip(&*cells).for_each(|(column, &cell)| column.push(cell));
            }
        }
    }
}

/// The length of the object at the start of `bytes`, if it ends in them.
fn object_len(bytes: &[u8]) -> Result<Option<usize>, String> {
    let mut depth = 0;
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        at += 1;
        match byte {
            b'{' | b'[' if depth == MAX_DEPTH => return Err(format!("the JSON is nested more than {MAX_DEPTH} deep")),
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 1 => return Ok(Some(at)),
            b'}' | b']' => depth -= 1,
            b'"' => loop {
                let Some(offset) = bytes.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) else {
                    return Ok(None);
                };
                let is_escape = bytes[at + offset] == b'\\';
                at += offset + 1 + usize::from(is_escape);
                if !is_escape {
                    break;
                }
            },
            _ => {}
        }
    }
    Ok(None)
}
