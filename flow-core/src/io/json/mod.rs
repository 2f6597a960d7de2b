//! JSON Lines, and JSON arrays of objects.

mod layout;
mod object;
mod split;
mod write;

pub use layout::{Layout, sample_objects};
pub use write::encode_objects;
