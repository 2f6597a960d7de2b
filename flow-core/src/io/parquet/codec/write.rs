//! Writes Parquet. Row groups are encoded on threads of their own and appended in order.

use std::{collections::VecDeque, thread::JoinHandle};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use parquet::{
    arrow::{
        ArrowWriter,
        arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves},
    },
    basic::Compression,
    errors::ParquetError,
    file::{properties::WriterProperties, writer::SerializedFileWriter},
};

use crate::io::{
    arrow::{BatchFile, Failure, size_of},
    output::Output,
};

const GROUP_ROWS: usize = 1 << 17;
const GROUP_BYTES: usize = 16 << 20;

type Encoded = Result<Vec<ArrowColumnChunk>, ParquetError>;

struct Writer {
    file: SerializedFileWriter<Output>,
    factory: ArrowRowGroupWriterFactory,
    threads: usize,
    /// The next row group's batches, rows and bytes.
    open: (Vec<RecordBatch>, usize, usize),
    encoding: VecDeque<JoinHandle<Encoded>>,
    started: usize,
}

pub fn create(output: Output, schema: &SchemaRef, threads: usize) -> Result<Box<dyn BatchFile>, Failure> {
    let properties = WriterProperties::builder().set_compression(Compression::ZSTD(Default::default())).build();
    let (file, factory) = ArrowWriter::try_new(output, schema.clone(), Some(properties))?.into_serialized_writer()?;
    Ok(Box::new(Writer { file, factory, threads, open: Default::default(), encoding: VecDeque::new(), started: 0 }))
}

fn encode(mut columns: Vec<ArrowColumnWriter>, batches: Vec<RecordBatch>) -> Encoded {
    for batch in batches {
        let mut columns = columns.iter_mut();
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            compute_leaves(field, array)?.iter().zip(&mut columns).try_for_each(|(leaf, column)| column.write(leaf))?;
        }
    }
    columns.into_iter().map(ArrowColumnWriter::close).collect()
}

impl Writer {
    fn close_group(&mut self) -> Result<(), Failure> {
        let (columns, (batches, ..)) =
            (self.factory.create_column_writers(self.started)?, std::mem::take(&mut self.open));
        self.started += 1;
        if self.threads == 1 {
            return self.append(encode(columns, batches));
        }
        self.append_until(self.threads - 1)?;
        self.encoding.push_back(std::thread::Builder::new().spawn(|| encode(columns, batches))?);
        Ok(())
    }

    fn append_until(&mut self, left: usize) -> Result<(), Failure> {
        while self.encoding.len() > left {
            let encoded = self.encoding.pop_front().expect("not empty").join();
            self.append(encoded.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))?;
        }
        Ok(())
    }

    fn append(&mut self, encoded: Encoded) -> Result<(), Failure> {
        let mut group = self.file.next_row_group()?;
        encoded?.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
        Ok(group.close().map(drop)?)
    }
}

impl BatchFile for Writer {
    fn push(&mut self, batch: RecordBatch) -> Result<(), Failure> {
        let (batches, rows, bytes) = &mut self.open;
        (*rows, *bytes) = (*rows + batch.num_rows(), *bytes + size_of(&batch));
        batches.push(batch);
        if *rows >= GROUP_ROWS || *bytes >= GROUP_BYTES { self.close_group() } else { Ok(()) }
    }

    fn finish(mut self: Box<Self>) -> Result<Output, Failure> {
        if !self.open.0.is_empty() {
            self.close_group()?;
        }
        self.append_until(0)?;
        Ok(self.file.into_inner()?)
    }
}
