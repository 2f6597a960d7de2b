//! Any kind of workbook, as sheets of cells. Only `.xlsx` and `.xlsm` stream; the others are held whole.

use std::{
    collections::HashSet,
    fmt::Display,
    io::{self, BufReader, Read},
    ops::ControlFlow,
};

use calamine::{Data, DataRef, Ods, Range, Reader, SheetType, SheetVisible, Sheets, Xls, Xlsx, XlsxError};
use positioned_io::{ReadAt, SizeCursor};
use zip::ZipArchive;

use super::super::{COMPOUND_START, ZIP_START};
use crate::{
    error::{Error, ErrorKind, Result},
    guard::catch,
    io::input_file::{ByRange, InputFile},
};

/// The most that a workbook may unpack to, and the most of that which is not a streamed sheet.
const MOST_BYTES: u64 = 4 << 30;
const MOST_HELD_BYTES: u64 = 1 << 30;
/// The end of the number format by which a written `Timestamp` is known again.
pub const UTC_MARK: &str = "UTC";

#[derive(Clone)]
struct Bytes(ByRange, u64);

impl ReadAt for Bytes {
    fn read_at(&self, offset: u64, out: &mut [u8]) -> io::Result<usize> {
        self.0.read_at(offset, out)
    }
}

impl positioned_io::Size for Bytes {
    fn size(&self) -> io::Result<Option<u64>> {
        Ok(Some(self.1))
    }
}

type Source = BufReader<SizeCursor<Bytes>>;

pub struct Book {
    sheets: Sheets<Source>,
    pub is_from_1904: bool,
    has_placeholders: bool,
}

pub struct Cell<'a> {
    /// From zero.
    pub row: u32,
    pub column: u32,
    pub value: DataRef<'a>,
    pub mark: Mark,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    None,
    /// No program has worked out its value.
    UnsavedFormula,
    Utc,
}

impl Cell<'_> {
    pub fn is_blank(&self) -> bool {
        match &self.value {
            DataRef::Empty => self.mark != Mark::UnsavedFormula,
            DataRef::String(text) => text.trim().is_empty(),
            DataRef::SharedString(text) => text.trim().is_empty(),
            _ => false,
        }
    }
}

/// As in `AB12`.
pub fn cell_name(row: u32, column: u32) -> String {
    let places = std::iter::successors(Some(column), |column| (column / 26).checked_sub(1));
    let letters: Vec<_> = places.map(|column| char::from(b'A' + (column % 26) as u8)).collect();
    format!("{}{}", letters.iter().rev().collect::<String>(), u64::from(row) + 1)
}

fn damaged(cause: impl Display) -> Error {
    Error::data(format_args!("it is damaged, or is not a workbook: {cause}"))
}

fn too_large(limit: u64, what: &str) -> Error {
    Error::new(
        ErrorKind::Limit,
        format_args!("{what} unpacks to more than {} GiB; split it, or save it as CSV", limit >> 30),
    )
}

/// Refuses one that unpacks to too much. The library refuses an entry that is larger than it says.
fn open_archive(source: Source) -> Result<ZipArchive<Source>> {
    let mut archive = ZipArchive::new(source).map_err(damaged)?;
    let (mut all, mut held) = (0u64, 0u64);
    for number in 0..archive.len() {
        let entry = archive.by_index(number).map_err(damaged)?;
        let name = entry.name().map_err(damaged)?.to_ascii_lowercase();
        let is_held = !name.contains("worksheets/") && (name.ends_with(".xml") || name.ends_with(".rels"));
        let size = entry.size();
        all = all.saturating_add(size);
        held = held.saturating_add(if is_held { size } else { 0 });
        if all > MOST_BYTES {
            return Err(too_large(MOST_BYTES, "it"));
        } else if held > MOST_HELD_BYTES {
            return Err(too_large(MOST_HELD_BYTES, "what has to be held in memory of it"));
        }
    }
    Ok(archive)
}

