//! CSV and TSV.

mod dialect;
mod infer;
mod masks;
mod shape;
mod split;
mod tokens;
mod write;

use dialect::FieldMarks;
use shape::CsvShape;
use write::CsvPrinter;

use super::{
    columns::{Sought, Wanted},
    findings::Findings,
    format::{FileSpec, Format},
    spec::{format_value, text_options},
    text::{RowPrinter, Sample, Survey, Syntax, TextCodec, TextFormat, TextShape},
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

impl TextFormat for Separated {
    type Settled = CsvShape;

    fn settle(
        &self,
        sample: Sample<'_>,
        spec: &FileSpec,
        sought: &Sought<'_>,
        text: &mut TextShape,
    ) -> Result<CsvShape> {
        CsvShape::of(sample, spec, &FieldMarks::of(spec, self.0)?, sought, text)
    }

    fn syntax(&self, settled: CsvShape, wanted: Wanted<'_>) -> Box<dyn Syntax> {
        Box::new(settled.syntax(wanted))
    }

    fn printer<'a>(&self, spec: &'a FileSpec, fields: &'a [Field]) -> Result<Box<dyn RowPrinter + 'a>> {
        Ok(Box::new(CsvPrinter { fields, spec, marks: FieldMarks::of(spec, self.0)?[0] }))
    }

    fn infer(&self, text: Survey<'_>, findings: &mut Findings<'_>) -> Result<()> {
        let choices = FieldMarks::of(text.spec, self.0)?;
        infer::infer(text, &choices, findings)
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

    /// With `false`, a quote is an ordinary character. Writing then fails for text that holds the separator or a line
    /// end, unless there is an `escape`. Without one, empty text reads back as null in an `Option`.
    pub fn quoting(mut self, quoting: bool) -> Self {
        self.0.quoting = quoting;
        self
    }

    /// An ASCII character that escapes the next, as MySQL, PostgreSQL's text format and Spark write. With `N` after it,
    /// it is null. Each such file is read by one thread. The run fails if it is not ASCII, or is NUL, a line end or the
    /// `separator` that is set.
    pub fn escape(mut self, escape: char) -> Self {
        self.0.escape = Some(escape);
        self
    }

    /// Unquoted, these are null in every `Option` column, text included. Writing uses the first. An empty list leaves
    /// just the usual nulls. With `quoting(false)`, writing a value that is one of them fails.
    pub fn null_values(mut self, words: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.0.null_values = words.into_iter().map(|word| word.as_ref().to_owned()).collect();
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
