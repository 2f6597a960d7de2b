//! Checks each record's shape, and picks out the cells of the used columns.

use super::tokens::{Tokens, ends_inside, first_record};
use crate::io::{
    cell::{Quoting, Span},
    text::{Splitter, Stretch, Syntax},
};

pub struct CsvSyntax {
    pub separator: u8,
    /// The fields in a record.
    pub width: usize,
    pub has_header: bool,
    /// Whether a space follows every separator, and so is part of it.
    pub is_spaced: bool,
    /// The place of each used column.
    pub places: Vec<usize>,
    /// Whether a record of empty fields is a row of nulls, and not just a gap.
    pub allows_empty_rows: bool,
}

impl Syntax for CsvSyntax {
    fn quoting(&self) -> Quoting {
        Quoting::Csv
    }

    fn splitter(&self) -> Box<dyn Splitter + '_> {
        Box::new(CsvSplitter { syntax: self, tokens: Tokens::default(), firsts: Vec::new() })
    }

    fn ends_inside(&self, lines: &[u8], starts_inside: bool) -> bool {
        ends_inside(lines, self.separator, starts_inside)
    }

    fn rest_of_record(&self, lines: &[u8]) -> Option<usize> {
        first_record(&mut Tokens::default(), lines, self.separator, true).map(|record| record.next)
    }

    fn is_blank(&self, record: &str) -> bool {
        record.split(char::from(self.separator)).all(|field| matches!(field.trim(), "" | "\"\""))
    }
}

struct CsvSplitter<'a> {
    syntax: &'a CsvSyntax,
    tokens: Tokens,
    /// For each good record, the number of its first field.
    firsts: Vec<u32>,
}

impl Splitter for CsvSplitter<'_> {
    fn split(&mut self, bytes: &[u8], stop: usize, stretch: &mut Stretch) {
        let Self { syntax, tokens, firsts } = self;
        tokens.read(bytes, syntax.separator, false);
        firsts.clear();
        let mut misplaced = &tokens.misplaced[..];
        for record in tokens.records(bytes).take_while(|record| (record.span.start as usize) < stop) {
            let span = record.span;
            let fields = record.ends.len();
            stretch.used = record.next;
            if misplaced.first().is_some_and(|&offset| offset < span.end) {
                misplaced = &misplaced[misplaced.partition_point(|&offset| offset < span.end)..];
                stretch
                    .faults
                    .push((span, "text follows a closing quote; a quote inside quotes must be doubled".into()));
            } else if fields != syntax.width {
                stretch.faults.push((span, syntax.wrong_width(fields)));
            } else if span.len() >= fields || syntax.allows_empty_rows {
                stretch.records.push(span);
                firsts.push(record.first as u32);
            }
        }
        let ends = &tokens.field_ends[..];
        for (cells, &place) in stretch.cells.iter_mut().zip(&syntax.places) {
            if place == 0 {
                let cell = |(&first, record): (&u32, &Span)| Span { start: record.start, end: ends[first as usize] };
                cells.extend(firsts.iter().zip(&stretch.records).map(cell));
            } else {
                let cell = |&first: &u32| {
                    let pair = &ends[first as usize + place - 1..][..2];
                    Span { start: pair[0] + 1, end: pair[1] }
                };
                cells.extend(firsts.iter().map(cell));
                if syntax.is_spaced {
                    cells.iter_mut().for_each(|cell| cell.start += u32::from(bytes[cell.range()].starts_with(b" ")));
                }
            }
        }
    }

    fn ending(&self, rest: &[u8]) -> Option<(usize, &'static str)> {
        (!rest.is_empty()).then_some((0, "a quote is opened and never closed"))
    }
}

impl CsvSyntax {
    #[cold]
    fn wrong_width(&self, fields: usize) -> String {
        let plural = if fields == 1 { "" } else { "s" };
        let model = if self.has_header { "the header" } else { "the first row" };
        let cure = if fields > self.width {
            "put quotes around text that holds the separator"
        } else {
            "complete or remove the row"
        };
        format!(
            "the row has {fields} field{plural}, but {model} has {}; {cure}, or set such rows aside with `rejects(path)`",
            self.width
        )
    }
}
