//! What the first stretch of a CSV file settles: the header, the separator, and how numbers and
//! dates are spelt.

use serde::{Deserialize, Serialize};

use super::{
    split::CsvSyntax,
    tokens::{Record, Tokens, first_record},
};
use crate::{
    error::{Error, ErrorKind, Result},
    io::{
        cell::{Evidence, unquote},
        columns::{Wanted, bind, candidates},
        format::FileSpec,
        lines::split_lines,
        text::{Sample, TextShape, count_lines},
    },
    row::Field,
};

/// The header is looked for in this many lines.
const HEADER_LINES: usize = 100;

#[derive(Serialize, Deserialize)]
pub struct CsvShape {
    separator: u8,
    width: usize,
    has_header: bool,
    is_spaced: bool,
    /// Of each declared field.
    places: Vec<usize>,
}

/// A line read as a header under one separator.
struct Candidate {
    separator: u8,
    names: Vec<String>,
    /// Where it starts and where the next record does.
    start: usize,
    next: usize,
}

fn texts(record: &Record<'_>, bytes: &[u8]) -> Vec<String> {
    let text = |at| unquote(&String::from_utf8_lossy(&bytes[record.field(at).range()])).into_owned();
    (0..record.ends.len()).map(text).collect()
}

/// Each of the first lines that is not blank, under each separator. A title may hold a lone
/// quote, so every line is read afresh.
fn header_candidates<'a>(bytes: &'a [u8], separators: &'a [u8]) -> impl Iterator<Item = Candidate> + 'a {
    let starts = split_lines(bytes, usize::MAX).take(HEADER_LINES).map(|(line, _)| line.start as usize);
    let mut tokens = Tokens::default();
    starts.flat_map(|start| separators.iter().map(move |&separator| (start, separator))).filter_map(
        move |(start, separator)| {
            let record = first_record(&mut tokens, &bytes[start..], separator, false)?;
            let names = texts(&record, &bytes[start..]);
            let is_blank = names.iter().all(|name| name.trim().is_empty());
            (!is_blank).then(|| Candidate { separator, names, start, next: start + record.next })
        },
    )
}

impl CsvShape {
    pub fn of(
        sample: Sample<'_>,
        spec: &FileSpec,
        separators: &[u8],
        fields: &[Field],
        text: &mut TextShape,
    ) -> Result<Self> {
        let bytes = sample.bytes;
        let (mut shape, skipped) = match spec.header {
            true => Self::by_header(sample, separators, fields)?,
            false => (Self::by_position(bytes, separators, fields.len())?, 0),
        };
        text.skipped = (skipped, count_lines(&bytes[..skipped]));
        let bytes = &bytes[skipped..];
        let mut tokens = Tokens::default();
        tokens.read(bytes, shape.separator, false);
        // One column of numbers with commas in it has no separator to find.
        let has_commas = || tokens.records(bytes).any(|record| record.ends.len() > 1);
        if shape.width == 1
            && separators.len() > 1
            && fields.iter().all(|field| field.ty.kind.is_number())
            && has_commas()
        {
            shape.separator = b';';
            tokens.read(bytes, shape.separator, false);
        }

        let is_spaced = |record: Record<'_>| {
            (1..record.ends.len()).all(|at| matches!(bytes[record.field(at).range()], [] | [b' ', ..]))
        };
        shape.is_spaced =
            shape.is_spaced && tokens.records(bytes).filter(|record| record.ends.len() == shape.width).all(is_spaced);

