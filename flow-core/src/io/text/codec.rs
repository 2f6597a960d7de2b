//! Makes a format of a text syntax.

use std::{path::Path, sync::Arc};

use encoding_rs::{Encoding, UTF_8};
use serde::{Serialize, de::DeserializeOwned};

use super::{
    file::{TextFile, survey_on_cluster},
    input::{TextInput, TextLayout},
    records::Syntax,
    window::Sample,
};
use crate::{
    batch::Batch,
    error::{Error, Result, quoted},
    io::{
        columns::Wanted,
        format::{Codec, Encoder, FileSpec, FileTasks, FileWriter, Inferred, Opening, Piece},
        output::{Output, Staged},
        paths::InputFile,
    },
    row::Field,
};

/// All that is particular to one text format.
pub trait TextFormat: Sync {
    /// What the start of a file settles.
    type Settled: Serialize + DeserializeOwned + Send;

    fn settle(
        &self,
        sample: Sample<'_>,
        spec: &FileSpec,
        fields: &[Field],
        text: &mut TextLayout,
    ) -> Result<Self::Settled>;

    fn syntax(&self, settled: Self::Settled, wanted: Wanted<'_>) -> Box<dyn Syntax>;

    fn printer<'a>(&self, spec: &'a FileSpec, fields: &'a [Field]) -> Result<Box<dyn RowPrinter + 'a>>;

    fn infer(&self, sample: Sample<'_>, spec: &FileSpec) -> Result<Vec<Inferred>>;
}

/// Prints rows as UTF-8.
pub trait RowPrinter: Sync {
    fn print(&self, batch: &Batch, out: &mut Vec<u8>) -> Result<()>;

    fn framing(&self) -> Framing {
        Framing::default()
    }
}

/// What a file holds beside its rows.
#[derive(Default)]
pub struct Framing {
    pub start: Vec<u8>,
    /// The bytes to leave out of the first row: a JSON array's first item has no comma before it.
    pub skipped: usize,
    pub end: &'static [u8],
}

pub struct TextCodec<F>(pub F);

impl<F: TextFormat> Codec for TextCodec<F> {
    fn is_text(&self) -> bool {
        true
    }

    fn open<'r>(&self, opening: Opening<'r>, inputs: &[InputFile]) -> Result<Vec<Arc<dyn FileTasks + 'r>>> {
        let Opening { run, spec, wanted, .. } = opening;
        let examined = opening.examine(inputs, |input| {
            let (mut text, mut window) = TextInput { spec, input: input.clone() }.start()?;
            let sample = window.sample().map_err(|error| input.failed(error))?;
            let settled = self.0.settle(sample, spec, wanted.fields, &mut text).map_err(|error| error.within(input))?;
            Ok(((text, settled), input.size().is_none().then_some(window)))
        })?;
        let file = |(input, (text, settled), piped)| {
            Arc::new(TextFile::new(opening, input, text, self.0.syntax(settled, wanted), piped))
        };
        let files: Vec<_> = examined.map(file).collect();
        if !run.is_local() {
            survey_on_cluster(run, &files)?;
        }
        Ok(files.into_iter().map(|file| file as _).collect())
    }

    fn encoder<'a>(&self, spec: &'a FileSpec, fields: &'a [Field]) -> Result<Box<dyn Encoder + 'a>> {
        let encoding = spec.encoding()?;
        if encoding.output_encoding() != encoding {
            return Err(Error::usage(format_args!("{} can be read but not written", encoding.name())));
        }
        Ok(Box::new(TextEncoder { printer: self.0.printer(spec, fields)?, encoding }))
    }

    fn infer(&self, spec: &FileSpec, input: &InputFile) -> Result<Vec<Inferred>> {
        let (_, mut window) = TextInput { spec, input: input.clone() }.start()?;
        let sample = window.sample().map_err(|error| input.failed(error))?;
        self.0.infer(sample, spec).map_err(|error| error.within(input))
    }
}

struct TextEncoder<'a> {
    printer: Box<dyn RowPrinter + 'a>,
    encoding: &'static Encoding,
}

impl TextEncoder<'_> {
    fn transcoded(&self, text: Vec<u8>) -> Result<Vec<u8>> {
        if self.encoding == UTF_8 {
            return Ok(text);
        }
        let text = String::from_utf8_lossy(&text);
        let (bytes, _, has_failed) = self.encoding.encode(&text);
        match text.matches(|c: char| has_failed && self.encoding.encode(c.encode_utf8(&mut [0; 4])).2).next() {
            Some(c) => {
                Err(Error::data(format_args!("cannot write {} in {}; use UTF-8", quoted(c), self.encoding.name())))
            }
            None => Ok(bytes.into_owned()),
        }
    }
}

impl Encoder for TextEncoder<'_> {
    fn encode(&self, batch: Batch) -> Result<Piece> {
        let mut out = Vec::new();
        self.printer.print(&batch, &mut out)?;
        self.transcoded(out).map(Piece::Text)
    }

    fn begin(&self, mut output: Output, _: &Path, _: usize) -> Result<Box<dyn FileWriter + '_>> {
        let Framing { start, skipped, end } = self.printer.framing();
        output.put(&self.transcoded(start)?)?;
        Ok(Box::new(TextWriter { output, skipped, end }))
    }
}

struct TextWriter {
    output: Output,
    skipped: usize,
    end: &'static [u8],
}

impl FileWriter for TextWriter {
    fn push(&mut self, piece: Piece) -> Result<()> {
        let Piece::Text(text) = piece else { unreachable!("one encoder makes the pieces and the writer") };
        self.output.put(&text[std::mem::take(&mut self.skipped)..])
    }

    fn finish(mut self: Box<Self>) -> Result<Option<Staged>> {
        self.output.put(self.end)?;
        self.output.finish()
    }
}
