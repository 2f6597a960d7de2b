//! Suggests a row type for a file.

use std::fmt::Write;

use jiff::{
    Timestamp,
    civil::{Date, DateTime, Time},
};
use rust_decimal::Decimal;

use super::{
    Destination, FileSpec,
    cell::{Cells, Evidence, Quoting, Span, Style, parse_cells},
    columns::loosely,
    csv::guess_table,
    format::Format,
    json::sample_objects,
    paths::expand,
    text::{Opening, Sample},
};
use crate::{
    error::{Error, Result},
    row::Field,
};

/// A column's name in the file, and its type as source code.
pub(super) type Inferred = (String, String);

/// The source code of a `#[derive(Row)]` struct that reads a file, ready to paste. For text, the
/// types are those that fit the first MiB.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("prices.csv");
/// std::fs::write(&path, "Item;Price (EUR)\ntea;2,50\ncake;\n")?;
/// let code = flow_core::infer_row(&path)?;
/// assert!(code.contains("price_eur: Option<Decimal>,"));
/// # Ok::<(), flow_core::Error>(())
/// ```
pub fn infer_row(source: impl Destination) -> Result<String> {
    infer(&source.__into_spec())
}

fn infer(spec: &FileSpec) -> Result<String> {
    let input = expand(&spec.path)?.swap_remove(0);
    let format = spec.format_of(input.path());
    format.check(input.path())?;
    let columns = match format {
        #[cfg(feature = "parquet")]
        Format::Parquet => super::arrow::inferred(&*super::arrow::parquet::schema(&input)?),
        #[cfg(feature = "ipc")]
        Format::Ipc => super::arrow::inferred(&*super::arrow::ipc::schema(&input)?),
        Format::Lines => vec![("line".to_owned(), "String".to_owned())],
        _ => {
            let (_, mut window) = Opening { spec, input: input.clone() }.start()?;
            let sample = window.sample().map_err(|error| input.failed(error))?;
            match format {
                Format::Json | Format::JsonLines => of_json(sample, format == Format::Json),
                _ => of_csv(sample, spec, format).map_err(|error| error.within(&input))?,
            }
        }
    };
    if columns.is_empty() {
        return Err(Error::data(format_args!("{input}: there are no columns to be found")));
    }
    Ok(source_code(&columns))
}

fn of_csv(sample: Sample<'_>, spec: &FileSpec, format: Format) -> Result<Vec<Inferred>> {
    let (separator, names, rows) = guess_table(sample, spec, format)?;
    let mut evidence = Evidence::default();
    for cell in rows.iter().flatten() {
        evidence.note_number(cell, false);
        evidence.note_date(cell);
    }
    let style = evidence.style(spec, separator == b',');
    let is_usable = |name: &String| !name.trim().is_empty() && names.iter().filter(|other| *other == name).count() == 1;
    let column = |(at, name): (usize, &String)| {
        let cells: Vec<_> = rows.iter().map(|row| &*row[at]).collect();
        is_usable(name).then(|| (name.clone(), type_of(&cells, Quoting::None, style)))
    };
    Ok(names.iter().enumerate().filter_map(column).collect())
}

fn of_json(sample: Sample<'_>, is_array: bool) -> Vec<Inferred> {
    let mut columns = Vec::<(String, Vec<&str>)>::new();
    let count = sample_objects(sample, is_array, &mut |object, key, value| {
        let at = columns.iter().position(|(name, _)| name == key).unwrap_or(columns.len());
        columns.extend((at == columns.len()).then(|| (key.to_owned(), Vec::new())));
        columns[at].1.resize(object, "");
        columns[at].1.push(value);
    });
    let column = |(name, mut cells): (String, Vec<&str>)| {
        cells.resize(count, "");
        (name, type_of(&cells, Quoting::Json, Style::PLAIN))
    };
    columns.into_iter().map(column).collect()
}

fn type_of(cells: &[&str], quoting: Quoting, style: Style) -> String {
    let (text, mut end) = (cells.concat(), 0);
    let spans: Vec<_> = cells.iter().map(|cell| Span::new(end, (end += cell.len(), end).1)).collect();
    let all = |test: fn(&str) -> bool| cells.iter().all(|cell| test(cell.trim()));
    // A code such as 007 is text, and so is a number that JSON has in quotes.
    let are_numbers = all(|cell| !matches!(cell.as_bytes(), [b'0', b'0'..=b'9', ..] | [b'"', ..]));
    let places = |cell: &&str| cell.rsplit_once(['.', ',']).map_or(0, |(_, fraction)| fraction.trim().len());
    let are_amounts = are_numbers && cells.iter().all(|cell| places(cell) <= 4);
    let are_words = all(|cell| cell.len() != 1);
    macro_rules! kinds {
        ($($type:ty: $applies:expr),*) => {
            [$((stringify!($type), $applies, Field::new::<Option<$type>>("", "", None, None))),*]
        };
    }
    let is_json = quoting == Quoting::Json;
    let kinds = kinds!(
        i64: are_numbers, Decimal: are_amounts, f64: are_numbers, bool: are_words, Date: all(|cell| !cell.contains(':')), DateTime: true, Timestamp: true,
        Time: true, Vec<i64>: is_json, Vec<f64>: is_json, Vec<String>: is_json, String: true
    );
    let fitting = kinds.into_iter().filter(|(_, applies, _)| *applies).find_map(|(name, _, field)| {
        let (column, bad) = parse_cells(&field, Cells { text: &text, spans: &spans, quoting, style });
        let nulls = column.as_slice().valid.unwrap_or_default().iter().filter(|valid| !**valid).count();
        (bad.is_empty() && nulls < cells.len())
            .then(|| if nulls > 0 { format!("Option<{name}>") } else { name.to_owned() })
    });
    fitting.unwrap_or_else(|| "Option<String>".to_owned())
}

fn source_code(columns: &[Inferred]) -> String {
    const KEYWORDS: &str = "abstract as async await become box break const continue do dyn else enum extern false final fn \
        for gen if impl in let loop macro match mod move mut override priv pub ref return static struct trait true try type \
        typeof unsafe unsized use virtual where while yield";
    let (mut code, mut taken) = ("#[derive(Row)]\nstruct Record {\n".to_owned(), Vec::new());
    for (header, ty) in columns {
        let mut name = snake_case(header);
        while taken.contains(&loosely(&name)) || ["crate", "self", "super"].contains(&&*name) {
            name.push('2');
        }
        if loosely(&name) != loosely(header)
            || columns.iter().filter(|(other, _)| loosely(other) == loosely(header)).count() > 1
        {
            let _ = writeln!(code, "    #[column(name = {header:?})]");
        }
        let _ =
            writeln!(code, "    {}{name}: {ty},", if KEYWORDS.split(' ').any(|word| word == name) { "r#" } else { "" });
        taken.push(loosely(&name));
    }
    code + "}\n"
}

fn snake_case(header: &str) -> String {
    let (mut spaced, mut after_lower) = (String::new(), false);
    for c in header.chars() {
        spaced.extend((after_lower && c.is_uppercase()).then_some(' '));
        spaced.extend(c.to_lowercase());
        after_lower = c.is_lowercase();
    }
    let is_usable = |c: char| c.is_ascii_digit() || c.is_alphabetic() && !matches!(c, '\u{2460}'..='\u{24ff}');
    let name = spaced.split(|c| !is_usable(c)).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    if name.starts_with(char::is_alphabetic) { name } else { format!("column_{name}").trim_end_matches('_').to_owned() }
}
