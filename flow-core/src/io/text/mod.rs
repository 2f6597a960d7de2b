//! What the text formats share: decoding, cutting a file into tasks, and reporting bad records.

mod file;
mod opening;
mod records;
mod window;

pub use file::{TextFile, survey_on_cluster};
pub use opening::{Opening, TextLayout};
pub use records::{Splitter, Stretch, Syntax};
pub use window::{Sample, Window, count_lines, line_after};
