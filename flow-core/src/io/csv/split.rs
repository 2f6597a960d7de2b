//! Checks each record's shape, and picks out the cells of the used columns.

use super::{
    dialect::{Dialect, FieldMarks},
    tokens::{Tokens, ends_inside, first_record},
};
use crate::{
    io::{
        cell::{Cells, Parsed, Quoting, Span},
        text::{Splitter, Stretch, Syntax},
    },
    row::Field,
};

const OTHER_DIALECTS: &str =
    "for quotes that are ordinary text use `quoting(false)`, and for `\\\"` use `escape('\\\\')`";

pub struct CsvSyntax {
    pub dialect: Dialect,
    /// The fields in a record.
    pub width: usize,
    pub has_header: bool,
    /// Whether every row ends in a separator, though the header does not. `width` counts that field.
    pub has_trailing: bool,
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

    fn parse(&self, field: &Field, cells: Cells<'_>) -> Parsed {
        self.dialect.parse(field, cells)
    }

    fn ends_inside(&self, lines: &[u8], starts_inside: bool) -> bool {
        ends_inside(lines, self.dialect.marks, starts_inside)
    }

    fn rest_of_record(&self, lines: &[u8]) -> Option<usize> {
        first_record(&mut Tokens::default(), lines, self.dialect.marks, true).map(|record| record.next)
    }

    fn is_blank(&self, record: &str) -> bool {
        record.split(char::from(self.dialect.marks.separator)).all(|field| matches!(field.trim(), "" | "\"\""))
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
        tokens.read(bytes, syntax.dialect.marks, false);
        firsts.clear();
        let mut misplaced = &tokens.misplaced[..];
        for record in tokens.records(bytes).take_while(|record| (record.span.start as usize) < stop) {
            let span = record.span;
            let fields = record.ends.len();
            stretch.used = record.next;
            if misplaced.first().is_some_and(|&offset| offset < span.end) {
                misplaced = &misplaced[misplaced.partition_point(|&offset| offset < span.end)..];
                stretch.faults.push((
                    span,
                    format!("text follows a closing quote; a quote inside quotes must be doubled; {OTHER_DIALECTS}"),
                ));
            } else if fields != syntax.width {
                stretch.faults.push((span, syntax.wrong_width(fields)));
            } else if syntax.has_trailing && !record.ends_in_nothing(bytes) {
                stretch.faults.push((
                    span,
                    "the row has a value after the header's last column, where the others have none".into(),
                ));
            } else if span.len() >= fields || syntax.allows_empty_rows {
                stretch.records.push(span);
                firsts.push(record.first as u32);
            }
        }
        if tokens.has_inner_lines && stretch.records.iter().any(|record| syntax.swallows_rows(&bytes[record.range()])) {
            stretch.warning = Some(
                "a quoted field holds lines that look like whole rows; if its quotes are ordinary text, use `quoting(false)`",
            );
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

    fn ending(&self, rest: &[u8]) -> Option<String> {
        let reason = match self.syntax.dialect.marks {
            _ if rest.is_empty() => return None,
            FieldMarks { has_quotes: false, .. } => "the text ends in an escape",
            _ => &format!("a quote is opened and never closed; {OTHER_DIALECTS}"),
        };
        Some(reason.to_owned())
    }
}

impl CsvSyntax {
    /// Whether each of a record's lines would be a row by itself, mostly with numbers where the first has them.
    fn swallows_rows(&self, record: &[u8]) -> bool {
        if self.width < 2 || memchr::memchr2(b'\n', b'\r', record).is_none() {
            return false;
        }
        let is_number = |cell: &[u8]| cell.first().is_some_and(u8::is_ascii_digit) && !cell.contains(&b' ');
        let kinds =
            |line: &[u8]| line.split(|&byte| byte == self.dialect.marks.separator).map(is_number).collect::<Vec<_>>();
        let mut lines = record.split(|byte| matches!(byte, b'\n' | b'\r')).filter(|line| !line.is_empty()).map(kinds);
        let first = lines.next().unwrap_or_default();
        let numbers = first.iter().filter(|is_number| **is_number).count();
        let shared = |line: &[bool]| first.iter().zip(line).filter(|(own, other)| **own && **other).count();
        let is_alike = |line: Vec<bool>| line.len() == self.width && shared(&line) * 2 >= numbers;
        first.len() == self.width && lines.all(is_alike)
    }

    #[cold]
    fn wrong_width(&self, fields: usize) -> String {
        if self.has_trailing && fields + 1 == self.width {
            return "the row does not end in a separator, as the others do".to_owned();
        }
        let plural = if fields == 1 { "" } else { "s" };
        let model = if self.has_header { "the header" } else { "the first row" };
        let cure = if fields > self.width {
            "put quotes around text that holds the separator"
        } else {
            "complete or remove the row"
        };
        format!(
            "the row has {fields} field{plural}, but {model} has {}; {cure}, or set such rows aside with `rejects(path)`",
            self.width - usize::from(self.has_trailing)
        )
    }
}
