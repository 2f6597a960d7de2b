//! Suggests a row type for a file.

use std::fmt::Write;

use super::{
    columns::loosely,
    format::{FileSpec, Inferred},
    formats::{expand, format_of},
    spec::Destination,
};
use crate::error::{Error, Result};

/// The source code of a `#[derive(Row)]` struct that reads a file, ready to paste. For text, the
/// types are those that fit the first MiB.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("prices.csv");
/// std::fs::write(&path, "Item;Price (EUR)\ntea;2,50\ncake;\n")?;
/// let code = flow_core::infer_row(&path)?;
/// assert!(code.contains("price_eur: Option<Decimal>,"));
/// # Ok::<(), flow_core::Error>(())
/// ```
pub fn infer_row(source: impl Destination) -> Result<String> {
    infer(&source.__into_spec())
}

fn infer(spec: &FileSpec) -> Result<String> {
    let input = expand(&spec.path)?.swap_remove(0);
    let columns = format_of(spec, input.path()).codec(input.path())?.infer(spec, &input)?;
    if columns.is_empty() {
        return Err(Error::data(format_args!("{input}: there are no columns to be found")));
    }
    Ok(source_code(&columns))
}

fn source_code(columns: &[Inferred]) -> String {
    const KEYWORDS: &str = "abstract as async await become box break const continue do dyn else enum extern false final fn \
        for gen if impl in let loop macro match mod move mut override priv pub ref return static struct trait true try type \
        typeof unsafe unsized use virtual where while yield";
    let mut code = "#[derive(Row)]\nstruct Record {\n".to_owned();
    let mut taken = Vec::new();
    for (header, ty) in columns {
        let mut name = snake_case(header);
        while taken.contains(&loosely(&name)) || ["crate", "self", "super"].contains(&&*name) {
            name.push('2');
        }
        if loosely(&name) != loosely(header)
            || columns.iter().filter(|(other, _)| loosely(other) == loosely(header)).count() > 1
        {
            let _ = writeln!(code, "    #[column(name = {header:?})]");
        }
        let _ =
            writeln!(code, "    {}{name}: {ty},", if KEYWORDS.split(' ').any(|word| word == name) { "r#" } else { "" });
        taken.push(loosely(&name));
    }
    code + "}\n"
}

fn snake_case(header: &str) -> String {
    let mut spaced = String::new();
    let mut after_lower = false;
    for c in header.chars() {
        spaced.extend((after_lower && c.is_uppercase()).then_some(' '));
        spaced.extend(c.to_lowercase());
        after_lower = c.is_lowercase();
    }
    let is_usable = |c: char| c.is_ascii_digit() || c.is_alphabetic() && !matches!(c, '\u{2460}'..='\u{24ff}');
    let name = spaced.split(|c| !is_usable(c)).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    if name.starts_with(char::is_alphabetic) { name } else { format!("column_{name}").trim_end_matches('_').to_owned() }
}
