//! CSV and TSV.

mod masks;
mod shape;
mod split;
mod tokens;
mod write;

use shape::{CsvShape, guess_table};
use write::CsvPrinter;

use super::{
    cell::{Evidence, Quoting, type_of},
    columns::Wanted,
    format::{FileSpec, Format, Inferred},
    spec::{format_value, text_options},
    text::{RowPrinter, Sample, Syntax, TextCodec, TextFormat, TextShape},
};
use crate::{error::Result, row::Field};

pub static CSV: Format = Format {
    name: "csv",
    aliases: &[],
    extensions: &["csv"],
    part_extension: "csv",
    codec: Ok(&TextCodec(Separated(b",;\t|"))),
};

pub static TSV: Format = Format {
    name: "tsv",
    aliases: &[],
    extensions: &["tsv", "tab"],
    part_extension: "tsv",
    codec: Ok(&TextCodec(Separated(b"\t,;|"))),
};

/// The separators that reading tries, of which writing uses the first.
struct Separated(&'static [u8]);

impl Separated {
    fn separators(&self, spec: &FileSpec) -> Result<Vec<u8>> {
        Ok(spec.separator_byte()?.map_or_else(|| self.0.to_vec(), |separator| vec![separator]))
    }
}

impl TextFormat for Separated {
    type Settled = CsvShape;

    fn settle(&self, sample: Sample<'_>, spec: &FileSpec, fields: &[Field], text: &mut TextShape) -> Result<CsvShape> {
        CsvShape::of(sample, spec, &self.separators(spec)?, fields, text)
    }

    fn syntax(&self, settled: CsvShape, wanted: Wanted<'_>) -> Box<dyn Syntax> {
        Box::new(settled.syntax(wanted))
    }

    fn printer<'a>(&self, spec: &'a FileSpec, fields: &'a [Field]) -> Result<Box<dyn RowPrinter + 'a>> {
        Ok(Box::new(CsvPrinter { fields, spec, separator: self.separators(spec)?[0] }))
    }

    fn infer(&self, sample: Sample<'_>, spec: &FileSpec) -> Result<Vec<Inferred>> {
        let (separator, names, rows) = guess_table(sample, &self.separators(spec)?)?;
        let mut evidence = Evidence::default();
        for cell in rows.iter().flatten() {
            evidence.note_number(cell, false);
            evidence.note_date(cell);
        }
        let style = evidence.style(spec, separator == b',');
        let is_usable =
            |name: &String| !name.trim().is_empty() && names.iter().filter(|other| *other == name).count() == 1;
        let column = |(at, name): (usize, &String)| {
            let cells: Vec<_> = rows.iter().map(|row| &*row[at]).collect();
            is_usable(name).then(|| (name.clone(), type_of(&cells, Quoting::None, style)))
        };
        Ok(names.iter().enumerate().filter_map(column).collect())
    }
}

format_value! {
    /// CSV or TSV. Reading finds the header, the separator and the spelling of numbers and dates,
    /// and fails where the file leaves a doubt.
    ///
    /// ```
    /// let source = flow_core::csv("prices.txt").separator(';').decimal_comma(true).rejects("bad.csv");
    /// ```
    csv -> Csv = CSV
}

text_options!(Csv);

impl Csv {
    /// The ASCII character between fields. Reading tries a comma, a semicolon, a tab and a bar
    /// unless this is set. Writing uses a comma, or a tab for `.tsv`.
    pub fn separator(mut self, separator: char) -> Self {
        self.0.separator = Some(separator);
        self
    }

    /// Whether numbers are written as `1,5`.
    pub fn decimal_comma(mut self, comma: bool) -> Self {
        self.0.decimal_comma = Some(comma);
        self
    }

    /// Whether numbers to read may be grouped in thousands, as `1,250` or, beside a decimal comma,
    /// `1.250`.
    pub fn digit_grouping(mut self, grouped: bool) -> Self {
        self.0.digit_grouping = Some(grouped);
        self
    }

    /// Whether a date to read such as `01/02/2024` is in February.
    pub fn day_first(mut self, day_first: bool) -> Self {
        self.0.day_first = Some(day_first);
        self
    }

    /// Whether there is a header. Without one, fields are read in the order of the row type.
    pub fn header(mut self, header: bool) -> Self {
        self.0.header = header;
        self
    }

    /// Writes an apostrophe before text that a spreadsheet would take for a formula.
    pub fn for_spreadsheet(mut self) -> Self {
        self.0.for_spreadsheet = true;
        self
    }
}
