//! Notes what the user's code takes from outside the pipeline. A cache compares those values between runs, so none may be
//! missed. But naming a generic function would not compile, so in any doubt a name is noted as unknown.

use proc_macro2::Ident;
use syn::Expr;

use super::Resolver;
use crate::{
    check::names::{
        Lookup,
        file::{Meaning, may_be_variable_in_capitals, meaning_of},
    },
    plan::Capture,
    tokens::{as_ident, is_lower_case, name_of, path_expr, source_of},
};

/// The macros that use nothing but their arguments.
const TRANSPARENT: &str = "assert assert_eq assert_ne concat date dbg debug_assert debug_assert_eq debug_assert_ne dec emit env \
    eprint eprintln format format_args holds include_bytes include_str matches outer panic print println todo unimplemented \
    unreachable vec write writeln";

pub fn is_transparent(name: &str) -> bool {
    TRANSPARENT.split(' ').any(|own| own == name)
}

fn is_constant(name: &str) -> bool {
    name.len() > 1 && name.starts_with(char::is_uppercase) && !name.contains(char::is_lowercase)
}

/// The expression before any fields.
pub fn root_of(mut expr: &Expr) -> &Expr {
    while let Expr::Field(field) = expr {
        expr = &field.base;
    }
    expr
}

impl Resolver<'_> {
    fn add_capture(&mut self, code: String, place: Option<Expr>, is_item: bool) {
        // Inside what is unknown, a name may stand for something else.
        let place = place.filter(|_| self.hidden == 0);
        if !self.plan.captures.iter().any(|own| own.code == code && own.place.is_none() && place.is_none()) {
            self.plan.captures.push(Capture { code, place, is_item });
        }
    }

    pub(super) fn capture_unknown(&mut self, code: String) {
        self.add_capture(code, None, false);
    }

    fn is_outside(&self, name: &str) -> bool {
        !self.locals.iter().any(|own| own == name)
            && !self.schema.has_alias(name)
            && matches!(self.schema.find(None, name), Lookup::Unknown)
    }

    pub(super) fn capture_variable(&mut self, name: &Ident) {
        self.add_capture(name_of(name), Some(path_expr(name.clone())), false);
    }

    /// A name in a string that may be no format at all.
    pub(super) fn capture_unsure(&mut self, name: &Ident) {
        if self.is_outside(&name_of(name)) {
            self.capture_unknown(name_of(name));
        }
    }

    /// A path, with any fields.
    pub(super) fn capture(&mut self, place: &Expr, is_called: bool) {
        let root = root_of(place);
        let Expr::Path(path) = root else { return };
        let Some(last) = path.path.segments.last().map(|last| name_of(&last.ident)) else { return };
        let name = as_ident(root);
        // A column does not hide a function of its name.
        let is_outside = if is_called { !self.locals.contains(&last) } else { self.is_outside(&last) };
        if name.is_some() && !is_outside {
            return;
        }
        let may_be_variable = name.is_some_and(may_be_variable_in_capitals);
        let is_in_module = path.qself.is_none()
            && path.path.segments.iter().rev().nth(1).is_none_or(|outer| is_lower_case(&name_of(&outer.ident)));
        let (meaning, is_item) = match name {
            _ if last == "self" => (Meaning::Variable, false),
            Some(name) if is_lower_case(&last) => (meaning_of(name, is_called), false),
            _ if is_constant(&last) && is_in_module && !is_called => (Meaning::Variable, !may_be_variable),
            _ if may_be_variable => (Meaning::Unsure, false),
            _ => return,
        };
        match meaning {
            Meaning::Item => {}
            Meaning::Unsure if std::ptr::eq(place, root) => self.capture_unknown(last),
            _ => self.add_capture(source_of(place), Some(place.clone()), is_item),
        }
    }
}
