//! What users name a source or a destination by: a path, or a format value with its options.

use std::path::{Path, PathBuf};

use super::format::FileSpec;

pub(super) mod sealed {
    pub trait Sealed {}
    impl<P: AsRef<std::path::Path>> Sealed for P {}
}

/// A path, whose extension tells the format, or a format value such as [`csv(path)`](crate::csv()).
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

/// What a format value such as [`csv(…)`](crate::csv()) takes: a path, or [`files(paths)`](files()).
#[diagnostic::on_unimplemented(message = "`{Self}` is neither a path nor `files(paths)`")]
pub trait Location: Destination {}

#[diagnostic::do_not_recommend]
impl<P: AsRef<Path>> Location for P {}

/// What [`files()`] gives.
#[derive(Clone, Debug)]
#[must_use]
pub struct Files(Vec<PathBuf>);

/// These files in this order, wherever a source's path is taken. A folder or a glob among them stands for its
/// files, and an empty list has no rows. It cannot be written to.
///
/// ```
/// let source = flow_core::csv(flow_core::files(["march.csv", "april.csv"])).separator(';');
/// ```
pub fn files(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Files {
    Files(paths.into_iter().map(|path| path.as_ref().to_owned()).collect())
}

impl sealed::Sealed for Files {}

#[diagnostic::do_not_recommend]
impl Location for Files {}

#[diagnostic::do_not_recommend]
impl Destination for Files {
    fn __into_spec(self) -> FileSpec {
        FileSpec { listed: Some(self.0), ..FileSpec::new(Path::new(""), None) }
    }
}

/// Defines the public function of a format, and the type that it gives.
macro_rules! format_value {
    ($(#[$doc:meta])* $function:ident -> $type:ident = $format:ident) => {
        #[doc = concat!("What [`", stringify!($function), "()`] gives. Its methods are the format's options.")]
        #[derive(Clone, Debug)]
        #[must_use]
        pub struct $type($crate::io::format::FileSpec);

        $(#[$doc])*
        pub fn $function(path: impl $crate::io::spec::Location) -> $type {
            $type($crate::io::format::FileSpec { format: Some(&$format), ..path.__into_spec() })
        }

        impl $type {
            /// Makes a write fail if the path exists already.
            pub fn no_replace(mut self) -> Self {
                self.0.no_replace = true;
                self
            }

            /// Whether the files of a folder or a glob go by the numbers in their names, `part-2` before
            /// `part-10`. If it is not set they go by bytes, with a warning where that differs.
            pub fn natural_order(mut self, natural: bool) -> Self {
                self.0.natural_order = Some(natural);
                self
            }

            /// Makes a write add parts to a folder. They sort after the old ones, which are not touched.
            pub fn append(mut self) -> Self {
                self.0.placing = $crate::io::format::Placing::Append;
                self
            }

            /// Makes a write with `partition by` replace just the `key=value` folders that get rows.
            pub fn replace_partitions(mut self) -> Self {
                self.0.placing = $crate::io::format::Placing::ReplacePartitions;
                self
            }
        }

        impl $crate::io::spec::sealed::Sealed for $type {}

        impl $crate::io::spec::Destination for $type {
            fn __into_spec(self) -> $crate::io::format::FileSpec {
                self.0
            }
        }
    };
}

pub(super) use format_value;

/// Gives format values the options of every text format.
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
            pub fn rejects(mut self, path: impl AsRef<std::path::Path>) -> Self {
                self.0.rejects = Some(path.as_ref().to_owned());
                self
            }

            /// Checks every declared column of every row, and not just those that later stages use.
            pub fn check_all_columns(mut self) -> Self {
                self.0.checks_all_columns = true;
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

pub(super) use text_options;
