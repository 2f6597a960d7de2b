//! Row types: structs whose fields are columns.

use crate::{
    batch::{Batch, Column},
    value::{Type, Value, Writer},
};

/// A struct whose fields are the columns of a source or a result. Implement it with
/// `#[derive(Row)]`.
///
/// ```
/// use flow_core::prelude::*;
///
/// #[derive(Row)]
/// struct Reading {
///     #[column(name = "Read on", format = "%d %b %Y")]
///     day: Date,
///     #[column(scale = 2)]
///     used: Option<Decimal>,
/// }
/// ```
#[diagnostic::on_unimplemented(message = "`{Self}` is not a row type", note = "add `#[derive(Row)]` to it")]
pub trait Row: Sized + Send + Sync + 'static {
    #[doc(hidden)]
    fn __fields() -> Vec<Field>;
    /// The column of field number `field`.
    #[doc(hidden)]
    fn __column(rows: &[Self], field: usize) -> Column;
    /// Appends the rows of a batch whose columns are numbered as the fields are.
    #[doc(hidden)]
    fn __append(batch: &Batch, rows: &mut Vec<Self>);
}

#[derive(Clone)]
pub struct Field {
    /// The name in Rust, without `r#`.
    pub name: &'static str,
    /// The name in files.
    pub header: &'static str,
    pub format: Option<&'static str>,
    pub scale: Option<u32>,
    pub ty: Type,
}

impl Field {
    pub fn new<T: Value>(name: &'static str, header: &'static str, format: Option<&'static str>, scale: Option<u32>) -> Self {
        Self { name, header, format, scale, ty: Type::of::<T>() }
    }
}

/// The type of the field whose name hashes to `NAME`. It works for private fields too.
pub trait HasField<const NAME: u64> {
    type Type;
}

pub fn field_column<R, T: Value>(rows: &[R], field: impl Fn(&R) -> &T) -> Column {
    let mut writer = Writer::new(rows.len());
    rows.iter().for_each(|row| writer.push_value(field(row)));
    writer.take()
}
