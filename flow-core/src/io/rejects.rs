//! Rejects files: the bad rows of sources that were told to go on.

use super::{
    csv::CSV,
    format::FileSpec,
    formats::named_by,
    output::Staged,
    write::{check_destination, write_batches},
};
use crate::{
    error::Result,
    row::Field,
    run::{Notes, Run, Topic},
};

/// The rejects files of a run. Sources that name one path share it.
#[derive(Default)]
pub struct Rejects(Vec<FileSpec>);

impl Rejects {
    /// The topic under which a source's tasks note their bad rows, if it has a rejects file.
    pub(super) fn add(&mut self, source: &FileSpec) -> Result<Option<Topic>> {
        let Some(path) = &source.rejects else { return Ok(None) };
        let number = self.0.iter().position(|spec| spec.path == *path).unwrap_or(self.0.len());
        if number == self.0.len() {
            let format = named_by(path).unwrap_or(&CSV);
            let spec = FileSpec { for_spreadsheet: source.for_spreadsheet, ..FileSpec::new(path, Some(format)) };
            check_destination(&spec, false)?;
            self.0.push(spec);
        }
        Ok(Some(Topic::Rejects(number)))
    }

    /// Gives the number of rows, and the files, which are not in place yet.
    pub fn write(self, run: &Run, notes: &mut Notes) -> Result<(u64, Vec<Staged>)> {
        let text = |name| Field::new::<String>(name, name, None, None);
        let fields = [text("file"), Field::new::<u64>("line", "line", None, None), text("reason"), text("record")];
        let (mut count, mut files) = (0, Vec::new());
        for (number, spec) in self.0.iter().enumerate() {
            let rows = notes.take(Topic::Rejects(number));
            count += rows.rows() as u64;
            files.extend(write_batches(spec, &fields, &mut rows.batches(run)?)?);
        }
        Ok((count, files))
    }
}
