//! A table for a terminal: the first and last rows of a result, and the count.

use std::fmt;

use comfy_table::{CellAlignment, presets::UTF8_FULL_CONDENSED};

use super::cell::{printers, text_printer};
use crate::{
    batch::{Batch, POSITION},
    error::{Result, printable},
    exchange::{Stream, positions},
    row::Field,
    run::{Run, Topic},
    value::values,
};

/// A result of up to twice this many rows is shown whole.
const EDGE_ROWS: usize = 20;
const CELL_CHARS: usize = 100;

pub struct Preview {
    fields: Vec<Field>,
    edges: Edges,
}

/// The first and last of some rows.
#[derive(Default)]
struct Edges {
    kept: Batch,
    count: u64,
}

impl Edges {
    /// `batch` holds the edges of `count` more rows.
    fn push(&mut self, batch: &Batch, count: u64) {
        let edges = |batch: &Batch| {
            let rows = batch.rows() as u32;
            let head = rows.min(EDGE_ROWS as u32);
            let tail = rows.saturating_sub(EDGE_ROWS as u32);
            batch.gather(&(0..head).chain(tail.max(head)..rows).collect::<Vec<_>>())
        };
        self.kept =
            if self.count == 0 { edges(batch) } else { edges(&Batch::concat(&[self.kept.clone(), edges(batch)])) };
        self.count += count;
    }
}

impl Preview {
    pub fn of(run: &Run, rows: &Stream<'_>, fields: &[Field]) -> Result<Self> {
        let mut outcome = run.phase(&rows.phase(), &|task, _| {
            let mut edges = Edges::default();
            rows.read(task, &mut |batch| {
                edges.push(&batch.clone().with(POSITION, positions(edges.count, batch.rows())), batch.rows() as u64);
                Ok(())
            })?;
            task.note(Topic::Phase, edges.kept)
        })?;
        // A row's position counts from its task's start, so the steps between rows add up to the count.
        let mut edges = Edges::default();
        let mut previous = 0;
        for batch in outcome.accept(run)?.batches(run)? {
            let batch = batch?;
            let step = |&position: &u64| position.saturating_sub(std::mem::replace(&mut previous, position)).max(1);
            let count = values::<u64>(batch.column(POSITION)).iter().map(step).sum();
            edges.push(&batch.without(POSITION), count);
        }
        Ok(Self { fields: fields.to_vec(), edges })
    }

    pub fn of_batches(batches: &[Batch], fields: &[Field]) -> Self {
        let mut edges = Edges::default();
        batches.iter().for_each(|batch| edges.push(batch, batch.rows() as u64));
        Self { fields: fields.to_vec(), edges }
    }

    /// A line of `name = value` for each column of the first row, with nothing left out.
    #[cfg(feature = "cli")]
    pub fn as_lines(&self) -> String {
        let cells = self.cells().into_iter().take(1).flatten();
        self.fields.iter().zip(cells).map(|(field, cell)| format!("{} = {cell}\n", field.name)).collect()
    }

    /// Each kept row's cells, safe to print.
    fn cells(&self) -> Vec<Vec<String>> {
        let printers = printers(&self.fields, &self.edges.kept, text_printer);
        let row = |row| {
            let cells = printers.iter().map(|printer| {
                let mut out = Vec::new();
                match printer.print(row, &mut out) {
                    Ok(true) => printable(&String::from_utf8_lossy(&out)),
                    Ok(false) => "null".to_owned(),
                    Err(error) => printable(&error.to_string()),
                }
            });
            cells.collect()
        };
        (0..self.edges.kept.rows()).map(row).collect()
    }
}

impl fmt::Display for Preview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = comfy_table::Table::new();
        table.load_style(UTF8_FULL_CONDENSED).set_header(self.fields.iter().map(|field| printable(field.header)));
        let shortened = |cell: String| {
            cell.chars().take(CELL_CHARS).chain(cell.chars().nth(CELL_CHARS).map(|_| '…')).collect::<String>()
        };
        let count = self.edges.count;
        for (row, cells) in self.cells().into_iter().enumerate() {
            if row == EDGE_ROWS && count > 2 * EDGE_ROWS as u64 {
                table.add_row(self.fields.iter().map(|_| "…"));
            }
            table.add_row(cells.into_iter().map(shortened));
        }
        for (column, _) in table.column_iter_mut().zip(&self.fields).filter(|(_, field)| field.ty.kind.is_number()) {
            column.set_cell_alignment(CellAlignment::Right);
        }
        write!(f, "{table}\n{count} row{}", if count == 1 { "" } else { "s" })
    }
}
