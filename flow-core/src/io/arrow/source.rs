//! Binds a row type to an Arrow schema, and reads record batches through that binding.

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Schema};
use serde::{Deserialize, Serialize};

use super::import::{can_import, import};
use crate::{
    batch::{BATCH_ROWS, Batch, Sink},
    error::{Error, ErrorKind, Result},
    io::{
        columns::{Wanted, bind},
        request::give,
    },
    run::Task,
};

/// The place in the schema of each used field.
#[derive(Clone, Serialize, Deserialize)]
pub struct Binding(Vec<usize>);

impl Binding {
    pub fn new(schema: &Schema, wanted: Wanted<'_>) -> Result<Self> {
        let names: Vec<_> = schema.fields().iter().map(|field| field.name().clone()).collect();
        let places = bind(wanted.fields, &names)?;
        for (number, (field, &place)) in wanted.fields.iter().zip(&places).enumerate() {
            let stored = schema.field(place).data_type();
            // No declaration could be right for a column of an unreadable type, so it is an error only to use one.
            let matters = || rust_type(stored).is_some() || wanted.used.iter().any(|&(used, _)| used == number);
            if !can_import(&field.ty, stored) && matters() {
                let cure = rust_type(stored)
                    .map_or("leave it out of the row type".to_owned(), |ty| format!("declare it as `{ty}`"));
                let message = format_args!(
                    "column `{}` is stored as {stored}, which cannot be read as `{}`; {cure}",
                    field.header, field.ty
                );
                return Err(Error::new(ErrorKind::Schema, message));
            }
        }
        Ok(Self(wanted.used.iter().map(|&(field, _)| places[field]).collect()))
    }

    #[cfg(feature = "parquet")]
    pub fn places(&self) -> &[usize] {
        &self.0
    }

    /// The places to read, in order, and the binding to batches of just those.
    #[cfg(feature = "ipc")]
    pub fn projected(&self) -> (Vec<usize>, Self) {
        let mut read = self.0.clone();
        read.sort_unstable();
        read.dedup();
        let places = self.0.iter().map(|place| read.partition_point(|other| other < place)).collect();
        (read, Self(places))
    }

    /// `place` words the place of one of the batch's rows, for a message.
    #[cfg_attr(not(any(feature = "ipc", feature = "arrow60")), allow(dead_code))]
    pub fn read(
        &self,
        task: &Task<'_>,
        wanted: Wanted<'_>,
        batch: &RecordBatch,
        place: &dyn Fn(usize) -> String,
        sink: Sink<'_>,
    ) -> Result<()> {
        for start in (0..batch.num_rows()).step_by(BATCH_ROWS) {
            let mut rows = BATCH_ROWS.min(batch.num_rows() - start);
            let mut failure = None;
            // The rows before a bad one are given all the same, as a `take` may need no more.
            let columns = loop {
                let columns = wanted.used_fields().zip(&self.0).map(|((field, id), &at)| {
                    import(&field.ty, &batch.column(at).slice(start, rows))
                        .map(|column| (id, column))
                        .map_err(|refusal| (field, refusal))
                });
                match columns.collect::<Result<Vec<_>, _>>() {
                    Ok(columns) => break columns,
                    Err((field, (row, reason))) => {
                        failure = Some(Error::data(format_args!(
                            "{}, column `{}`: {reason}",
                            place(start + row),
                            field.header
                        )));
                        rows = row;
                    }
                }
            };
            give(task, Batch::new(rows, columns), sink)?;
            failure.map_or(Ok(()), Err)?;
        }
        Ok(())
    }
}

/// The column type that suits an Arrow type.
fn rust_type(data_type: &DataType) -> Option<String> {
    use DataType::*;
    let name = match data_type {
        Boolean => "bool",
        Float16 | Float32 => "f32",
        Float64 => "f64",
        Decimal32(..) | Decimal64(..) | Decimal128(..) | Decimal256(..) => "Decimal",
        Null | Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView => "String",
        Date32 | Date64 => "Date",
        Time32(_) | Time64(_) => "Time",
        Timestamp(_, None) => "DateTime",
        Timestamp(_, Some(_)) => "Timestamp",
        Duration(_) => "SignedDuration",
        Dictionary(_, values) => return rust_type(values),
        RunEndEncoded(_, values) => return rust_type(values.data_type()),
        List(item) | LargeList(item) | FixedSizeList(item, _) => return Some(format!("Vec<{}>", field_type(item)?)),
        Struct(fields) if fields.len() <= 12 => {
            let fields = fields.iter().map(|field| field_type(field)).collect::<Option<Vec<_>>>()?;
            return Some(format!("({}{})", fields.join(", "), if fields.len() == 1 { "," } else { "" }));
        }
        _ if data_type.is_integer() => {
            return Some(format!(
                "{}{}",
                if data_type.is_signed_integer() { 'i' } else { 'u' },
                data_type.primitive_width()? * 8
            ));
        }
        _ => return None,
    };
    Some(name.to_owned())
}

fn field_type(field: &arrow_schema::Field) -> Option<String> {
    rust_type(field.data_type()).map(|ty| if field.is_nullable() { format!("Option<{ty}>") } else { ty })
}

/// The columns that can be read, with their types as source code.
#[cfg(any(feature = "parquet", feature = "ipc"))]
pub fn inferred(schema: &Schema) -> Vec<(String, String)> {
    schema.fields().iter().filter_map(|field| Some((field.name().clone(), field_type(field)?))).collect()
}

/// Gives a decoder's failure, or its panic, as an error about the file.
#[cfg(any(feature = "parquet", feature = "ipc"))]
pub fn decoding<T, E: std::fmt::Display>(
    file: &dyn std::fmt::Display,
    format: &str,
    decode: impl FnOnce() -> Result<T, E>,
) -> Result<T> {
    crate::guard::catch(|| decode().map_err(Error::data)).map_err(|error| {
        let cause = crate::error::printable(&error.to_string());
        Error::data(format_args!("{file} is damaged, or is not {format}: {cause}"))
    })
}
