//! Each format's bytes, in two halves: a batch is encoded on any thread, and the pieces are put in
//! a file in order.

use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

use super::{
    FileSpec, Staged,
    cell::{printers, text_printer},
    csv::CsvEncoder,
    format::Format,
    json::encode_objects,
    lines,
    output::Output,
};
use crate::{
    batch::Batch,
    error::{Error, Result, quoted},
    row::Field,
};

pub struct Encoder<'a> {
    format: Format,
    fields: &'a [Field],
    csv: CsvEncoder<'a>,
    encoding: &'static Encoding,
}

pub enum Piece {
    Text(Vec<u8>),
    #[cfg(any(feature = "parquet", feature = "ipc"))]
    Columns(Batch),
}

impl Piece {
    pub fn bytes(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            #[cfg(any(feature = "parquet", feature = "ipc"))]
            Self::Columns(batch) => batch.bytes(),
        }
    }
}

pub enum FileWriter<'a> {
    /// A JSON array's first item has no comma before it.
    Text { output: Box<Output>, skipped: usize, ending: &'a [u8] },
    #[cfg(any(feature = "parquet", feature = "ipc"))]
    Columns(super::arrow::ColumnWriter<'a>),
}

impl<'a> Encoder<'a> {
    pub fn new(spec: &'a FileSpec, format: Format, fields: &'a [Field]) -> Result<Self> {
        let encoding = spec.encoding()?;
        if encoding.output_encoding() != encoding {
            return Err(Error::usage(format_args!("{} can be read but not written", encoding.name())));
        }
        if format == Format::Lines {
            lines::check(fields)?;
        }
        Ok(Self { format, fields, csv: CsvEncoder::new(spec, format, fields)?, encoding })
    }

    pub fn encode(&self, batch: Batch) -> Result<Piece> {
        let mut out = Vec::new();
        match self.format {
            #[cfg(any(feature = "parquet", feature = "ipc"))]
            Format::Parquet | Format::Ipc => return Ok(Piece::Columns(batch)),
            Format::JsonLines => encode_objects(self.fields, &batch, [b"", b"\n"], &mut out)?,
            Format::Json => encode_objects(self.fields, &batch, [b",\n", b""], &mut out)?,
            Format::Lines => self.encode_lines(&batch, &mut out)?,
            _ => self.csv.encode(&batch, &mut out)?,
        }
        self.transcoded(out).map(Piece::Text)
    }

    fn encode_lines(&self, batch: &Batch, out: &mut Vec<u8>) -> Result<()> {
        let printers = printers(self.fields, batch, text_printer);
        for row in 0..batch.rows() {
            let start = out.len();
            printers[0].print(row, out)?;
            if memchr::memchr2(b'\n', b'\r', &out[start..]).is_some() {
                let text = quoted(&String::from_utf8_lossy(&out[start..]));
                return Err(Error::data(format_args!(
                    "cannot write {text} as one line; use CSV or JSON for such text"
                )));
            }
            out.push(b'\n');
        }
        Ok(())
    }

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

    /// A format that is encoded as it is written uses up to `threads` more threads for that.
    pub fn open(&self, path: &Path, no_replace: bool, threads: usize) -> Result<FileWriter<'a>> {
        let mut output = Box::new(Output::create(path, no_replace)?);
        let (start, skipped, ending): (_, _, &[u8]) = match self.format {
            #[cfg(any(feature = "parquet", feature = "ipc"))]
            Format::Parquet | Format::Ipc => {
                return super::arrow::ColumnWriter::new(*output, path, self.format, self.fields, threads)
                    .map(FileWriter::Columns);
            }
            Format::Json => (b"[".to_vec(), 1, b"\n]\n"),
            Format::JsonLines | Format::Lines => (Vec::new(), 0, b""),
            _ => (self.transcoded(self.csv.header())?, 0, b""),
        };
        let _ = threads;
        output.put(&start)?;
        Ok(FileWriter::Text { output, skipped, ending })
    }
}

impl FileWriter<'_> {
    pub fn push(&mut self, piece: Piece) -> Result<()> {
        match (self, piece) {
            (Self::Text { output, skipped, .. }, Piece::Text(text)) => output.put(&text[std::mem::take(skipped)..]),
            #[cfg(any(feature = "parquet", feature = "ipc"))]
            (Self::Columns(writer), Piece::Columns(batch)) => writer.push(batch),
            #[cfg(any(feature = "parquet", feature = "ipc"))]
            _ => unreachable!("one encoder makes the pieces and the writer"),
        }
    }

    pub fn finish(self) -> Result<Option<Staged>> {
        match self {
            Self::Text { mut output, ending, .. } => output.put(ending).and_then(|()| output.finish()),
            #[cfg(any(feature = "parquet", feature = "ipc"))]
            Self::Columns(writer) => writer.finish(),
        }
    }
}
