//! The stages of the language, each built from streams, the exchange and the ordered merge.

pub mod accumulate;
pub mod filter;
pub mod formula;
pub mod group;
pub mod join;
pub mod keyed;
pub mod recurse;
pub mod rows;
pub mod scan;
mod seen;
pub mod sort;
mod table;
pub mod take;
pub mod window;
