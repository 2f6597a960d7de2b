//! What the first stretch of a CSV file settles: the header, the separator, and how numbers and
//! dates are spelt.

use serde::{Deserialize, Serialize};

use super::{
    dialect::{Dialect, FieldMarks},
    split::CsvSyntax,
    tokens::{Record, Tokens, first_record},
};
use crate::{
    error::{Error, ErrorKind, Result},
    io::{
        cell::Evidence,
        columns::{HEADER_LINES, Sought, Wanted},
        format::FileSpec,
        lines::split_lines,
        text::{Sample, TextShape, count_lines},
    },
    row::Field,
};

#[derive(Serialize, Deserialize)]
pub struct CsvShape {
    dialect: Dialect,
    width: usize,
    has_header: bool,
    has_trailing: bool,
    is_spaced: bool,
    /// Of each declared field.
    places: Vec<Option<usize>>,
}

/// A line read as a header under one separator.
pub struct Candidate {
    pub marks: FieldMarks,
    pub names: Vec<String>,
    /// Where it starts and where the next record does.
    pub start: usize,
    pub next: usize,
}

/// Each of the first lines that is not blank, under each separator. A title may hold a lone
/// quote, so every line is read afresh.
pub fn header_candidates<'a>(bytes: &'a [u8], choices: &'a [FieldMarks]) -> impl Iterator<Item = Candidate> + 'a {
    let starts = split_lines(bytes, usize::MAX).take(HEADER_LINES).map(|(line, _)| line.start as usize);
    let mut tokens = Tokens::default();
    starts.flat_map(|start| choices.iter().map(move |&marks| (start, marks))).filter_map(move |(start, marks)| {
        let rest = &bytes[start..];
        let record = first_record(&mut tokens, rest, marks, false)?;
        let name = |at| marks.text(&String::from_utf8_lossy(&rest[record.field(at).range()])).into_owned();
        let names: Vec<_> = (0..record.ends.len()).map(name).collect();
        let is_blank = names.iter().all(|name| name.trim().is_empty() && !name.contains(['\n', '\r']));
        (!is_blank).then(|| Candidate { marks, names, start, next: start + record.next })
    })
}

/// The first line, under each separator, the widest first.
pub fn first_lines(bytes: &[u8], choices: &[FieldMarks]) -> Vec<Candidate> {
    let mut firsts: Vec<_> = header_candidates(bytes, choices).take(choices.len()).collect();
    firsts.sort_by_key(|first| std::cmp::Reverse(first.names.len()));
    firsts
}

impl CsvShape {
    pub fn of(
        sample: Sample<'_>,
        spec: &FileSpec,
        choices: &[FieldMarks],
        sought: &Sought<'_>,
        text: &mut TextShape,
    ) -> Result<Self> {
        let mut tokens = Tokens::default();
        let (mut shape, skipped) = if spec.header {
            let header = find_header(sample, choices, sought)?;
            let places = sought.bind(&header.names)?;
            (Self::under(&header, &sample.bytes[header.next..], &mut tokens, spec, places), header.next)
        } else {
            let shape = Self::by_position(sample.bytes, spec, choices, sought)?;
            tokens.read(sample.bytes, shape.dialect.marks, false);
            (shape, 0)
        };
        text.skipped = (skipped, count_lines(&sample.bytes[..skipped]));
        text.bound(&shape.places);
        // Whether a line end is escaped cannot be told from the line after it.
        if shape.dialect.marks.escape.is_some() {
            text.forbid_seeking();
        }

        let bytes = &sample.bytes[skipped..];
        let held = || sought.fields.iter().zip(&shape.places).filter_map(|(field, place)| Some((field, (*place)?)));
        // One column of numbers with commas in it has no separator to find.
        let has_commas = || tokens.records(bytes).any(|record| record.ends.len() > 1);
        if shape.width == 1 && choices.len() > 1 && held().all(|(field, _)| field.ty.kind.is_number()) && has_commas() {
            shape.dialect.marks.separator = b';';
            tokens.read(bytes, shape.dialect.marks, false);
        }

        let evidence =
            shape.evidence(bytes, &tokens, held().filter(|(field, _)| Evidence::can_come_from(field)).collect());
        text.style = evidence.style(spec.style(), shape.dialect.marks.separator == b',');
        Ok(shape)
    }

    /// What the cells of some fields, each with its place, show of their spelling.
    fn evidence(&self, rows: &[u8], tokens: &Tokens, fields: Vec<(&Field, usize)>) -> Evidence {
        let FieldMarks { separator, escape, .. } = self.dialect.marks;
        let occurs = |byte| memchr::memchr(byte, rows).is_some();
        let mut evidence =
            Evidence::new(|byte| occurs(byte) && (byte != separator || escape.is_some() || occurs(b'"')));
        let text = simdutf8::basic::from_utf8(rows)
            .unwrap_or_else(|_| rows.utf8_chunks().next().map_or("", |chunk| chunk.valid()));
        let is_whole = |record: &Record<'_>| record.ends.len() == self.width && record.span.end as usize <= text.len();
        for record in tokens.records(rows).filter(is_whole) {
            for &(field, place) in &fields {
                if evidence.may_learn_from(field, &rows[record.field(place).range()]) {
                    evidence.note(field, record.field(place).of(text).trim_matches('"'));
                }
            }
        }
        evidence
    }

