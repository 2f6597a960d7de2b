//! What the file around a pipeline says of a name. A macro cannot ask rustc what a name stands for.

use std::{cell::RefCell, collections::HashSet, path::PathBuf, rc::Rc};

use proc_macro2::{Delimiter, Ident, Spacing, TokenStream, TokenTree};

use crate::tokens::{is_lower_case, name_of};

/// The generic functions that need no import.
const IN_PRELUDE: [&str; 5] = ["drop", "size_of", "size_of_val", "align_of", "align_of_val"];

#[derive(Clone, Copy, PartialEq)]
pub enum Meaning {
    /// No variable has it.
    Item,
    /// Or else a function that is not generic, which can be named as a variable can.
    Variable,
    Unsure,
}

/// Leaves out what is in its pipelines.
#[derive(Default)]
struct Names {
    /// Those that stand anywhere that a variable could be bound.
    bound: HashSet<String>,
    plain_functions: HashSet<String>,
    /// Or that are imported.
    generic_functions: HashSet<String>,
    /// Of structs and constants. No variable can hide those.
    patterns: HashSet<String>,
    has_glob: bool,
    /// In its pipelines too. A name that is not among them comes from a doc comment, or from another macro.
    all: HashSet<String>,
}

impl Names {
    fn add(&mut self, tokens: TokenStream, mut is_import: bool) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let is = |at: Option<usize>, text: &str| {
            at.and_then(|at| tokens.get(at))
                .is_some_and(|token| !matches!(token, TokenTree::Group(_)) && token.to_string() == text)
        };
        let is_path_mark = |at: Option<usize>| {
            let is_joint =
                |token: &TokenTree| matches!(token, TokenTree::Punct(mark) if mark.spacing() == Spacing::Joint);
            is(at, ":") && is(at.map(|at| at + 1), ":") && at.is_some_and(|at| is_joint(&tokens[at]))
        };
        for (at, token) in tokens.iter().enumerate() {
            let (before, after) = (at.checked_sub(1), Some(at + 1));
            let arguments = match tokens.get(at + 1) {
                Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Parenthesis => Some(group),
                _ => None,
            };
            match token {
                TokenTree::Group(group) if is(at.checked_sub(2), "pipeline") && is(before, "!") => {
                    let words = group.to_string();
                    self.all.extend(words.split(|c: char| !c.is_alphanumeric() && c != '_').map(String::from));
                }
                TokenTree::Group(group) => self.add(group.stream(), is_import),
                TokenTree::Punct(mark) if mark.as_char() == ';' => is_import = false,
                TokenTree::Punct(mark) => {
                    self.has_glob |= is_import && mark.as_char() == '*' && !is(at.checked_sub(3), "prelude")
                }
                TokenTree::Ident(word) if word == "use" && !is(after, "<") => is_import = true,
                TokenTree::Ident(word) => {
                    self.all.insert(name_of(word));
                    let names = match arguments {
                        _ if is_path_mark(after) => continue,
                        _ if (is(before, "struct") || is(before, "const")) && !is_lower_case(&name_of(word)) => {
                            &mut self.patterns
                        }
                        Some(arguments) if is(before, "fn") && !arguments.to_string().contains("impl ") => {
                            &mut self.plain_functions
                        }
                        _ if is_import || is(before, "fn") => &mut self.generic_functions,
                        None if !is(before, ".") && !is_path_mark(at.checked_sub(2)) => &mut self.bound,
                        _ => continue,
                    };
                    names.insert(name_of(word));
                }
                TokenTree::Literal(_) => {}
            }
        }
    }
}

fn names_in(file: PathBuf) -> Option<Rc<Names>> {
    thread_local!(static LAST: RefCell<Option<(String, Rc<Names>)>> = const { RefCell::new(None) });
    let text = std::fs::read_to_string(file).ok()?;
    LAST.with_borrow_mut(|last| {
        if last.as_ref().is_none_or(|(own, _)| *own != text) {
            let mut names = Names::default();
            names.add(text.parse().ok()?, false);
            *last = Some((text, Rc::new(names)));
        }
        last.as_ref().map(|(_, names)| names.clone())
    })
}

pub fn meaning_of(name: &Ident, is_called: bool) -> Meaning {
    let own = name_of(name);
    let Some(names) = name.span().unwrap().local_file().and_then(names_in).filter(|names| names.all.contains(&own))
    else {
        return Meaning::Unsure;
    };
    let may_be_imported = is_called && names.has_glob && !names.plain_functions.contains(&own);
    if !names.bound.contains(&own) {
        Meaning::Item
    } else if names.generic_functions.contains(&own) || IN_PRELUDE.contains(&&*own) || may_be_imported {
        Meaning::Unsure
    } else {
        Meaning::Variable
    }
}

/// Such a name is nearly always an item's, but rustc only warns of `let K = …`.
pub fn may_be_variable_in_capitals(name: &Ident) -> bool {
    let own = name_of(name);
    let is_bound = |names: Rc<Names>| {
        names.bound.contains(&own) && !names.patterns.contains(&own) && !names.generic_functions.contains(&own)
    };
    !["None", "Some", "Ok", "Err", "Self"].contains(&&*own)
        && name.span().unwrap().local_file().and_then(names_in).is_some_and(is_bound)
}
