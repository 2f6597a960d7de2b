//! `#[derive(Row)]`, `#[derive(Value)]` and `#[derive(Nested)]`.

mod fields;
mod nested;
mod row;
mod value;

pub use nested::nested;
pub use row::row;
pub use value::value;
