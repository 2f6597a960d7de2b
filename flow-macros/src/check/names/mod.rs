//! What a name means: a column, a `let`, or something of Rust's.

mod lets;
mod resolve;
mod schema;

pub use lets::{Ended, Lets};
pub use resolve::{Emit, Resolver};
pub use schema::{Column, Lookup, Schema, check_unique};
