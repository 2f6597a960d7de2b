//! Feeds a columnar file. Rows are regrouped by their own count and size, so that the file's bytes
//! do not depend on how they arrived.

use std::path::Path;

use arrow_array::{Array, RecordBatch};
use arrow_schema::SchemaRef;

use super::export::{Texts, record_batch, schema_of};
use crate::{
    batch::Batch,
    error::{Error, Result},
    io::{
        format::{Encoder, FileWriter, Piece},
        output::{Output, Staged},
    },
    row::Field,
};

const CHUNK_ROWS: usize = 8192;
/// A chunk that is larger than this is halved.
const CHUNK_BYTES: usize = 64 << 20;

/// A format that takes record batches.
pub trait BatchFile {
    fn push(&mut self, batch: RecordBatch) -> Result<(), Failure>;
    fn finish(self: Box<Self>) -> Result<Output, Failure>;
}

pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Begins a file at a path, which may use so many more threads.
type Create = fn(Output, &SchemaRef, &Path, usize) -> Result<Box<dyn BatchFile>, Failure>;

pub struct ColumnEncoder<'a> {
    fields: &'a [Field],
    schema: SchemaRef,
    create: Create,
}

impl<'a> ColumnEncoder<'a> {
    pub fn boxed(fields: &'a [Field], create: Create) -> Result<Box<dyn Encoder + 'a>> {
        Ok(Box::new(Self { fields, schema: schema_of(fields, Texts::Offsets)?, create }))
    }
}

impl Encoder for ColumnEncoder<'_> {
    fn encode(&self, batch: Batch) -> Result<Piece> {
        Ok(Piece::Columns(batch))
    }

    fn begin(&self, output: Output, path: &Path, threads: usize) -> Result<Box<dyn FileWriter + '_>> {
        let name = output.name().to_owned();
        let file = (self.create)(output, &self.schema, path, threads).map_err(|failure| failed(&name, failure))?;
        Ok(Box::new(ColumnWriter {
            name,
            fields: self.fields,
            schema: self.schema.clone(),
            pending: Vec::new(),
            rows: 0,
            file,
        }))
    }
}

struct ColumnWriter<'a> {
    name: String,
    fields: &'a [Field],
    schema: SchemaRef,
    pending: Vec<Batch>,
    rows: usize,
    file: Box<dyn BatchFile>,
}

/// The bytes of a batch's values, whatever room its buffers have.
pub fn size_of(batch: &RecordBatch) -> usize {
    batch.columns().iter().map(|array| array.to_data().get_slice_memory_size().unwrap_or(0)).sum()
}

fn failed(name: &str, failure: Failure) -> Error {
    // The libraries wrap an I/O error, whose kind tells a closed pipe.
    let causes = std::iter::successors(Some(&*failure as &(dyn std::error::Error + 'static)), |error| error.source());
    let cause = causes.filter_map(|error| error.downcast_ref::<std::io::Error>()).last();
    let error = cause
        .map_or_else(|| Error::data(&failure), |cause| std::io::Error::new(cause.kind(), cause.to_string()).into());
    error.within(format_args!("cannot write {name}"))
}

impl FileWriter for ColumnWriter<'_> {
    fn push(&mut self, piece: Piece) -> Result<()> {
        let Piece::Columns(mut batch) = piece else { unreachable!("one encoder makes the pieces and the writer") };
        while self.rows + batch.rows() >= CHUNK_ROWS {
            let taken = CHUNK_ROWS - self.rows;
            self.pending.push(batch.slice(0..taken));
            self.flush()?;
            batch = batch.slice(taken..batch.rows());
        }
        self.rows += batch.rows();
        self.pending.push(batch);
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<Option<Staged>> {
        if self.rows > 0 {
            self.flush()?;
        }
        self.file.finish().map_err(|failure| failed(&self.name, failure))?.finish()
    }
}

impl ColumnWriter<'_> {
    fn flush(&mut self) -> Result<()> {
        self.rows = 0;
        let chunk = Batch::concat(&std::mem::take(&mut self.pending));
        self.write(chunk)
    }

    fn write(&mut self, chunk: Batch) -> Result<()> {
        let (rows, half) = (chunk.rows(), chunk.rows() / 2);
        // Exporting comes first where it can, as only its size depends on the values alone.
        let exported = (chunk.bytes() < 1 << 30 || rows == 1)
            .then(|| record_batch(&self.schema, self.fields, &chunk, Texts::Offsets));
        match exported.transpose()? {
            _ if rows == 0 => Ok(()),
            Some(batch) if rows == 1 || size_of(&batch) <= CHUNK_BYTES => {
                self.file.push(batch).map_err(|failure| failed(&self.name, failure))
            }
            _ => self.write(chunk.slice(0..half)).and_then(|()| self.write(chunk.slice(half..rows))),
        }
    }
}
