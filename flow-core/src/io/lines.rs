//! Lines of text: each is a row with one column.

use super::{
    cell::{Quoting, Span},
    text::{Splitter, Stretch, Syntax, line_after},
};
use crate::{
    error::{Error, ErrorKind, Result},
    row::Field,
};

pub fn check(fields: &[Field]) -> Result<()> {
    match fields.len() {
        1 => Ok(()),
        count => Err(Error::new(ErrorKind::Schema, format_args!("`lines` takes a row with one column, not {count}"))),
    }
}

/// The whole lines that start before `stop`, each with the start of the next.
pub fn split_lines(bytes: &[u8], stop: usize) -> impl Iterator<Item = (Span, usize)> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let end = start + memchr::memchr2(b'\n', b'\r', &bytes[start..]).filter(|_| start < stop)?;
        let line = Span::new(std::mem::replace(&mut start, line_after(bytes, end)), end);
        Some((line, start))
    })
}

pub struct LineSyntax;

impl Syntax for LineSyntax {
    fn quoting(&self) -> Quoting {
        Quoting::None
    }

    fn splitter(&self) -> Box<dyn Splitter + '_> {
        Box::new(Self)
    }
}

impl Splitter for LineSyntax {
    fn split(&mut self, bytes: &[u8], stop: usize, stretch: &mut Stretch) {
        for (line, next) in split_lines(bytes, stop) {
            stretch.records.push(line);
            stretch.used = next;
        }
        stretch.cells.iter_mut().for_each(|cells| cells.extend(&stretch.records));
    }
}
