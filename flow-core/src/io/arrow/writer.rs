//! Feeds a columnar file. Rows are regrouped by their own count and size, so that the file's bytes
//! do not depend on how they arrived.

use std::path::Path;

use arrow_array::{Array, RecordBatch};
use arrow_schema::SchemaRef;

use super::export::{Texts, record_batch, schema_of};
use crate::{
    batch::Batch,
    error::{Error, Result},
    io::{Staged, format::Format, output::Output},
    row::Field,
};

const CHUNK_ROWS: usize = 8192;
/// A chunk that is larger than this is halved.
const CHUNK_BYTES: usize = 64 << 20;

/// A format that takes record batches.
pub(super) trait BatchFile {
    fn push(&mut self, batch: RecordBatch) -> Result<(), Failure>;
    fn finish(self: Box<Self>) -> Result<Output, Failure>;
}

pub(super) type Failure = Box<dyn std::error::Error + Send + Sync>;

pub struct ColumnWriter<'a> {
    name: String,
    fields: &'a [Field],
    schema: SchemaRef,
    pending: Vec<Batch>,
    rows: usize,
    file: Box<dyn BatchFile>,
}

/// The bytes of a batch's values, whatever room its buffers have.
pub(super) fn size_of(batch: &RecordBatch) -> usize {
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

impl<'a> ColumnWriter<'a> {
    pub fn new(output: Output, path: &Path, format: Format, fields: &'a [Field], threads: usize) -> Result<Self> {
        let (name, schema) = (output.name().to_owned(), schema_of(fields, Texts::Offsets)?);
        let file = match format {
            #[cfg(feature = "parquet")]
            Format::Parquet => super::parquet::create(output, &schema, threads),
            #[cfg(feature = "ipc")]
            Format::Ipc => super::ipc::create(output, &schema, path),
            _ => unreachable!("the format's feature was checked, for {} on {threads} threads", path.display()),
        };
        Ok(Self {
            file: file.map_err(|failure| failed(&name, failure))?,
            name,
            fields,
            schema,
            pending: Vec::new(),
            rows: 0,
        })
    }

    pub fn push(&mut self, mut batch: Batch) -> Result<()> {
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

    pub fn finish(mut self) -> Result<Option<Staged>> {
        if self.rows > 0 {
            self.flush()?;
        }
        self.file.finish().map_err(|failure| failed(&self.name, failure))?.finish()
    }
}
