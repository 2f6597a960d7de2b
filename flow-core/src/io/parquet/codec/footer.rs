//! A file's metadata, with the Arrow types that suit the wanted columns best.

use std::sync::Arc;

use arrow_schema::{DataType, Schema, SchemaRef, TimeUnit};
use parquet::{
    arrow::{
        ProjectionMask,
        arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions},
        parquet_to_arrow_schema_by_columns,
    },
    file::metadata::{ParquetMetaData, ParquetMetaDataReader},
    schema::types::{SchemaDescriptor, Type, TypePtr},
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
            let own = ArrowReaderMetadata::load(file, ArrowReaderOptions::new())
                .or_else(|error| without_unreadable(file, fields).map_err(|_| error))?;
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

/// The `parquet` crate refuses a whole file if one column has no Arrow type. So each such column that is
/// not among the fields loses its annotations.
fn without_unreadable(file: &Ranges, fields: &[Field]) -> parquet::errors::Result<ArrowReaderMetadata> {
    fn bare(own: &Type) -> parquet::errors::Result<TypePtr> {
        let repetition = own.get_basic_info().repetition();
        Ok(Arc::new(match own {
            Type::PrimitiveType { physical_type, type_length, .. } => {
                Type::primitive_type_builder(own.name(), *physical_type)
                    .with_repetition(repetition)
                    .with_length(*type_length)
                    .build()?
            }
            Type::GroupType { fields, .. } => {
                let fields = fields.iter().map(|field| bare(field)).collect::<Result<_, _>>()?;
                Type::group_type_builder(own.name()).with_repetition(repetition).with_fields(fields).build()?
            }
        }))
    }
    let metadata = ParquetMetaDataReader::new().parse_and_finish(file)?;
    let schema = metadata.file_metadata().schema_descr();
    let root = |(at, own): (usize, &TypePtr)| {
        let is_readable = parquet_to_arrow_schema_by_columns(schema, ProjectionMask::roots(schema, [at]), None).is_ok();
        let is_declared = fields.iter().any(|field| loosely(field.header) == loosely(own.name()));
        if is_readable || is_declared { Ok(own.clone()) } else { bare(own) }
    };
    let roots = schema.root_schema().get_fields().iter().enumerate().map(root).collect::<Result<_, _>>()?;
    let schema = SchemaDescriptor::new(Arc::new(Type::group_type_builder(schema.name()).with_fields(roots).build()?));
    ArrowReaderMetadata::load(
        file,
        ArrowReaderOptions::new().with_parquet_schema(Arc::new(schema)).with_skip_arrow_metadata(true),
    )
}
