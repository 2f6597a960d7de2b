//! Implements `Codec` for any text format, given its sniffing, syntax and row printer.

use std::{path::Path, sync::Arc};

use serde::{Serialize, de::DeserializeOwned};

use super::{
    encoding::TextEncoding,
    file::{TextFile, survey_on_cluster},
    input::{TextInput, TextShape},
    lookahead::{FIRST_LOOK, Sample},
    records::Syntax,
    survey::Survey,
};
use crate::{
    batch::Batch,
    error::{Error, Result},
    formats::{
        binding::{Sought, Wanted},
        codec::{Codec, EmptyPart, Encoded, Encoder, FileTasks, FileWriter, FormatOptions, Opening},
        file_kind::check_not_utf16,
        findings::Findings,
        rest::Expanded,
    },
    row::Field,
    run::Run,
    storage::{commit::PendingOutput, input_file::InputFile, output::Output},
};

pub type Reopen<'a> = dyn Fn() -> Result<Option<Survey<'a>>> + 'a;

/// What a format is given to sniff one file.
#[derive(Clone, Copy)]
pub struct Sniffing<'a> {
    pub sample: Sample<'a>,
    pub options: &'a FormatOptions,
    pub sought: &'a Sought<'a>,
    /// Returns the text again from its start, unless it is a pipe.
    pub reopen: &'a Reopen<'a>,
}

/// The parts that differ between text formats.
pub trait TextFormat: Sync {
    /// The result of sniffing a file.
    type Settled: Serialize + DeserializeOwned + Send;

    /// Sniffs a file from its sample, and records in `text` the findings that all text formats share.
    fn settle(&self, file: Sniffing<'_>, text: &mut TextShape) -> Result<Self::Settled>;

    /// Whether a file that has no rows should still have a header.
    fn needs_header(&self, _: &FormatOptions) -> bool {
        false
    }

    /// Builds the syntax for a projection. The file has a column for each used field.
    fn syntax(&self, settled: Self::Settled, wanted: Wanted<'_>) -> Box<dyn Syntax>;

    fn printer<'a>(&self, options: &'a FormatOptions, fields: &'a [Field]) -> Result<Box<dyn RowPrinter + 'a>>;

    fn infer(&self, text: Survey<'_>, findings: &mut Findings<'_>) -> Result<()>;
}

/// Prints rows as UTF-8.
pub trait RowPrinter: Sync {
    fn print(&self, batch: &Batch, out: &mut Vec<u8>) -> Result<()>;

    fn framing(&self) -> Result<Framing> {
        Ok(Framing::default())
    }
}

/// The bytes that a file has before and after its rows.
#[derive(Default)]
pub struct Framing {
    pub start: Vec<u8>,
    /// The bytes to leave out of the first row: a JSON array's first item has no comma before it.
    pub skipped: usize,
    pub end: &'static [u8],
}

fn is_engine_part(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"part-"))
}

pub struct TextCodec<F>(pub F);

impl<F: TextFormat> Codec for TextCodec<F> {
    fn is_text(&self) -> bool {
        true
    }

    fn open<'r>(&self, opening: Opening<'r>, inputs: &[InputFile]) -> Result<Vec<Arc<dyn FileTasks + 'r>>> {
        let Opening { run, options, wanted, .. } = opening;
        let examine = |input: &InputFile| {
            let start = || TextInput { options, input: input.clone(), memory_limit: run.memory.limit }.start();
            let (mut text, mut lookahead) = start()?;
            let sample = lookahead.sample().map_err(|error| input.failed(error))?;
            if opening.are_parts && sample.bytes.is_empty() {
                // This is likely to be a failed export. But Spark leaves the header out of a part that has no rows.
                if self.0.needs_header(options) && !is_engine_part(input.path()) {
                    let problem =
                        "the file is empty: it has no header; export it again, or leave it out with a pattern";
                    return Err(Error::data(problem).within(input));
                }
                return Ok((None, None));
            }
            let sought = Sought::new(wanted.fields, input.path());
            let reopen = || input.size().map(|_| Ok(Survey { options, lookahead: start()?.1 })).transpose();
            let settled = check_not_utf16(sample.bytes)
                .and_then(|()| self.0.settle(Sniffing { sample, options, sought: &sought, reopen: &reopen }, &mut text))
                .map_err(|error| error.within(input))?;
            Ok((Some((text, settled)), input.size().is_none().then_some(lookahead)))
        };
        let examined = opening.examine(inputs, |_| 0..FIRST_LOOK, examine)?;
        let file = |(input, learnt, piped): (_, Option<(TextShape, _)>, _)| {
            let (text, settled) = learnt?;
            let columns = Expanded::new(wanted, &text.rest);
            let syntax =
                self.0.syntax(settled, Wanted { used: &text.parsed(columns.wanted()), fields: &columns.fields });
            Some(Arc::new(TextFile::new(opening, input, text, columns, syntax, piped)))
        };
        let files: Vec<_> = examined.map(file).collect();
        if !run.is_local() {
            survey_on_cluster(run, &files.iter().flatten().cloned().collect::<Vec<_>>())?;
        }
        Ok(files.into_iter().map(|file| file.map_or(Arc::new(EmptyPart) as _, |file| file as _)).collect())
    }

    fn encoder<'a>(
        &self,
        _: &'a Run,
        options: &'a FormatOptions,
        _: &'a Path,
        fields: &'a [Field],
    ) -> Result<Box<dyn Encoder + 'a>> {
        Ok(Box::new(TextEncoder { encoding: TextEncoding::of(options)?, printer: self.0.printer(options, fields)? }))
    }

    fn infer(&self, options: &FormatOptions, input: &InputFile, findings: &mut Findings<'_>) -> Result<()> {
        let (_, lookahead) = TextInput { options, input: input.clone(), memory_limit: 1 << 31 }.start()?;
        self.0.infer(Survey { options, lookahead }, findings).map_err(|error| error.within(input))
    }
}

struct TextEncoder<'a> {
    printer: Box<dyn RowPrinter + 'a>,
    encoding: TextEncoding,
}

impl Encoder for TextEncoder<'_> {
    fn encode(&self, batch: Batch) -> Result<Encoded> {
        let mut out = Vec::new();
        self.printer.print(&batch, &mut out)?;
        self.encoding.encode(out).map(Encoded::Text)
    }

    fn begin(&self, mut output: Output, _: &Path, _: usize) -> Result<Box<dyn FileWriter + '_>> {
        let Framing { start, skipped, end } = self.printer.framing()?;
        output.put(&self.encoding.encode(start)?)?;
        Ok(Box::new(TextWriter { output, skipped, end }))
    }
}

struct TextWriter {
    output: Output,
    skipped: usize,
    end: &'static [u8],
}

impl FileWriter for TextWriter {
    fn push(&mut self, piece: Encoded) -> Result<()> {
        let Encoded::Text(text) = piece else { unreachable!("one encoder makes the pieces and the writer") };
        self.output.put(&text[std::mem::take(&mut self.skipped)..])
    }

    fn finish(mut self: Box<Self>) -> Result<Option<PendingOutput>> {
        self.output.put(self.end)?;
        self.output.finish()
    }
}
