//! What a name means: a column, a `let`, or something of Rust's.

mod fallback;
mod file;
mod functions;
mod lets;
mod resolve;
mod schema;

pub use functions::{BUILTINS, OF_WINDOW, aggregate_as_method, foreign_function, our_aggregate};
pub use lets::{Ended, Lets};
pub use resolve::{Emit, Resolver};
pub use schema::{Column, Lookup, Schema, check_unique};
