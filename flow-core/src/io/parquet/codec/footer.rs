//! A file's metadata, with the Arrow types that suit the wanted columns best.

use std::sync::Arc;

use arrow_schema::{DataType, Schema, SchemaRef, TimeUnit};
use parquet::{
    arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions},
    file::metadata::ParquetMetaData,
};

use super::{FORMAT, int96, plain::Plain, ranges::Ranges};
use crate::{
    error::Result,
    io::{arrow::decoding, columns::loosely, paths::InputFile},
    row::Field,
    value::Kind,
};

pub struct Footer {
    pub in_micros: ArrowReaderMetadata,
    /// The same with INT96 in nanoseconds, if the file has any.
    pub in_nanos: Option<ArrowReaderMetadata>,
    /// For each column that is a single value, its place among the file's leaves.
    leaves: Vec<Option<usize>>,
}

impl Footer {
    pub fn read(input: &InputFile, file: &Ranges, fields: &[Field]) -> Result<Self> {
        decoding(input, FORMAT, || -> parquet::errors::Result<_> {
            let own = ArrowReaderMetadata::load(file, ArrowReaderOptions::new())?;
            let schema = own.parquet_schema();
            let mut leaves = vec![None; schema.root_schema().get_fields().len()];
            for (leaf, column) in schema.columns().iter().enumerate() {
                let is_flat = schema.get_column_root(leaf).is_primitive() && column.max_rep_level() == 0;
                leaves[schema.get_column_root_idx(leaf)] = is_flat.then_some(leaf);
            }
            let has_int96 = int96::leaves(schema).any(|is_int96| is_int96);
            let in_nanos = has_int96.then(|| suited(&own, fields, TimeUnit::Nanosecond)).transpose()?;
            Ok(Self { in_micros: suited(&own, fields, TimeUnit::Microsecond)?, in_nanos, leaves })
        })
    }

    pub fn schema(&self) -> &SchemaRef {
        self.in_micros.schema()
    }

    pub fn metadata(&self) -> &ParquetMetaData {
        self.in_micros.metadata()
    }

    pub fn is_flat(&self, root: usize) -> bool {
        self.leaves[root].is_some()
    }

    /// A column's leaf, and how its values are laid out, if they are of a kind that is decoded here.
    pub fn plain(&self, root: usize) -> Option<(usize, Plain)> {
        let leaf = self.leaves[root]?;
        Some((leaf, Plain::of(&self.in_micros.parquet_schema().column(leaf), self.schema().field(root).data_type())?))
    }
}

fn suited(
    own: &ArrowReaderMetadata,
    fields: &[Field],
    int96_unit: TimeUnit,
) -> parquet::errors::Result<ArrowReaderMetadata> {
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
    ArrowReaderMetadata::try_new(own.metadata().clone(), options)
}
