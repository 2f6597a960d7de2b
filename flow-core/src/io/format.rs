//! The format values: a path, how to read or write it, and the options.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Format {
    Csv,
    Tsv,
    JsonLines,
    Json,
    Lines,
    Parquet,
    Ipc,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Compression {
    None,
    Gzip,
    Zstd,
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

impl Compression {
    pub fn of(path: &Path) -> Self {
        match &*extension(path) {
            "gz" => Self::Gzip,
            "zst" => Self::Zstd,
            _ => Self::None,
        }
    }
}

impl Format {
    pub(super) fn of(path: &Path) -> Option<Self> {
        let inner = if Compression::of(path) == Compression::None { path } else { Path::new(path.file_stem()?) };
        Some(match &*extension(inner) {
            "csv" => Self::Csv,
            "tsv" | "tab" => Self::Tsv,
            "jsonl" | "ndjson" => Self::JsonLines,
            "json" => Self::Json,
            "parquet" | "pq" => Self::Parquet,
            "arrow" | "arrows" | "ipc" | "feather" => Self::Ipc,
            _ => return None,
        })
    }

    pub(super) fn extension(self) -> &'static str {
        match self {
            Self::Csv => "csv",
            Self::Tsv => "tsv",
            Self::JsonLines => "jsonl",
            Self::Json => "json",
            Self::Lines => "txt",
            Self::Parquet => "parquet",
            Self::Ipc => "arrow",
        }
    }

    /// Fails if the format's feature is off, or if it cannot be compressed as the path says.
    pub(super) fn check(self, path: &Path) -> Result<()> {
        let (feature, is_on) = match self {
            Self::Parquet => ("parquet", cfg!(feature = "parquet")),
            Self::Ipc => ("ipc", cfg!(feature = "ipc")),
            _ => return Ok(()),
        };
        let problem = if !is_on {
            format!("this format needs the `{feature}` feature of flow-core, which is off")
        } else if Compression::of(path) != Compression::None {
            "only text formats can be compressed as a whole".to_owned()
        } else {
            return Ok(());
        };
        Err(Error::usage(format_args!("{}: {problem}", path.display())))
    }
}

#[derive(Clone, Debug)]
pub struct FileSpec {
    pub(crate) path: PathBuf,
    /// Unless it is set, each file's extension tells.
    pub(crate) format: Option<Format>,
    pub(super) separator: Option<char>,
    pub(super) decimal_comma: Option<bool>,
    pub(super) digit_grouping: Option<bool>,
    pub(super) day_first: Option<bool>,
    pub(super) header: bool,
    pub(super) encoding: Option<String>,
    pub(super) rejects: Option<PathBuf>,
    pub(super) for_spreadsheet: bool,
    pub(super) max_record_bytes: usize,
    pub(super) no_replace: bool,
}

impl FileSpec {
    pub(crate) fn new(path: &Path, format: Option<Format>) -> Self {
        Self {
            path: path.to_owned(),
            format,
            separator: None,
            decimal_comma: None,
            digit_grouping: None,
            day_first: None,
            header: true,
            encoding: None,
            rejects: None,
            for_spreadsheet: false,
            max_record_bytes: 64 << 20,
            no_replace: false,
        }
    }

    pub(super) fn format_of(&self, path: &Path) -> Format {
        match (self.format, Format::of(path)) {
            (Some(Format::Csv), Some(Format::Tsv)) => Format::Tsv,
            (chosen, named) => chosen.or(named).unwrap_or(Format::Csv),
        }
    }

    pub(super) fn separator_byte(&self) -> Result<Option<u8>> {
        let usable = |c: char| c.is_ascii() && !matches!(c, '"' | '\r' | '\n' | '\0');
        match self.separator {
            Some(c) if !usable(c) => Err(Error::usage(format_args!(
                "{c:?} cannot be a separator: it must be an ASCII character other than a quote or a line end"
            ))),
            separator => Ok(separator.map(|c| c as u8)),
        }
    }

    pub(super) fn encoding(&self) -> Result<&'static encoding_rs::Encoding> {
        let Some(label) = &self.encoding else { return Ok(encoding_rs::UTF_8) };
        encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
            Error::usage(format_args!("unknown encoding {label:?}; labels look like \"windows-1252\" or \"utf-16le\""))
        })
    }
}

impl fmt::Display for FileSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.display().fmt(f)
    }
}

mod sealed {
    pub trait Sealed {}
    impl<P: AsRef<std::path::Path>> Sealed for P {}
}

