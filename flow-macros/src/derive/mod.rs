//! `#[derive(Row)]` and `#[derive(Value)]`.

mod row;
mod value;

pub use row::row;
pub use value::value;
