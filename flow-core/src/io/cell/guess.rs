//! The type that fits some cells.

use jiff::{
    Timestamp,
    civil::{Date, DateTime, Time},
};
use rust_decimal::Decimal;

use super::{Cells, Quoting, Span, Style, parse_cells};
use crate::row::Field;

/// As source code.
pub fn type_of(cells: &[&str], quoting: Quoting, style: Style) -> String {
    let text = cells.concat();
    let mut end = 0;
    let spans: Vec<_> = cells.iter().map(|cell| Span::new(end, (end += cell.len(), end).1)).collect();
    let all = |test: fn(&str) -> bool| cells.iter().all(|cell| test(cell.trim()));
    // A code such as 007 is text, and so is a number that JSON has in quotes.
    let are_numbers = all(|cell| !matches!(cell.as_bytes(), [b'0', b'0'..=b'9', ..] | [b'"', ..]));
    let places = |cell: &&str| cell.rsplit_once(['.', ',']).map_or(0, |(_, fraction)| fraction.trim().len());
    let are_amounts = are_numbers && cells.iter().all(|cell| places(cell) <= 4);
    let are_words = all(|cell| cell.len() != 1);
    macro_rules! kinds {
        ($($type:ty: $applies:expr),*) => {
            [$((stringify!($type), $applies, Field::new::<Option<$type>>("", "", None, None))),*]
        };
    }
    let is_json = quoting == Quoting::Json;
    let kinds = kinds!(
        i64: are_numbers, Decimal: are_amounts, f64: are_numbers, bool: are_words, Date: all(|cell| !cell.contains(':')), DateTime: true, Timestamp: true,
        Time: true, Vec<i64>: is_json, Vec<f64>: is_json, Vec<String>: is_json, String: true
    );
    let fitting = kinds.into_iter().filter(|(_, applies, _)| *applies).find_map(|(name, _, field)| {
        let (column, bad) = parse_cells(&field, Cells { text: &text, spans: &spans, quoting, style });
        let nulls = column.as_slice().valid.unwrap_or_default().iter().filter(|valid| !**valid).count();
        (bad.is_empty() && nulls < cells.len())
            .then(|| if nulls > 0 { format!("Option<{name}>") } else { name.to_owned() })
    });
    fitting.unwrap_or_else(|| "Option<String>".to_owned())
}