/// A path, whose extension tells the format, or a format value such as [`csv(path)`](csv()).
#[diagnostic::on_unimplemented(message = "`{Self}` is neither a path nor a format such as `csv(path)`")]
pub trait Destination: sealed::Sealed {
    #[doc(hidden)]
    fn __into_spec(self) -> FileSpec;
}

#[diagnostic::do_not_recommend]
impl<P: AsRef<Path>> Destination for P {
    fn __into_spec(self) -> FileSpec {
        FileSpec::new(self.as_ref(), None)
    }
}

macro_rules! formats {
    ($($(#[$doc:meta])* $function:ident -> $type:ident;)*) => {$(
        #[doc = concat!("What [`", stringify!($function), "()`] gives. Its methods are the format's options.")]
        #[derive(Clone, Debug)]
        #[must_use]
        pub struct $type(FileSpec);

        $(#[$doc])*
        pub fn $function(path: impl AsRef<Path>) -> $type {
            $type(FileSpec::new(path.as_ref(), Some(Format::$type)))
        }

        impl $type {
            /// Makes a write fail if the path exists already.
            pub fn no_replace(mut self) -> Self {
                self.0.no_replace = true;
                self
            }
        }

        impl sealed::Sealed for $type {}

        impl Destination for $type {
            fn __into_spec(self) -> FileSpec {
                self.0
            }
        }
    )*};
}

formats! {
    /// CSV or TSV. Reading finds the header, the separator and the spelling of numbers and dates,
    /// and fails where the file leaves a doubt.
    ///
    /// ```
    /// let source = flow_core::csv("prices.txt").separator(';').decimal_comma(true).rejects("bad.csv");
    /// ```
    csv -> Csv;
    /// JSON Lines: an object on each line. A missing key is null.
    json_lines -> JsonLines;
    /// A JSON array of objects. A missing key is null.
    json -> Json;
    /// Lines of text, for a row type with one column.
    lines -> Lines;
    /// Parquet, with the `parquet` feature. It is written with Zstandard compression.
    parquet -> Parquet;
    /// Arrow IPC, with the `ipc` feature: the file format, or for `-` and `.arrows` the stream format.
    ipc -> Ipc;
}

macro_rules! text_options {
    ($($type:ident)*) => {$(
        impl $type {
            /// The text's encoding, by its WHATWG label, such as `"windows-1250"`. The default is
            /// UTF-8, and a byte order mark overrides both.
            pub fn encoding(mut self, label: impl Into<String>) -> Self {
                self.0.encoding = Some(label.into());
                self
            }

            /// Sends bad rows to this file, with their line and the reason, instead of failing the run.
            pub fn rejects(mut self, path: impl AsRef<Path>) -> Self {
                self.0.rejects = Some(path.as_ref().to_owned());
                self
            }

            /// The longest record to read. The default is 64 MiB, and the most is 1 GiB.
            pub fn max_record_bytes(mut self, bytes: usize) -> Self {
                self.0.max_record_bytes = bytes.min(1 << 30);
                self
            }
        }
    )*};
}

text_options!(Csv JsonLines Json Lines);

impl Csv {
    /// The ASCII character between fields. Reading tries a comma, a semicolon, a tab and a bar
    /// unless this is set. Writing uses a comma, or a tab for `.tsv`.
    pub fn separator(mut self, separator: char) -> Self {
        self.0.separator = Some(separator);
        self
    }

    /// Whether numbers are written as `1,5`.
    pub fn decimal_comma(mut self, comma: bool) -> Self {
        self.0.decimal_comma = Some(comma);
        self
    }

    /// Whether numbers to read may be grouped in thousands, as `1,250` or, beside a decimal comma,
    /// `1.250`.
    pub fn digit_grouping(mut self, grouped: bool) -> Self {
        self.0.digit_grouping = Some(grouped);
        self
    }

    /// Whether a date to read such as `01/02/2024` is in February.
    pub fn day_first(mut self, day_first: bool) -> Self {
        self.0.day_first = Some(day_first);
        self
    }

    /// Whether there is a header. Without one, fields are read in the order of the row type.
    pub fn header(mut self, header: bool) -> Self {
        self.0.header = header;
        self
    }

    /// Writes an apostrophe before text that a spreadsheet would take for a formula.
    pub fn for_spreadsheet(mut self) -> Self {
        self.0.for_spreadsheet = true;
        self
    }
}
