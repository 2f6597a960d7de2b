//! Finds the sheet, and the header in it.

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use super::{book::Book, cells::text_of};
use crate::{
    error::{Error, ErrorKind, Result, quoted},
    io::columns::{HEADER_LINES, Sought},
};

/// A sheet has no more.
pub const MOST_COLUMNS: usize = 16_384;

#[derive(Serialize, Deserialize)]
pub struct Header {
    pub sheet: String,
    pub row: u32,
    /// The column of each declared field.
    pub places: Vec<Option<usize>>,
}

/// A row that is not blank, as text.
pub struct Line {
    pub row: u32,
    pub names: Vec<String>,
}

pub fn first_lines(book: &mut Book, sheet: &str) -> Result<Vec<Line>> {
    let is_from_1904 = book.is_from_1904;
    let mut lines = Vec::<Line>::new();
    book.each_cell(sheet, false, &mut |cell| {
        if cell.row as usize >= HEADER_LINES {
            return ControlFlow::Break(());
        }
        if !cell.is_blank() && (cell.column as usize) < MOST_COLUMNS {
            if lines.last().is_none_or(|last| last.row != cell.row) {
                lines.push(Line { row: cell.row, names: Vec::new() });
            }
            let names = &mut lines.last_mut().expect("just pushed").names;
            names.resize(names.len().max(cell.column as usize + 1), String::new());
            names[cell.column as usize] = text_of(&cell, is_from_1904);
        }
        ControlFlow::Continue(())
    })?;
    Ok(lines)
}

fn listed<'a>(names: impl Iterator<Item = &'a String>) -> String {
    names.map(|name| quoted(name)).collect::<Vec<_>>().join(", ")
}

/// The one that is named, or else the visible ones.
pub fn sheets_to_try(book: &Book, named: Option<&str>) -> Result<Vec<String>> {
    let all = book.sheets();
    // A workbook cannot have two names that differ only in letter case.
    let is_wanted = |(name, is_visible): &&(String, bool)| {
        named.map_or(*is_visible, |own| own.to_lowercase() == name.to_lowercase())
    };
    let own: Vec<_> = all.iter().filter(is_wanted).map(|(name, _)| name.clone()).collect();
    if own.is_empty() {
        let wanted = named.map_or("that is visible".to_owned(), quoted);
        let message =
            format_args!("it has no sheet {wanted}; its sheets are {}", listed(all.iter().map(|(name, _)| name)));
        return Err(Error::new(ErrorKind::Schema, message));
    }
    Ok(own)
}

impl Header {
    pub fn find(book: &mut Book, named: Option<&str>, sought: &Sought<'_>) -> Result<Self> {
        let mut tried = Vec::new();
        for sheet in sheets_to_try(book, named)? {
            let lines = first_lines(book, &sheet)?.into_iter();
            let Some(Line { row, names }) = sought.header_among(lines, |line| (&line.names, line.row as usize)) else {
                continue;
            };
            let places = sought.candidates(&names);
            let found = places.iter().filter(|places| !places.is_empty()).count();
            let fits =
                found > 0 && (0..places.len()).all(|number| !sought.is_required(number) || !places[number].is_empty());
            tried.push((fits, found, sheet, row, names));
        }
        let fitting: Vec<_> = tried.iter().filter(|own| own.0).map(|own| &own.2).collect();
        if fitting.len() > 1 {
            let message = format_args!(
                "the sheets {} all have the columns; choose one with `sheet(name)`",
                listed(fitting.into_iter())
            );
            return Err(Error::new(ErrorKind::Schema, message));
        }
        let best = tried.into_iter().rev().max_by_key(|own| (own.0, own.1));
        let (.., sheet, row, names) = best.ok_or_else(|| Error::data("there is no header in the first 100 rows"))?;
        let places = sought.bind(&names).map_err(|error| error.within(format_args!("sheet {}", quoted(&sheet))))?;
        Ok(Self { sheet, row, places })
    }
}
