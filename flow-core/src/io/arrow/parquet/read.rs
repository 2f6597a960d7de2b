//! Reads Parquet: a task for each row group, and only the used columns.

use std::{
    fs::File,
    io,
    sync::{Arc, OnceLock},
};

use arrow_schema::{DataType, Schema, SchemaRef, TimeUnit};
use parquet::arrow::{
    ProjectionMask,
    arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder},
};
use serde::{Deserialize, Serialize};

use super::int96;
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
        Reader { layout: self, input, wanted, copy, readings: OnceLock::new() }
    }
}

pub struct Reader<'a> {
    layout: Layout,
    input: InputFile,
    wanted: Wanted<'a>,
    copy: Option<File>,
    readings: OnceLock<Result<Readings>>,
}

type Reading = (ArrowReaderMetadata, ProjectionMask);

/// How every row group is read.
struct Readings {
    all: Reading,
    /// The columns that hold INT96 once more, if there are any.
    in_nanos: Option<Reading>,
    /// Where those are among the columns of `all`.
    int96_places: Vec<usize>,
}

impl Readings {
    fn of(input: &InputFile, file: &File, fields: &[Field], roots: &[usize]) -> Result<Self> {
        let own = footer(input, file)?;
        let reading = |unit, roots: &[usize]| -> Result<Reading> {
            let mask = || Ok::<_, Error>(ProjectionMask::roots(own.parquet_schema(), roots.iter().copied()));
            Ok((suited(input, &own, fields, unit)?, decoding(input, FORMAT, mask)?))
        };
        let (int96_places, int96_roots): (Vec<_>, Vec<_>) =
            roots.iter().enumerate().filter(|&(_, &root)| int96::is_in(own.parquet_schema(), root)).unzip();
        let in_nanos = (!int96_roots.is_empty()).then(|| reading(TimeUnit::Nanosecond, &int96_roots)).transpose()?;
        Ok(Self { all: reading(TimeUnit::Microsecond, roots)?, in_nanos, int96_places })
    }
}

impl Reader<'_> {
    fn read_groups(&self, task: &Task<'_>, groups: std::ops::Range<usize>, sink: Sink<'_>) -> Result<()> {
        let Self { input, wanted, layout, .. } = self;
        let file = self.copy.as_ref().map_or_else(|| input.open(), |copy| Ok(copy.try_clone()?))?;
        let (places, binding) = layout.binding.projected();
        let readings = self.readings.get_or_init(|| Readings::of(input, &file, wanted.fields, &places));
        let Readings { all, in_nanos, int96_places } = readings.as_ref().map_err(Error::clone)?;
        let (mut first, end) = (layout.starts[groups.start], layout.starts[groups.end]);
        let batches = |(metadata, mask): &Reading| {
            let file = file.try_clone().map_err(|error| input.failed(error))?;
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata.clone())
                .with_projection(mask.clone())
                .with_row_groups(groups.clone().collect());
            decoding(input, FORMAT, || builder.with_batch_size(BATCH_ROWS).build())
        };
        let (mut all, mut in_nanos) = (batches(all)?, in_nanos.as_ref().map(batches).transpose()?);
        while let Some(mut batch) = decoding(input, FORMAT, || all.next().transpose())? {
            let place = |row: usize| format!("{input}, row {}", first + row as u64 + 1);
            if let Some(nanos) = decoding(input, FORMAT, || in_nanos.as_mut().and_then(Iterator::next).transpose())? {
                batch = int96::exact_batch(&batch, int96_places, &nanos).map_err(|error| error.within(place(0)))?;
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
