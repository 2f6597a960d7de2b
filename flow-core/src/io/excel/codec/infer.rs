//! What a sheet shows of its columns, for `infer_row`.

use std::ops::ControlFlow;

use calamine::DataRef;

use super::{
    book::Book,
    cells::text_of,
    header::{Line, first_lines, sheets_to_try},
};
use crate::{
    error::{Result, quoted},
    io::{
        cell::Quoting,
        findings::{Findings, Remedy},
        format::FileSpec,
        input_file::InputFile,
    },
};

/// It takes the first sheet that has any cells. The header is the first of its fullest lines.
pub fn infer(spec: &FileSpec, input: &InputFile, findings: &mut Findings<'_>) -> Result<()> {
    let mut book = Book::open(input)?;
    let is_from_1904 = book.is_from_1904;
    let mut infer = || {
        let sheets = sheets_to_try(&book, spec.sheet.as_deref())?;
        for sheet in &sheets {
            let width = |line: &Line| line.names.iter().filter(|name| !name.is_empty()).count();
            let Some(header) = first_lines(&mut book, sheet)?.into_iter().rev().max_by_key(width) else { continue };
            if sheets.len() > 1 {
                findings.propose(Remedy::Sheet(sheet.clone()));
            }
            if book.sheets().len() > 1 {
                findings.notes.insert(format!("This is of the sheet {}, and there are others.", quoted(sheet)));
            }
            findings.separates_by_comma = true;
            findings.columns.begin_round();
            let places: Vec<_> =
                header.names.iter().map(|name| (!name.is_empty()).then(|| findings.columns.note(name))).collect();
            let mut counts = vec![0; places.len()];
            let (mut rows, mut last_row) = (0, header.row);
            book.each_cell(sheet, false, &mut |cell| {
                if cell.row > header.row && !cell.is_blank() {
                    rows += u32::from(std::mem::replace(&mut last_row, cell.row) != cell.row);
                    let place = places.get(cell.column as usize).copied().flatten();
                    if matches!(cell.value, DataRef::Error(_) | DataRef::Empty) {
                        findings.bad_rows += 1;
                    } else if let Some(place) = place {
                        findings.columns.list[place].guess.add_cell(&text_of(&cell, is_from_1904), Quoting::None);
                    }
                    counts.get_mut(cell.column as usize).into_iter().for_each(|count| *count += 1);
                }
                ControlFlow::Continue(())
            })?;
            let with_gaps = places.iter().zip(counts).filter_map(|(place, count)| place.filter(|_| count < rows));
            with_gaps.for_each(|place| findings.columns.list[place].guess.has_nulls = true);
            break;
        }
        Ok(())
    };
    infer().map_err(|error: crate::error::Error| error.within(input))
}
