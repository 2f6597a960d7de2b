//! Reads one sheet of a workbook as one task.

use std::{
    ops::ControlFlow,
    sync::{Arc, Mutex},
};

use super::{
    book::{Book, Cell, cell_name},
    cells::CellColumn,
    header::Header,
};
use crate::{
    batch::{BATCH_BYTES, BATCH_ROWS, Batch, ColumnId, Sink, rows_where},
    condition::Sieve,
    error::{Error, Result, lock, quoted},
    io::{
        bad_rows::rejected_rows,
        cell::Style,
        columns::Sought,
        format::{FileTasks, Opening, Reading},
        input_file::InputFile,
        request::{Request, Size, give},
    },
    run::Task,
    value::Kind,
};

pub fn open<'r>(opening: Opening<'r>, inputs: &[InputFile]) -> Result<Vec<Arc<dyn FileTasks + 'r>>> {
    let examined = opening.examine(
        inputs,
        |_| 0..0,
        |input| {
            let mut book = Book::open(input)?;
            let sought = Sought::new(opening.wanted.fields, input.path());
            let header =
                Header::find(&mut book, opening.spec.sheet.as_deref(), &sought).map_err(|error| error.within(input));
            // Opening is a good part of the work, but an open book holds all its text.
            Ok((input.checked(header)?, (inputs.len() == 1).then_some(book)))
        },
    )?;
    Ok(examined
        .map(|(input, header, book)| Arc::new(Sheet { opening, input, header, book: Mutex::new(book) }) as _)
        .collect())
}

struct Sheet<'r> {
    opening: Opening<'r>,
    input: InputFile,
    header: Header,
    book: Mutex<Option<Book>>,
}

impl FileTasks for Sheet<'_> {
    fn count(&self) -> usize {
        1
    }

    fn size(&self) -> Size {
        const PACKED_CELL_BYTES: usize = 6;
        let cells = self.input.size().map(|bytes| bytes as usize / PACKED_CELL_BYTES);
        let wanted = self.opening.wanted;
        Size::of_unknown(cells.map(|cells| cells / wanted.fields.len().max(1)), 12 * wanted.used.len())
    }

    fn lacks(&self, field: usize) -> bool {
        self.header.places[field].is_none()
    }

    fn read(&self, task: &Task<'_>, _: usize, request: &Request<'_>, sink: Sink<'_>) -> Result<Reading> {
        let read = Sieve::after_reading(&request.conditions, |sink| self.read_rows(task, sink), sink);
        self.input.checked(read).map(|()| Reading::Done)
    }
}

impl Sheet<'_> {
    fn read_rows(&self, task: &Task<'_>, sink: Sink<'_>) -> Result<()> {
        let Opening { spec, wanted, .. } = self.opening;
        let kept = lock(&self.book).take();
        let mut book = kept.map_or_else(|| Book::open(&self.input), Ok)?;
        let column = |&(number, id): &(usize, ColumnId)| {
            let cells = CellColumn::new(&wanted.fields[number], spec.style(), book.is_from_1904);
            Some(Used { id, place: self.header.places[number]? as u32, cells })
        };
        let mut columns: Vec<_> = wanted.used.iter().filter_map(column).collect();
        columns.sort_by_key(|used| used.place);
        let mut rows = Rows { sheet: self, task, sink, columns, numbers: Vec::new(), is_blank: true };

        let marks_utc = wanted.used_fields().any(|(field, _)| matches!(field.ty.kind, Kind::Timestamp));
        let mut result = Ok(());
        let read = book.each_cell(&self.header.sheet, marks_utc, &mut |cell| {
            if cell.row > self.header.row {
                result = rows.push(&cell);
            }
            if result.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        result.and(read.map_err(|error| error.within(self.name())))?;
        rows.end_row();
        rows.flush()
    }

    fn name(&self) -> String {
        format!("{}, sheet {}", self.input, quoted(&self.header.sheet))
    }
}

struct Used<'a> {
    id: ColumnId,
    place: u32,
    cells: CellColumn<'a>,
}

