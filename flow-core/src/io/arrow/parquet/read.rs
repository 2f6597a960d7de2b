//! Reads Parquet: a task for each row group, and only the used columns.

use std::{
    fs::File,
    io,
    sync::{Arc, OnceLock},
};

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Schema, SchemaRef, TimeUnit};
use parquet::arrow::{
    ProjectionMask,
    arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder},
};
use serde::{Deserialize, Serialize};

use super::int96;
use crate::{
    batch::{BATCH_ROWS, Sink},
    error::{Error, Result, quoted},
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

const FORMAT: &str = "a Parquet file";

#[derive(Serialize, Deserialize)]
pub struct Layout {
    binding: Binding,
    /// The first row of each row group, and then the total.
    starts: Vec<u64>,
}

fn footer(input: &InputFile, file: &File) -> Result<ArrowReaderMetadata> {
    decoding(input, FORMAT, || ArrowReaderMetadata::load(file, ArrowReaderOptions::new()))
}

/// The footer, with the Arrow types that suit `fields` best.
fn suited(
    input: &InputFile,
    own: &ArrowReaderMetadata,
    fields: &[Field],
    int96_unit: TimeUnit,
) -> Result<ArrowReaderMetadata> {
    let mut leaves = int96::leaves(own.parquet_schema());
    let suited = own.schema().fields().iter().map(|field| {
        // INT96 says nothing of zones.
        let is_instant = |wanted: &Field| {
            wanted.ty.holds(|kind| matches!(kind, Kind::Timestamp)) && loosely(wanted.header) == loosely(field.name())
        };
        let timestamp = DataType::Timestamp(int96_unit, fields.iter().any(is_instant).then(|| "UTC".into()));
        let data_type = match int96::retyped(field.data_type(), &timestamp, &mut leaves) {
            DataType::Utf8 | DataType::LargeUtf8 => DataType::Utf8View,
            DataType::Dictionary(_, values) if values.is_string() => DataType::Utf8View,
            other => other,
        };
        field.as_ref().clone().with_data_type(data_type)
    });
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(suited.collect::<Vec<_>>())));
    decoding(input, FORMAT, || ArrowReaderMetadata::try_new(own.metadata().clone(), options))
}

fn metadata(input: &InputFile, file: &File, fields: &[Field]) -> Result<ArrowReaderMetadata> {
    suited(input, &footer(input, file)?, fields, TimeUnit::Microsecond)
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
        let batches = |metadata: &ArrowReaderMetadata, roots: Vec<usize>| {
            let file = file.try_clone().map_err(|error| input.failed(error))?;
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata.clone())
                .with_projection(ProjectionMask::roots(metadata.parquet_schema(), roots))
                .with_row_groups(groups.clone().collect());
            decoding(input, FORMAT, || builder.with_batch_size(BATCH_ROWS).build())
        };
        let (twice, roots): (Vec<_>, Vec<_>) =
            places.iter().enumerate().filter(|&(_, &root)| int96::is_in(metadata.parquet_schema(), root)).unzip();
        let mut in_nanos = match twice.is_empty() {
            true => None,
            false => Some(batches(&suited(input, &metadata, wanted.fields, TimeUnit::Nanosecond)?, roots)?),
        };
        let mut batches = batches(&metadata, places)?;
        while let Some(mut batch) = decoding(input, FORMAT, || batches.next().transpose())? {
            let place = |row: usize| format!("{input}, row {}", first + row as u64 + 1);
            if let Some(nanos) = decoding(input, FORMAT, || in_nanos.as_mut().and_then(Iterator::next).transpose())? {
                batch = with_exact_int96(&batch, &twice, &nanos).map_err(|error| error.within(place(0)))?;
            }
            binding.read(task, *wanted, &batch, &place, sink)?;
            first += batch.num_rows() as u64;
        }
        if first == end {
            Ok(())
        } else {
            Err(Error::data(format_args!("{input} is damaged: it has other rows than its footer counts")))
        }
    }
}

/// `nanos` holds the columns of `micros` that are at `places`, read again.
fn with_exact_int96(micros: &RecordBatch, places: &[usize], nanos: &RecordBatch) -> Result<RecordBatch> {
    let mut columns: Vec<_> =
        micros.schema_ref().fields().iter().map(|field| field.name()).zip(micros.columns()).collect();
    for (&at, nanos) in places.iter().zip(nanos.columns()) {
        let (name, column) = &mut columns[at];
        *column = int96::exact(column, nanos).ok_or_else(|| {
            Error::data(format_args!(
                "from here on the INT96 column {} has both nanoseconds and a year outside 1677 to 2262; save it as microseconds",
                quoted(name)
            ))
        })?;
    }
    RecordBatch::try_from_iter(columns.into_iter().map(|(name, column)| (name, column.clone()))).map_err(Error::data)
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
