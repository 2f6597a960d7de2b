//! Binds a row type's fields to a source's columns, by name.

use crate::{
    batch::ColumnId,
    error::{Error, ErrorKind, Result, quoted},
    row::Field,
};

/// A source's declared fields, and which of them the pipeline uses.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub fields: &'a [Field],
    pub used: &'a [(usize, ColumnId)],
}

impl<'a> Wanted<'a> {
    pub fn used_fields(self) -> impl Iterator<Item = (&'a Field, ColumnId)> {
        self.used.iter().map(move |&(field, id)| (&self.fields[field], id))
    }

    /// Each used column's place among the fields of a row type. The compiler has checked them,
    /// unless that type is unnamed and very wide.
    pub fn among(self, own: &[Field]) -> Result<Vec<(ColumnId, ColumnId)>> {
        let place = |(wanted, id): (&Field, ColumnId)| {
            let place = own.iter().position(|field| field.name == wanted.name && field.ty.fits(&wanted.ty));
            let problem = || format!("the source has no column `{}` that can be read as `{}`", wanted.name, wanted.ty);
            place.map(|place| (place as ColumnId, id)).ok_or_else(|| Error::new(ErrorKind::Schema, problem()))
        };
        self.used_fields().map(place).collect()
    }
}

/// A name without its letter case, spaces, hyphens and underscores.
pub fn loosely(name: &str) -> String {
    name.chars().filter(|&c| !c.is_whitespace() && !matches!(c, '-' | '_')).flat_map(char::to_lowercase).collect()
}

/// For each field, the places of the names that match it best.
pub fn candidates(fields: &[Field], names: &[String]) -> Vec<Vec<usize>> {
    let is_claimed = |name: &String| fields.iter().any(|field| field.header == name);
    let loose: Vec<_> = names.iter().map(|name| (!is_claimed(name)).then(|| loosely(name))).collect();
    let of_field = |field: &Field| {
        let exact: Vec<_> = (0..names.len()).filter(|&at| names[at] == field.header).collect();
        let wanted = Some(loosely(field.header));
        if exact.is_empty() { (0..names.len()).filter(|&at| loose[at] == wanted).collect() } else { exact }
    };
    fields.iter().map(of_field).collect()
}

/// Each field's place among `names`.
pub fn bind(fields: &[Field], names: &[String]) -> Result<Vec<usize>> {
    let bind = |(field, places): (&Field, Vec<usize>)| only(field, &places)?.ok_or_else(|| missing(field, names));
    fields.iter().zip(candidates(fields, names)).map(bind).collect()
}

pub fn only(field: &Field, places: &[usize]) -> Result<Option<usize>> {
    let [first, second, ..] = places else { return Ok(places.first().copied()) };
    let name = field.header;
    let first = first + 1;
    let second = second + 1;
    let message = format_args!("column `{name}` is there twice, at positions {first} and {second}; rename one of them");
    Err(Error::new(ErrorKind::Schema, message))
}

pub fn missing(field: &Field, names: &[String]) -> Error {
    const LISTED: usize = 40;
    let wanted = loosely(field.header);
    let likeness =
        |name: &&String| (strsim::jaro_winkler(&wanted, &loosely(&quoted(name)).replace('`', "")) * 1e6) as u32;
    let nearest = names
        .iter()
        .rev()
        .max_by_key(likeness)
        .filter(|name| likeness(name) > 500_000)
        .map(|name| format!("; the nearest is {}", quoted(name)));
    let mut listed: Vec<_> = names.iter().take(LISTED).map(|name| quoted(name)).collect();
    listed.extend((names.len() > LISTED).then(|| format!("and {} more", names.len() - LISTED)));
    let message = format_args!(
        "no column `{}`{}. The columns there are {}. Use `#[column(name = \"…\")]` for a field with another name",
        field.header,
        nearest.unwrap_or_default(),
        if listed.is_empty() { "none".to_owned() } else { listed.join(", ") },
    );
    Error::new(ErrorKind::Schema, message)
}
