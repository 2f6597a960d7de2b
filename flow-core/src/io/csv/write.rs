//! Batches as CSV.

use crate::{
    batch::Batch,
    error::Result,
    io::{
        cell::{printers, text_printer},
        format::FileSpec,
        text::{Framing, RowPrinter},
    },
    row::Field,
    value::Kind,
};

pub struct CsvPrinter<'a> {
    pub fields: &'a [Field],
    pub spec: &'a FileSpec,
    pub separator: u8,
}

impl RowPrinter for CsvPrinter<'_> {
    fn framing(&self) -> Framing {
        let mut out = Vec::new();
        for (at, field) in self.fields.iter().enumerate().filter(|_| self.spec.header) {
            let start = out.len();
            out.extend(field.header.as_bytes());
            self.protect(&mut out, start, true);
            out.push(if at + 1 == self.fields.len() { b'\n' } else { self.separator });
        }
        Framing { start: out, ..Framing::default() }
    }

    fn print(&self, batch: &Batch, out: &mut Vec<u8>) -> Result<()> {
        let has_comma = self.spec.decimal_comma == Some(true);
        let is_safe = matches!(self.separator, b',' | b';' | b'\t' | b'|');
        let column = |field: &Field| {
            let is_fraction = has_comma && matches!(field.ty.kind, Kind::F32 | Kind::F64 | Kind::Decimal);
            let is_text = matches!(field.ty.kind, Kind::Text | Kind::Custom { by_name: true, .. });
            let is_nested = matches!(field.ty.kind, Kind::List { .. } | Kind::Tuple { .. } | Kind::Custom { .. });
            (is_fraction, is_text, !is_safe || is_fraction || is_text || is_nested || field.format.is_some())
        };
        let printers = printers(self.fields, batch, text_printer);
        let traits: Vec<_> = self.fields.iter().map(column).collect();
        for row in 0..batch.rows() {
            for (printer, &(is_fraction, is_text, may_need_quotes)) in printers.iter().zip(&traits) {
                let start = out.len();
                if printer.print(row, out)? && may_need_quotes {
                    if is_fraction {
                        out[start..].iter_mut().filter(|byte| **byte == b'.').for_each(|byte| *byte = b',');
                    }
                    self.protect(out, start, is_text);
                }
                out.push(self.separator);
            }
            if !printers.is_empty() {
                out.pop();
            }
            out.push(b'\n');
        }
        Ok(())
    }
}

impl CsvPrinter<'_> {
    /// Makes the field that begins at `start` read back as it is.
    #[inline]
    fn protect(&self, out: &mut Vec<u8>, start: usize, is_text: bool) {
        if self.spec.for_spreadsheet && is_text && is_formula(&out[start..]) {
            out.insert(start, b'\'');
        }
        let is_special = |found, &byte: &u8| found | (byte == self.separator) | matches!(byte, b'"' | b'\n' | b'\r');
        if out.len() == start || out[start..].iter().fold(false, is_special) {
            let field = out.split_off(start);
            out.push(b'"');
            for piece in field.split_inclusive(|&byte| byte == b'"') {
                out.extend(piece);
                out.extend(piece.last().filter(|&&byte| byte == b'"'));
            }
            out.push(b'"');
        }
    }
}

fn is_formula(text: &[u8]) -> bool {
    matches!(text.first(), Some(b'\t' | b'\r'))
        || matches!(text.trim_ascii_start().first(), Some(b'=' | b'+' | b'-' | b'@'))
}
