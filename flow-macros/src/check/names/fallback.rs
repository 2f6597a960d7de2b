//! A name from SQL that fails to compile with a message of our own, unless the user has defined it.
//!
//! Ours is declared in a block. A glob of the user's module, in a block inside that, hides it if it can.

use proc_macro2::{Ident, Span};
use quote::{format_ident, quote_spanned};
use syn::Expr;

use super::functions::may_be_local;

/// What stands for a function of so many arguments.
pub fn fallback(name: &Ident, arguments: usize, message: &str) -> Option<Expr> {
    let message = message.replace('{', "{{").replace('}', "}}");
    let types: Vec<_> = (0..arguments).map(|at| format_ident!("A{at}")).collect();
    let tokens = quote_spanned! {Span::call_site().located_at(name.span())=>
        ({
            #[diagnostic::on_unimplemented(message = #message, label = "not known here")]
            #[allow(dead_code)]
            trait Known {}
            #[allow(dead_code)]
            fn #name<#(#types,)* R>(#(_: #types),*) -> R where for<'a> &'a (): Known { ::core::unreachable!() }
            {
                #[allow(unused_imports)]
                use self::*;
                #name
            }
        })
    };
    (!may_be_local(name)).then_some(Expr::Verbatim(tokens))
}
