//! What the text formats share: decoding, cutting a file into tasks, and reporting bad records.

mod codec;
mod decoders;
mod encoding;
mod file;
mod input;
mod records;
mod window;

pub use codec::{Framing, RowPrinter, TextCodec, TextFormat};
pub use input::TextLayout;
pub use records::{Splitter, Stretch, Syntax};
pub use window::{Sample, count_lines, line_after};
