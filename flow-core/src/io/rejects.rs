//! Rejects files: the bad rows of sources that were told to go on.

use super::{
    FileSpec, Staged,
    format::Format,
    write::{check_destination, write_batches},
};
use crate::{
    batch::Batch,
    error::Result,
    row::Field,
    run::{Notes, Run, Topic},
    value::Writer,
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
            let format = Format::of(path).unwrap_or(Format::Csv);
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

/// Rows for a rejects file, from each one's line, reason and text.
pub(super) fn rejected_rows<'a>(file: &str, rows: impl Iterator<Item = (u64, &'a str, &'a str)>) -> Batch {
    let mut lines = Writer::<u64>::new(0);
    let [mut files, mut reasons, mut records] = [0; 3].map(Writer::<String>::new);
    let mut count = 0;
    for (line, reason, record) in rows {
        files.push(file);
        lines.push(line);
        reasons.push(reason);
        records.push(record);
        count += 1;
    }
    Batch::new(count, (0..).zip([files.take(), lines.take(), reasons.take(), records.take()]))
}
