//! Reads Parquet: a task for each row group, and only the used columns.

use std::{
    fs::File,
    io,
    sync::{Arc, OnceLock},
};

use arrow_schema::{DataType, Schema, SchemaRef, TimeUnit};
use parquet::{
    arrow::{
        ProjectionMask,
        arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder},
    },
    basic::Type as Physical,
};
use serde::{Deserialize, Serialize};

use crate::{
    batch::{BATCH_ROWS, Sink},
    error::{Error, Result},
    io::{
        Wanted,
        arrow::source::{Binding, decoding},
        columns::loosely,
        files::FileTasks,
        paths::InputFile,
    },
    row::Field,
    run::Task,
    value::Kind,
};

#[derive(Serialize, Deserialize)]
pub struct Layout {
    binding: Binding,
    /// The first row of each row group, and then the total.
    starts: Vec<u64>,
}

/// The footer, with the Arrow types that suit `fields` best.
fn metadata(input: &InputFile, file: &File, fields: &[Field]) -> Result<ArrowReaderMetadata> {
    decoding(input, "a Parquet file", || {
        let own = ArrowReaderMetadata::load(file, ArrowReaderOptions::new())?;
        let stored = own.parquet_schema().root_schema().get_fields();
        let suited = own.schema().fields().iter().zip(stored).map(|(field, stored)| {
            let is_instant = |wanted: &Field| {
                loosely(wanted.header) == loosely(field.name()) && matches!(wanted.ty.kind, Kind::Timestamp)
            };
            let data_type = match field.data_type() {
                // As nanoseconds, the years outside 1677 to 2262 would wrap. It says nothing of zones.
                _ if stored.is_primitive() && stored.get_physical_type() == Physical::INT96 => {
                    DataType::Timestamp(TimeUnit::Microsecond, fields.iter().any(is_instant).then(|| "UTC".into()))
                }
                DataType::Utf8 | DataType::LargeUtf8 => DataType::Utf8View,
                DataType::Dictionary(_, values) if values.is_string() => DataType::Utf8View,
                other => other.clone(),
            };
            field.as_ref().clone().with_data_type(data_type)
        });
        let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(suited.collect::<Vec<_>>())));
        ArrowReaderMetadata::try_new(own.metadata().clone(), options)
    })
}

/// The footer comes last, so what is piped is saved first.
fn saved(input: &InputFile) -> Result<File> {
    let mut reader = input.reader()?;
    tempfile::tempfile()
        .and_then(|mut file| io::copy(&mut reader, &mut file).map(|_| file))
        .map_err(|error| input.failed(error))
}

fn open(input: &InputFile) -> Result<File> {
    if input.size().is_some() { input.open() } else { saved(input) }
}

pub fn schema(input: &InputFile) -> Result<SchemaRef> {
    Ok(metadata(input, &open(input)?, &[])?.schema().clone())
}

impl Layout {
    /// Gives the copy of a pipe too.
    pub fn of(input: &InputFile, wanted: Wanted<'_>) -> Result<(Self, Option<File>)> {
        let file = open(input)?;
        let metadata = metadata(input, &file, wanted.fields)?;
        let binding = Binding::new(metadata.schema(), wanted).map_err(|error| error.within(input))?;
        let mut starts = vec![0u64];
        for group in metadata.metadata().row_groups() {
            starts.push(starts[starts.len() - 1].saturating_add(group.num_rows() as u64));
        }
        Ok((Self { binding, starts }, Some(file)))
    }

    pub fn reader(self, input: InputFile, wanted: Wanted<'_>, copy: Option<File>) -> Reader<'_> {
        Reader { layout: self, input, wanted, copy, metadata: OnceLock::new() }
    }
}

pub struct Reader<'a> {
    layout: Layout,
    input: InputFile,
    wanted: Wanted<'a>,
    copy: Option<File>,
    metadata: OnceLock<Result<ArrowReaderMetadata>>,
}

impl Reader<'_> {
    fn read_groups(&self, task: &Task<'_>, groups: std::ops::Range<usize>, sink: Sink<'_>) -> Result<()> {
        let Self { input, wanted, layout, .. } = self;
        let file = self.copy.as_ref().map_or_else(|| input.open(), |copy| Ok(copy.try_clone()?))?;
        let metadata = self.metadata.get_or_init(|| metadata(input, &file, wanted.fields)).clone()?;
        let (places, binding) = layout.binding.projected();
        let (mut first, end) = (layout.starts[groups.start], layout.starts[groups.end]);
        let mut batches = decoding(input, "a Parquet file", || {
            let mask = ProjectionMask::roots(metadata.parquet_schema(), places);
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata);
            builder.with_projection(mask).with_row_groups(groups.collect()).with_batch_size(BATCH_ROWS).build()
        })?;
        while let Some(batch) = decoding(input, "a Parquet file", || batches.next().transpose())? {
            binding.read(task, *wanted, &batch, &|row| format!("{input}, row {}", first + row as u64 + 1), sink)?;
            first += batch.num_rows() as u64;
        }
        if first == end {
            Ok(())
        } else {
            Err(Error::data(format_args!("{input} is damaged: it has other rows than its footer counts")))
        }
    }
}

impl FileTasks for Reader<'_> {
    /// Readers of a pipe's copy would share one offset.
    fn count(&self) -> usize {
        if self.copy.is_some() { 1 } else { self.layout.starts.len() - 1 }
    }

    fn bytes(&self) -> usize {
        (self.layout.starts[self.layout.starts.len() - 1].min(1 << 40) * self.wanted.used.len() as u64 * 12) as usize
    }

    fn read(&self, task: &Task<'_>, index: usize, sink: Sink<'_>) -> Result<()> {
        let groups = if self.copy.is_some() { 0..self.layout.starts.len() - 1 } else { index..index + 1 };
        self.input.checked(self.read_groups(task, groups, sink))
    }
}
