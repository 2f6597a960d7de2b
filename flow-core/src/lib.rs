#![allow(dead_code, unused_imports)]
mod batch; mod codec; mod config; mod error; mod guard; mod keys; mod row; mod value;
pub mod __private { pub use crate::value::Never; }
