//! Reads and writes CSV and TSV.

mod dialect;
mod extras;
mod infer;
mod masks;
mod numerals;
mod shape;
mod split;
mod tokens;
mod write;

use dialect::FieldMarks;
use split::CsvShape;
use write::CsvPrinter;

use super::{
    binding::Wanted,
    codec::{Format, FormatOptions},
    findings::Findings,
    spec::{format_value, spelling_options, table_options, text_options},
    text::{RowPrinter, Sniffing, Survey, Syntax, TextCodec, TextFormat, TextShape},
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

/// The separators that sniffing tries. Writing uses the first.
struct Separated(&'static [u8]);

impl TextFormat for Separated {
    type Settled = CsvShape;

    fn settle(&self, file: Sniffing<'_>, text: &mut TextShape) -> Result<CsvShape> {
        CsvShape::of(file, &FieldMarks::of(file.options, self.0)?, text)
    }

    fn needs_header(&self, options: &FormatOptions) -> bool {
        options.header
    }

    fn syntax(&self, settled: CsvShape, wanted: Wanted<'_>) -> Box<dyn Syntax> {
        Box::new(settled.syntax(wanted))
    }

    fn printer<'a>(&self, options: &'a FormatOptions, fields: &'a [Field]) -> Result<Box<dyn RowPrinter + 'a>> {
        Ok(Box::new(CsvPrinter { fields, options, marks: FieldMarks::of(options, self.0)?[0] }))
    }

    fn infer(&self, text: Survey<'_>, findings: &mut Findings<'_>) -> Result<()> {
        let choices = FieldMarks::of(text.options, self.0)?;
        infer::infer(text, &choices, findings)
    }
}

format_value! {
    /// CSV or TSV. Reading sniffs the header, the separator and the style of numbers and dates, and fails where the
    /// file is ambiguous.
    ///
    /// ```
    /// let source = flow_core::csv("prices.txt").separator(';').decimal_comma(true).rejects("bad.csv");
    /// ```
    csv -> Csv = CSV
}

text_options!(Csv);
spelling_options!(Csv);
table_options!(Csv);

impl Csv {
    /// The ASCII character between fields. Reading tries a comma, a semicolon, a tab and a bar
    /// unless this is set. Writing uses a comma, or a tab for `.tsv`.
    pub fn separator(mut self, separator: char) -> Self {
        self.0.options.separator = Some(separator);
        self
    }

    /// With `false`, a quote is an ordinary character. Writing then fails for text that holds the separator or a line
    /// end, unless there is an `escape`. Without an `escape`, an empty field reads as null in an `Option`.
    ///
    /// `true` confirms that a quoted field may hold what look like whole rows, which is otherwise a bad row.
    pub fn quoting(mut self, quoting: bool) -> Self {
        self.0.options.quoting = Some(quoting);
        self
    }

    /// An ASCII character that escapes the next, as MySQL, PostgreSQL's text format and Spark write. Followed by `N`,
    /// it means null. Each file is then read by one thread. The run fails if the character is not ASCII, or is NUL, a
    /// line end or the chosen `separator`.
    pub fn escape(mut self, escape: char) -> Self {
        self.0.options.escape = Some(escape);
        self
    }

    /// Words that, unquoted, are null in every `Option` column, text included. Writing uses the first. An empty list
    /// leaves just the usual nulls. With `quoting(false)`, writing a value that is one of these words fails.
    pub fn null_values(mut self, words: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.0.options.null_values = words.into_iter().map(|word| word.as_ref().to_owned()).collect();
        self
    }

    /// Skips the lines that begin with this ASCII character, outside quotes.
    pub fn comment(mut self, mark: char) -> Self {
        self.0.options.comment = Some(mark);
        self
    }

    /// Skips this many rows at the end of each file, not counting blank ones. This takes an extra pass.
    pub fn skip_footer(mut self, rows: usize) -> Self {
        self.0.options.skip_footer = rows;
        self
    }

    /// With `true`, the fields that a row lacks at its end are empty, and so null.
    pub fn short_rows(mut self, allowed: bool) -> Self {
        self.0.options.short_rows = allowed;
        self
    }

    /// Whether `="007"` is read as `007`. Exports write this so that a spreadsheet keeps the zeros. By default, a file
    /// with unquoted formulas is unwrapped, and a column that has only quoted ones is refused.
    pub fn unwrap_formulas(mut self, unwraps: bool) -> Self {
        self.0.options.unwrap_formulas = Some(unwraps);
        self
    }

    /// Whether there is a header. Without one, fields are read in the order of the row type.
    pub fn header(mut self, header: bool) -> Self {
        self.0.options.header = header;
        self
    }

    /// Writes an apostrophe before text that a spreadsheet would take for a formula.
    pub fn for_spreadsheet(mut self) -> Self {
        self.0.options.for_spreadsheet = true;
        self
    }
}