/// Libraries such as XlsxWriter save 0 as the value of every formula. They ask a spreadsheet to work them out on
/// opening, or in manual mode, say that they were not worked out on saving.
fn has_placeholders(mut archive: ZipArchive<Source>) -> Result<bool> {
    let mut settings = Vec::new();
    if let Ok(mut entry) = archive.by_name("xl/workbook.xml") {
        entry.read_to_end(&mut settings).map_err(damaged)?;
    }
    let says = |setting: &str| memchr::memmem::find(&settings, setting.as_bytes()).is_some();
    Ok(says(r#"fullCalcOnLoad="1""#) || says(r#"calcOnSave="0""#))
}

impl Book {
    /// It goes by the content, not by the extension.
    pub fn open(input: &InputFile) -> Result<Self> {
        let (bytes, len) = input.by_range()?;
        let mut head = [0; 4];
        let _ = bytes.read_exact_at(0, &mut head);
        let source = || BufReader::with_capacity(64 << 10, SizeCursor::new(Bytes(bytes.clone(), len)));
        let open = || {
            Ok(match &head[..] {
                ZIP_START => {
                    let archive = open_archive(source())?;
                    if archive.index_for_name("content.xml").is_some() {
                        (Sheets::Ods(Ods::new(source()).map_err(damaged)?), false)
                    } else {
                        (Sheets::Xlsx(Xlsx::new(source()).map_err(damaged)?), has_placeholders(archive)?)
                    }
                }
                COMPOUND_START if matches!(Xlsx::new(source()), Err(XlsxError::Password)) => {
                    return Err(Error::data("it has a password; save it without one"));
                }
                COMPOUND_START if len > MOST_HELD_BYTES => return Err(too_large(MOST_HELD_BYTES, "it")),
                COMPOUND_START => (Sheets::Xls(Xls::new(source()).map_err(damaged)?), false),
                _ => return Err(Error::data("it is not a workbook; if it is text, name it with `csv(path)`")),
            })
        };
        let opened = catch(|| Ok(open())).map_err(damaged).flatten();
        let (sheets, has_placeholders) = input.checked(opened.map_err(|error| error.within(input)))?;
        let is_from_1904 = match &sheets {
            Sheets::Xlsx(book) => book.has_1904_epoch(),
            Sheets::Xls(book) => book.has_1904_epoch(),
            _ => false,
        };
        Ok(Self { sheets, is_from_1904, has_placeholders })
    }

    /// The name of each sheet of cells, and whether it is visible.
    pub fn sheets(&self) -> Vec<(String, bool)> {
        let own = self.sheets.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
        own.map(|sheet| (sheet.name.clone(), sheet.visible == SheetVisible::Visible)).collect()
    }

    /// Gives the cells row by row, until `visit` has had enough. The library tells either a cell's format or its formula,
    /// so `marks_utc` can take a second pass.
    pub fn each_cell(
        &mut self,
        sheet: &str,
        marks_utc: bool,
        visit: &mut dyn FnMut(Cell<'_>) -> ControlFlow<()>,
    ) -> Result<()> {
        let Sheets::Xlsx(book) = &mut self.sheets else {
            let range = self.sheets.worksheet_range(sheet).map_err(damaged)?;
            let _ = held_cells(&range).try_for_each(visit);
            return Ok(());
        };
        let mut cells = book.worksheet_cells_reader(sheet).map_err(damaged)?;
        let is_utc = |style: &calamine::Style| {
            style.number_format.as_ref().is_some_and(|own| own.format_code.contains(UTC_MARK))
        };
        let utc_styles: Vec<_> = cells.styles().iter().map(is_utc).collect();
        let marks_utc = marks_utc && utc_styles.contains(&true);
        let is_no_result = |value: &DataRef<'_>| match value {
            DataRef::Empty => true,
            DataRef::Float(number) => self.has_placeholders && *number == 0.0,
            DataRef::DateTime(days) => self.has_placeholders && days.as_f64() == 0.0,
            _ => false,
        };
        let mut unsaved = HashSet::new();
        if marks_utc {
            while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)? {
                unsaved.extend((cell.formula.is_some() && is_no_result(&cell.value)).then_some(cell.pos));
            }
            drop(cells);
            cells = book.worksheet_cells_reader(sheet).map_err(damaged)?;
        }
        loop {
            let ((row, column), value, mark) = if marks_utc {
                let Some((cell, style)) = cells.next_cell_with_style_id().map_err(damaged)? else { return Ok(()) };
                let mark = match utc_styles.get(style) {
                    _ if unsaved.contains(&cell.get_position()) => Mark::UnsavedFormula,
                    Some(true) => Mark::Utc,
                    _ => Mark::None,
                };
                (cell.get_position(), cell.get_value().clone(), mark)
            } else {
                let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)? else { return Ok(()) };
                let is_unsaved = cell.formula.is_some() && is_no_result(&cell.value);
                (cell.pos, cell.value, if is_unsaved { Mark::UnsavedFormula } else { Mark::None })
            };
            let value = if mark == Mark::UnsavedFormula { DataRef::Empty } else { value };
            if visit(Cell { row, column, value, mark }).is_break() {
                return Ok(());
            }
        }
    }
}

fn held_cells(range: &Range<Data>) -> impl Iterator<Item = Cell<'_>> {
    let (top, left) = range.start().unwrap_or_default();
    range.used_cells().map(move |(row, column, data)| {
        let value = match data {
            Data::Int(number) => DataRef::Float(*number as f64),
            Data::Float(number) => DataRef::Float(*number),
            Data::String(text) => DataRef::SharedString(text),
            Data::Bool(flag) => DataRef::Bool(*flag),
            Data::DateTime(days) => DataRef::DateTime(*days),
            Data::DateTimeIso(text) => DataRef::DateTimeIso(text.clone()),
            Data::DurationIso(text) => DataRef::DurationIso(text.clone()),
            Data::Error(error) => DataRef::Error(error.clone()),
            Data::Empty => DataRef::Empty,
        };
        Cell { row: top + row as u32, column: left + column as u32, value, mark: Mark::None }
    })
}
