//! JSON Lines, and JSON arrays of objects.

mod object;
mod shape;
mod split;
mod write;

use shape::{JsonShape, sample_objects};
use write::JsonPrinter;

use super::{
    cell::{Quoting, Style, type_of},
    columns::Wanted,
    format::{FileSpec, Format, Inferred},
    spec::{format_value, text_options},
    text::{RowPrinter, Sample, Syntax, TextCodec, TextFormat, TextShape},
};
use crate::{error::Result, row::Field};

pub static JSON_LINES: Format = Format {
    name: "jsonl",
    aliases: &["json-lines", "json_lines", "ndjson"],
    extensions: &["jsonl", "ndjson"],
    part_extension: "jsonl",
    codec: Ok(&TextCodec(Objects { is_array: false })),
};

pub static JSON: Format = Format {
    name: "json",
    aliases: &[],
    extensions: &["json"],
    part_extension: "json",
    codec: Ok(&TextCodec(Objects { is_array: true })),
};

struct Objects {
    is_array: bool,
}

impl TextFormat for Objects {
    type Settled = JsonShape;

    fn settle(&self, sample: Sample<'_>, _: &FileSpec, fields: &[Field], text: &mut TextShape) -> Result<JsonShape> {
        JsonShape::of(sample, self.is_array, fields, text)
    }

    fn syntax(&self, settled: JsonShape, wanted: Wanted<'_>) -> Box<dyn Syntax> {
        Box::new(settled.syntax(wanted))
    }

    fn printer<'a>(&self, _: &'a FileSpec, fields: &'a [Field]) -> Result<Box<dyn RowPrinter + 'a>> {
        Ok(Box::new(JsonPrinter { fields, is_array: self.is_array }))
    }

    fn infer(&self, sample: Sample<'_>, _: &FileSpec) -> Result<Vec<Inferred>> {
        let mut columns = Vec::<(String, Vec<&str>)>::new();
        let count = sample_objects(sample, self.is_array, &mut |object, key, value| {
            let at = columns.iter().position(|(name, _)| name == key).unwrap_or(columns.len());
            columns.extend((at == columns.len()).then(|| (key.to_owned(), Vec::new())));
            columns[at].1.resize(object, "");
            columns[at].1.push(value);
        });
        let column = |(name, mut cells): (String, Vec<&str>)| {
            cells.resize(count, "");
            (name, type_of(&cells, Quoting::Json, Style::PLAIN))
        };
        Ok(columns.into_iter().map(column).collect())
    }
}

format_value! {
    /// JSON Lines: an object on each line. A missing key is null.
    json_lines -> JsonLines = JSON_LINES
}

format_value! {
    /// A JSON array of objects. A missing key is null.
    json -> Json = JSON
}

text_options!(JsonLines Json);
