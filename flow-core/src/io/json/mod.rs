//! JSON Lines, and JSON arrays of objects.

mod envelope;
mod shape;
mod split;
mod write;

use std::ops::ControlFlow;

use envelope::{arrays_of_objects, value_len};
use shape::JsonShape;
use split::{JsonSyntax, WantedKey};
use write::JsonPrinter;

use super::{
    columns::{Sought, Wanted},
    findings::{Findings, Remedy},
    format::{FileSpec, Format},
    spec::{format_value, text_options},
    text::{Reopen, RowPrinter, Sample, Survey, Syntax, TextCodec, TextFormat, TextShape},
};
use crate::{
    error::{Error, Result},
    row::Field,
};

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

impl Objects {
    /// It finds the objects, and nothing in them.
    fn bare_syntax(&self, spec: &FileSpec) -> Result<JsonSyntax> {
        match &spec.records_at {
            Some(pointer) if !pointer.is_empty() && !pointer.starts_with('/') => {
                Err(Error::usage(format_args!("{pointer:?} is no JSON pointer; one looks like \"/data/items\"")))
            }
            pointer => Ok(JsonSyntax { is_array: self.is_array, pointer: pointer.clone(), ..JsonSyntax::default() }),
        }
    }
}

impl TextFormat for Objects {
    type Settled = JsonShape;

    fn settle(
        &self,
        sample: Sample<'_>,
        spec: &FileSpec,
        sought: &Sought<'_>,
        text: &mut TextShape,
    ) -> Result<JsonShape> {
        JsonShape::of(sample, self.bare_syntax(spec)?, sought, text)
    }

    /// Objects may leave out the key of an `Option`, so any one of them can be the first to have it.
    fn look_further(&self, sought: &mut Sought<'_>, reopen: &Reopen<'_>) -> Result<()> {
        let columns = sought.fields.iter().zip(&mut sought.folders);
        let (keys, mut folders): (Vec<_>, Vec<_>) = columns
            .filter(|(field, folder)| field.ty.nullable && folder.is_some())
            .map(|(field, folder)| (WantedKey { exact: field.header.to_owned(), loose: None, unseen: None }, folder))
            .unzip();
        if keys.is_empty() {
            return Ok(());
        }
        let Some(text) = reopen()? else {
            folders.into_iter().for_each(|folder| *folder = None);
            return Ok(());
        };
        let syntax = JsonSyntax { keys, ..self.bare_syntax(text.spec)? };
        // A fault of syntax is reported when the rows are read.
        text.walk(&syntax, (0, folders.len()), &mut |_, stretch| {
            let found =
                folders.iter_mut().zip(&stretch.cells).filter(|(_, cells)| cells.iter().any(|cell| cell.end > 0));
            found.for_each(|(folder, _)| **folder = None);
            let is_settled = folders.iter().all(|folder| folder.is_none());
            Ok(if is_settled { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        Ok(())
    }

    fn syntax(&self, settled: JsonShape, wanted: Wanted<'_>) -> Box<dyn Syntax> {
        Box::new(settled.syntax(wanted))
    }

    fn printer<'a>(&self, _: &'a FileSpec, fields: &'a [Field]) -> Result<Box<dyn RowPrinter + 'a>> {
        Ok(Box::new(JsonPrinter { fields, is_array: self.is_array }))
    }

    fn infer(&self, mut text: Survey<'_>, findings: &mut Findings<'_>) -> Result<()> {
        let syntax = self.bare_syntax(text.spec)?;
        let bytes = text.sample(findings)?.bytes.trim_ascii();
        let is_one_object =
            bytes.starts_with(b"{") && value_len(bytes).is_ok_and(|len| len.is_none_or(|len| len == bytes.len()));
        if self.is_array
            && is_one_object
            && syntax.pointer.is_none()
            && let Some((pointer, _)) = arrays_of_objects(bytes).first()
        {
            findings.propose(Remedy::RecordsAt(pointer.clone()));
            return Err(Error::data(format_args!(
                "the rows are in an array further in; use `records_at({pointer:?})`"
            )));
        }
        text.each_stretch(&syntax, (0, 0), findings, &mut |text, stretch, findings| {
            stretch.records.iter().for_each(|record| findings.columns.add_object(record.of(text)));
        })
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

impl Json {
    /// The array of rows is at this JSON pointer, such as `"/data/items"`. It still streams. An empty array has no
    /// rows, and `""` is the whole document. A document with no array there is an error, and so is a malformed pointer
    /// or a write.
    pub fn records_at(mut self, pointer: impl Into<String>) -> Self {
        self.0.records_at = Some(pointer.into());
        self
    }
}