    /// The shape of the `rows` that follow a header. Either may end in a separator that the other lacks.
    /// It leaves the rows read into `tokens`.
    pub fn under(
        header: &Candidate,
        rows: &[u8],
        tokens: &mut Tokens,
        spec: &FileSpec,
        places: Vec<Option<usize>>,
    ) -> Self {
        let Candidate { marks, names, .. } = header;
        tokens.read(rows, *marks, false);
        let records = || tokens.records(rows).filter(|record| record.span.len() >= record.ends.len());
        let is_spare = |last: &String| last.trim().is_empty() && !places.contains(&Some(names.len() - 1));
        let with_width = |width| records().filter(|record| record.ends.len() == width).count();
        let width = match records().next() {
            Some(first) if first.ends.len() == names.len() => names.len(),
            Some(first) if with_width(first.ends.len()) <= with_width(names.len()) => names.len(),
            Some(first) if first.ends.len() == names.len() + 1 && first.ends_in_nothing(rows) => names.len() + 1,
            Some(first) if first.ends.len() + 1 == names.len() && names.last().is_some_and(is_spare) => names.len() - 1,
            _ => names.len(),
        };
        let is_spaced = |record: Record<'_>| {
            (1..record.ends.len()).all(|at| matches!(rows[record.field(at).range()], [] | [b' ', ..]))
        };
        let has_spaces = !names[0].starts_with(' ') && names[1..].iter().all(|name| name.starts_with(' '));
        Self {
            has_header: true,
            has_trailing: width > names.len(),
            is_spaced: has_spaces && records().filter(|record| record.ends.len() == width).all(is_spaced),
            ..Self::bare(*marks, width, spec, places)
        }
    }

    /// With no header.
    pub fn bare(marks: FieldMarks, width: usize, spec: &FileSpec, places: Vec<Option<usize>>) -> Self {
        let dialect = Dialect { marks, null_values: spec.null_values.clone() };
        Self { dialect, width, has_header: false, has_trailing: false, is_spaced: false, places }
    }

    fn by_position(bytes: &[u8], spec: &FileSpec, choices: &[FieldMarks], sought: &Sought<'_>) -> Result<Self> {
        let count = sought.fields.iter().filter(|field| !field.is_path).count();
        let mut lines: Vec<_> =
            first_lines(bytes, choices).iter().map(|first| (first.marks, first.names.len())).collect();
        lines.extend(lines.is_empty().then_some((choices[0], count)));
        let fitting =
            |&(marks, width): &(FieldMarks, usize)| Some(Self::bare(marks, width, spec, sought.bind_in_order(width)?));
        // Fields give way only under the separator that splits the line most.
        fitting(lines.iter().find(|&&(_, width)| width == count).unwrap_or(&lines[0])).ok_or_else(|| {
            let message = format_args!(
                "with no header, a row needs a field for each of the {count} columns, and the first has {}",
                lines[0].1
            );
            Error::new(ErrorKind::Schema, message)
        })
    }

    pub fn syntax(self, wanted: Wanted<'_>) -> CsvSyntax {
        let places = wanted.used.iter().filter_map(|&(field, _)| self.places[field]).collect();
        let allows_empty_rows =
            wanted.fields.iter().zip(&self.places).all(|(field, place)| field.ty.nullable || place.is_none());
        let is_dump = self.dialect.marks.is_dump();
        self.syntax_at(places, allows_empty_rows || is_dump)
    }

    pub fn syntax_at(self, places: Vec<usize>, allows_empty_rows: bool) -> CsvSyntax {
        let Self { dialect, width, has_header, has_trailing, is_spaced, .. } = self;
        CsvSyntax { dialect, width, has_header, has_trailing, is_spaced, places, allows_empty_rows }
    }
}

fn find_header(sample: Sample<'_>, choices: &[FieldMarks], sought: &Sought<'_>) -> Result<Candidate> {
    let header = sought.header_among(header_candidates(sample.bytes, choices), |line| (&line.names, line.start));
    let header = header.ok_or_else(|| no_header(sample))?;
    let bytes = &sample.bytes[header.start..header.next];
    if str::from_utf8(bytes).is_err() || bytes.contains(&0) {
        let line = count_lines(&sample.bytes[..header.start]) + 1;
        return Err(Error::data(format_args!(
            "line {line} is not UTF-8 text; name the file's encoding, as in `encoding(\"windows-1252\")`, or its format"
        )));
    }
    Ok(header)
}

pub fn no_header(sample: Sample<'_>) -> Error {
    Error::data(match sample {
        Sample { bytes, is_whole: true } if bytes.iter().all(u8::is_ascii_whitespace) => {
            "the file is empty: it has no header"
        }
        _ => "there is no header in the first 100 lines or the first MiB; look for a quote that is never closed",
    })
}