struct Rows<'a> {
    sheet: &'a Sheet<'a>,
    task: &'a Task<'a>,
    sink: Sink<'a>,
    /// From left to right.
    columns: Vec<Used<'a>>,
    /// Of each row that has been begun.
    numbers: Vec<u32>,
    /// Of the last row, so far.
    is_blank: bool,
}

impl Rows<'_> {
    fn push(&mut self, cell: &Cell<'_>) -> Result<()> {
        if self.numbers.last() != Some(&cell.row) {
            self.task.check()?;
            self.end_row();
            let bytes: usize = self.columns.iter().map(|used| used.cells.spelt.bytes()).sum();
            if self.numbers.len() >= BATCH_ROWS || bytes >= BATCH_BYTES {
                self.flush()?;
            }
            self.numbers.push(cell.row);
            self.is_blank = true;
        }
        self.is_blank = self.is_blank && cell.is_blank();
        let first = self.columns.partition_point(|used| used.place < cell.column);
        for used in self.columns[first..].iter_mut().take_while(|used| used.place == cell.column) {
            if used.cells.spelt.rows() == self.numbers.len() {
                let place = cell_name(cell.row, cell.column);
                return Err(Error::data(format_args!(
                    "{} is damaged: it has the cell {place} twice",
                    self.sheet.name()
                )));
            }
            used.cells.push(cell);
        }
        Ok(())
    }

    /// Cells that are left out are empty, and a row with no others is no row.
    fn end_row(&mut self) {
        self.numbers.pop_if(|_| self.is_blank);
        self.is_blank = false;
        self.columns.iter_mut().for_each(|used| used.cells.spelt.resize(self.numbers.len()));
    }

    /// Without a rejects file, the rows end at the first bad one.
    fn flush(&mut self) -> Result<()> {
        let Self { sheet, task, columns, numbers, .. } = self;
        let style = Style { day_first: sheet.opening.spec.day_first, ..Style::PLAIN };
        let mut faults = Vec::new();
        let parsed = columns.iter().map(|Used { id, place, cells }| {
            let (column, bad) = cells.spelt.parse(style);
            let header = cells.spelt.field().header;
            let fault = |(row, reason): (usize, _)| {
                (row, format!("cell {}, column `{header}`: {reason}", cell_name(numbers[row], *place)))
            };
            faults.extend(bad.into_iter().map(fault));
            (*id, column)
        });
        let batch = Batch::new(numbers.len(), parsed);
        faults.sort_by_key(|(row, _)| *row);
        faults.dedup_by_key(|(row, _)| *row);
        match (faults.first(), sheet.opening.rejects) {
            (None, _) => give(task, batch, self.sink)?,
            (Some((row, reason)), None) => {
                give(task, batch.slice(0..*row), self.sink)?;
                return Err(Error::data(format_args!("{}, {reason}", sheet.name())));
            }
            (Some(_), Some(topic)) => {
                let is_good = |row| faults.binary_search_by_key(&row, |(row, _)| *row).is_err();
                give(task, batch.gather(&rows_where(batch.rows(), is_good)), self.sink)?;
                let record =
                    |row| columns.iter().map(|used| used.cells.spelt.text_of(row)).collect::<Vec<_>>().join(",");
                let bad: Vec<_> =
                    faults.iter().map(|(row, reason)| (u64::from(numbers[*row]) + 1, reason, record(*row))).collect();
                task.count_read(bad.len());
                let bad = bad.iter().map(|(line, reason, record)| (*line, reason.as_str(), record.as_str()));
                task.note(topic, rejected_rows(&sheet.name(), bad))?;
            }
        }
        numbers.clear();
        columns.iter_mut().for_each(|used| used.cells.spelt.resize(0));
        Ok(())
    }
}