        let mut evidence = Evidence::default();
        let text_of = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let is_whole =
            |record: &Record<'_>| record.ends.len() == shape.width && record.span.end as usize <= text_of.len();
        let telling: Vec<_> =
            fields.iter().zip(&shape.places).filter(|(field, _)| Evidence::can_come_from(field)).collect();
        for record in tokens.records(bytes).filter(is_whole) {
            telling
                .iter()
                .for_each(|&(field, &place)| evidence.note(field, record.field(place).of(text_of).trim_matches('"')));
        }
        text.style = evidence.style(spec, shape.separator == b',');
        Ok(shape)
    }

    fn by_header(sample: Sample<'_>, separators: &[u8], fields: &[Field]) -> Result<(Self, usize)> {
        let mut best: Option<((usize, usize), Candidate)> = None;
        for candidate in header_candidates(sample.bytes, separators) {
            let found = candidates(fields, &candidate.names).iter().filter(|places| !places.is_empty()).count();
            let score = (found, candidate.names.len());
            if best.as_ref().is_none_or(|(best, _)| score > *best) {
                best = Some((score, candidate));
            }
            if found == fields.len() {
                break;
            }
        }
        let Some((_, Candidate { separator, names, start, next })) = best else { return Err(no_header(sample)) };
        let has_bad_bytes =
            str::from_utf8(&sample.bytes[start..next]).is_err() || sample.bytes[start..next].contains(&0);
        if has_bad_bytes {
            let line = count_lines(&sample.bytes[..start]) + 1;
            return Err(Error::data(format_args!(
                "line {line} is not UTF-8 text; name the file's encoding, as in `encoding(\"windows-1252\")`, or its format"
            )));
        }
        Ok((
            Self {
                separator,
                width: names.len(),
                has_header: true,
                is_spaced: is_spaced(&names),
                places: bind(fields, &names)?,
            },
            next,
        ))
    }

    fn by_position(bytes: &[u8], separators: &[u8], count: usize) -> Result<Self> {
        let mut firsts: Vec<_> = header_candidates(bytes, separators).take(separators.len()).collect();
        firsts.sort_by_key(|first| (first.names.len() != count, std::cmp::Reverse(first.names.len())));
        let (separator, width) =
            firsts.first().map_or((separators[0], count), |first| (first.separator, first.names.len()));
        if width != count {
            let message = format_args!(
                "with no header, a row needs a field for each of the {count} columns, and the first has {width}"
            );
            return Err(Error::new(ErrorKind::Schema, message));
        }
        Ok(Self { separator, width, has_header: false, is_spaced: false, places: (0..count).collect() })
    }

    pub fn syntax(self, wanted: Wanted<'_>) -> CsvSyntax {
        CsvSyntax {
            separator: self.separator,
            width: self.width,
            has_header: self.has_header,
            is_spaced: self.is_spaced,
            places: wanted.used.iter().map(|&(field, _)| self.places[field]).collect(),
            allows_empty_rows: wanted.fields.iter().all(|field| field.ty.nullable),
        }
    }
}

fn is_spaced(names: &[String]) -> bool {
    !names[0].starts_with(' ') && names[1..].iter().all(|name| name.starts_with(' '))
}

fn no_header(sample: Sample<'_>) -> Error {
    Error::data(match sample {
        Sample { bytes, is_whole: true } if bytes.iter().all(u8::is_ascii_whitespace) => {
            "the file is empty: it has no header"
        }
        _ => "there is no header in the first 100 lines or the first MiB; look for a quote that is never closed",
    })
}

/// With no schema to go by: the separator, the header and the rows of the widest regular table.
pub fn guess_table(sample: Sample<'_>, separators: &[u8]) -> Result<(u8, Vec<String>, Vec<Vec<String>>)> {
    let bytes = sample.bytes;
    let mut tokens = Tokens::default();
    let mut regularity = |candidate: &Candidate| {
        let rest = &bytes[candidate.next..bytes.len().min(candidate.next + (32 << 10))];
        tokens.read(rest, candidate.separator, false);
        let rows = tokens.records(rest).take(HEADER_LINES).filter(|row| row.span.len() >= row.ends.len());
        let (alike, all) = rows
            .fold((0, 0), |(alike, all), row| (alike + usize::from(row.ends.len() == candidate.names.len()), all + 1));
        let named = candidate.names.iter().filter(|name| !name.trim().is_empty()).count();
        let is_full = named * 2 > candidate.names.len();
        (
            is_full && alike * 10 >= all * 9 && (all > 0 || candidate.start == 0),
            candidate.names.len(),
            std::cmp::Reverse(candidate.start),
        )
    };
    let header = header_candidates(bytes, separators).min_by_key(|candidate| std::cmp::Reverse(regularity(candidate)));
    let Candidate { separator, names, next, .. } = header.ok_or_else(|| no_header(sample))?;
    let rest = &bytes[next..];
    tokens.read(rest, separator, false);
    let rows = tokens.records(rest).filter(|row| row.ends.len() == names.len() && row.span.len() >= names.len());
    let rows = rows.map(|row| texts(&row, rest)).collect();
    Ok((separator, names, rows))
}
