//! Emits the loop of a `scan` or a `fold`.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{
    Expr,
    visit::{self, Visit},
    visit_mut::VisitMut,
};

use super::{
    Emitter,
    code::{Frame, settled, site},
    literals::widen_literals,
    rows::{around_loop, flush_if_full, writer},
    verdicts::Known,
};
use crate::{
    plan::{Body, Compute, Scan, State, Var},
    tokens::{as_ident, ends_of, macro_name, name_of},
};

/// The column that `emit!`s write, which is nullable until the last of them has been checked.
fn draft(var: Var) -> Ident {
    format_ident!("__flow_draft_{var}")
}

fn nullness(var: Var, emit: usize) -> Ident {
    format_ident!("__flow_nullness_{var}_{emit}")
}

/// The name of a `Keeper`, which serializes a state for the cache, for each state.
fn keepers_of(kernel: &Ident, scan: &Scan) -> Vec<Ident> {
    (0..scan.states.len()).map(|number| format_ident!("{kernel}_keeper_{number}")).collect()
}

/// Whether the initial values or the body have an item, a closure or an `async` block. Such code cannot be emitted twice,
/// as each copy would declare a type of its own.
fn declares_types(scan: &Scan) -> bool {
    struct Declares(bool);
    impl Visit<'_> for Declares {
        fn visit_item(&mut self, _: &syn::Item) {
            self.0 = true;
        }

        fn visit_expr(&mut self, expr: &Expr) {
            self.0 |= matches!(expr, Expr::Closure(_) | Expr::Async(_));
            visit::visit_expr(self, expr);
        }
    }
    let mut declares = Declares(false);
    scan.states.iter().for_each(|state| declares.visit_expr(&state.init.expr));
    scan.body.statements.iter().for_each(|(_, statement)| declares.visit_stmt(statement));
    declares.0
}

/// Emits a choice of two loops for a `fold`. A batch of mixed keys is taken row by row, and any other goes `by_span`.
fn or_row_by_row(
    by_span: TokenStream,
    states: &[&Ident],
    inits: &TokenStream,
    run: &Option<TokenStream>,
) -> TokenStream {
    quote! {
        match __flow_piece.mixed_keys() {
            __flow::None => { #by_span }
            __flow::Some(__flow_keys) => {
                let __flow_by_key = __flow_open.by_key();
                for __flow_row in 0..__flow_keys.len() {
                    let __flow_of_key = &mut __flow_by_key[__flow_keys[__flow_row] as ::core::primitive::usize];
                    #[allow(unused_mut, unused_variables, non_snake_case)]
                    let (mut __flow_goes_on, #(mut #states,)*) = match __flow_of_key.take() {
                        __flow::Some(__flow_states) => __flow_states,
                        __flow::None => { #inits (true, #(#states,)*) }
                    };
                    if __flow_goes_on {
                        #run
                    }
                    *__flow_of_key = __flow::Some((__flow_goes_on, #(#states,)*));
                }
            }
        }
    }
}

impl Emitter<'_> {
    /// Emits a closure that names the first state that the cache cannot serialize.
    pub(super) fn keepers(&mut self, kernel: &Ident, scan: &Scan) -> TokenStream {
        let keepers = keepers_of(kernel, scan);
        let names = scan.states.iter().map(|state| name_of(&state.name));
        self.last_statements.extend(quote!(#((&&&#keepers).__settle_keeper();)*));
        quote!(&|| #(if !#keepers.is_able() { __flow::Some(#names) } else)* { __flow::None })
    }

    /// Statements that define the kernel `name`.
    pub(super) fn scan_kernel(&self, name: &Ident, scan: &Scan) -> TokenStream {
        let body = &scan.body;
        let has_emits = scan.emits().next().is_some();
        let mut frame = Frame::default();
        let shown = scan.states.iter().filter(|state| !has_emits && self.plan.vars[state.var].is_mentioned);
        let made: Vec<_> = shown
            .clone()
            .map(|state| state.var)
            .chain(scan.emitted.iter().copied())
            .filter(|&var| self.is_live(var))
            .collect();
        for &var in &made {
            let writer = writer(var);
            let handle = if has_emits { draft(var) } else { self.handle(var) };
            frame.setup.extend(quote!(let mut #writer = #handle.writer(__flow_rows);));
        }
        let inits: TokenStream = scan.states.iter().map(|state| self.init(&mut frame, state)).collect();
        let gives: TokenStream = shown.map(|state| self.give_state(&mut frame, state)).collect();
        let flush = flush_if_full(&made, false);
        let give = quote!(#gives __flow_picks.push(__flow_row); #flush);
        let (after_row, after_key) = match (&scan.shown_keys, !has_emits) {
            (Some(_), _) => (quote!(), quote!(let __flow_row = __flow_span.rows.start; #give)),
            (None, true) => (give, quote!()),
            (None, false) => (quote!(), quote!()),
        };

        let run = self.body(&mut frame, body, 0, quote!(__flow_row), &made);
        let finally = scan.finally.as_ref().map(|finally| {
            // Its columns are the keys, and the rows that it emits come from the key's last row.
            let mut frame = Frame::default();
            let run = self.body(&mut frame, finally, body.emits.len(), quote!(__flow_span.rows.end - 1), &made);
            let setup = frame.setup;
            quote!({ let (__flow_batch, __flow_row) = (__flow_piece.keys(), __flow_span.key); #setup #run })
        });

        let states: Vec<_> = scan.states.iter().map(|state| &state.name).collect();
        let (keepers, places) = (keepers_of(name, scan), (1..=states.len()).map(syn::Index::from));
        // A seed's row gives an output as any other does, so that the picks stay consecutive. The runtime drops it.
        let rows = quote! {
            for __flow_span in __flow_piece.spans() {
                let __flow_seed = __flow_piece.seed(&__flow_span);
                #[allow(unused_mut, unused_variables, non_snake_case)]
                let (mut __flow_goes_on, #(mut #states,)*) = if __flow_span.opens && __flow_seed.is_none() {
                    let __flow_row = __flow_span.rows.start;
                    #inits
                    (true, #(#states,)*)
                } else if let __flow::Some(mut __flow_seed) = __flow_seed {
                    (__flow_seed.split_off_first() == __flow::Some(&1), #(#keepers.load(&mut __flow_seed)?,)*)
                } else {
                    __flow_open.take(&__flow_span)
                };
                let __flow_first = __flow_span.rows.start + __flow_seed.is_some() as ::core::primitive::usize;
                for __flow_row in __flow_span.rows.start..if __flow_goes_on { __flow_span.rows.end } else { 0 } {
                    if __flow_row >= __flow_first {
                        #run
                        if !__flow_goes_on {
                            break;
                        }
                    }
                    #after_row
                }
                // The states are moved out and back, as they could not stay in registers if they were borrowed.
                if __flow_piece.is_saving() {
                    let __flow_states = (__flow_goes_on, #(#states,)*);
                    __flow_piece.keep(&__flow_span, |__flow_out| {
                        __flow_out.push(__flow_states.0 as ::core::primitive::u8);
                        #(#keepers.save(&__flow_states.#places, __flow_out)?;)*
                        __flow::Ok(())
                    })?;
                    (_, #(#states,)*) = __flow_states;
                }
                if __flow_span.closes {
                    #finally
                    #after_key
                } else {
                    __flow_open.put(&__flow_span, (__flow_goes_on, #(#states,)*));
                }
            }
        };
        // This compiles the body a second time, which only pays if it is so light that the spans would cost more.
        let rows = match scan.is_bounded && scan.shown_keys.is_some() && !has_emits && !declares_types(scan) {
            true => or_row_by_row(rows, &states, &inits, &run),
            false => rows,
        };
        let is_one_to_one = scan.shown_keys.is_none() && !has_emits && !body.can_break;
        let picks = if is_one_to_one { quote!(Counted) } else { quote!(Picks) };
        let piece = around_loop(frame, picks, &made, rows);
        let (before, after) = self.emitted_types(scan);
        quote! {
            #before
            #(let #keepers = __flow::keeper();)*
            let #name = __flow::scan_kernel(|__flow_pieces| {
                let mut __flow_open = __flow::OpenKeys::none();
                __flow_pieces(&mut |__flow_piece, __flow_emit| {
                    let __flow_batch = __flow_piece.batch;
                    __flow_open.make_room(__flow_piece)?;
                    #piece
                })
            });
            #after
        }
    }

    /// Emits a body for the current row. Its `emit!`s are numbered from `first_emit`, and say that they come from `row`.
    fn body(
        &self,
        frame: &mut Frame,
        body: &Body,
        first_emit: usize,
        row: TokenStream,
        made: &[Var],
    ) -> Option<TokenStream> {
        let emits =
            body.emits.iter().zip(first_emit..).map(|(entries, number)| self.emit(frame, number, entries, &row, made));
        let emits = Vec::from_iter(emits);
        let statements = body.statements.iter().map(|(number, statement)| {
            let site = site(*number);
            let mut statement = statement.clone();
            let mut rewriter = self.rewriter(None);
            rewriter.emits = &emits;
            rewriter.known = Known::of(&body.scope, &self.plan.sites[*number]);
            rewriter.visit_stmt_mut(&mut statement);
            quote!(__flow_body_witness.site = #site; #statement)
        });
        frame.keep_constants(&body.scope);
        let views = self.fetch(frame, &body.scope.vars(), true);
        let names = self.bind(&body.scope);
        let witness = self.witness(&body.scope, body.statements.first()?.0);
        Some(quote! {
            #views #names
            let mut __flow_body_witness = #witness;
            __flow_goes_on = '__flow_body: { let () = { #(#statements)* }; true };
            __flow_body_witness.pass();
        })
    }

    fn init(&self, frame: &mut Frame, State { name, ty, init, .. }: &State) -> TokenStream {
        let prologue = self.prologue(frame, init, true);
        let value = self.owned(&init.expr, ty.as_ref());
        quote! {
            #[allow(non_snake_case)]
            let #name = { #prologue let __flow_state = #value; __flow_witness.pass(); __flow_state };
        }
    }

    /// Emits the initial value of a state or of a `combine`, converted to an owned type.
    pub(super) fn owned(&self, expr: &Expr, ty: Option<&syn::Type>) -> TokenStream {
        let span = ends_of(expr).0;
        let mut expr = expr.clone();
        let Some(ty) = ty else {
            widen_literals(&mut expr);
            return self.owned_parts(expr);
        };
        let value = Ident::new("__flow_first", span);
        let expr = self.fallible(expr);
        let to_owned = quote_spanned!(span=> __own_as(#value));
        quote!(match (#expr,) { (#value,) => (&__flow::declared_init(__flow::Col::<#ty>::new(0), &#value)).#to_owned })
    }

    /// Converts each part of an initial value to an owned type. A constructor such as `None` or `Vec::new()` is left
    /// alone: it is never a view, and only the body determines its type.
    fn owned_parts(&self, expr: Expr) -> TokenStream {
        let is_constructor = match &expr {
            Expr::Tuple(tuple) => {
                let parts = tuple.elems.iter().map(|part| self.owned_parts(part.clone()));
                return quote!((#(#parts,)*));
            }
            Expr::Call(call) => {
                let last = if let Expr::Path(path) = &*call.func { path.path.segments.last() } else { None };
                last.is_some_and(|last| matches!(&*last.ident.to_string(), "new" | "default" | "with_capacity"))
            }
            Expr::Macro(call) => macro_name(&call.mac) == "vec" && call.mac.tokens.is_empty(),
            expr => as_ident(expr).is_some_and(|name| name == "None"),
        };
        let expr = self.fallible(expr);
        if is_constructor {
            expr.into_token_stream()
        } else {
            let settled = settled(quote!(&__flow_first));
            quote!(match (#expr,) { (__flow_first,) => { #settled (&__flow::init(&__flow_first)).__own(__flow_first) } })
        }
    }

    fn give_state(&self, frame: &mut Frame, State { name, var, .. }: &State) -> TokenStream {
        let slot = frame.slot();
        let handle = self.handle(*var);
        let writer = writer(*var);
        let held = quote_spanned!(name.span()=> __flow::ColumnValue::lend(&#name, &mut #slot));
        let settled = settled(quote!(&#name));
        if self.is_live(*var) {
            quote!(#settled #writer.push(#held.define(#handle));)
        } else {
            quote!(if false { #settled #held.define(#handle); })
        }
    }

    /// Emits one `emit!`. All its entries are computed before any is written, so that an error leaves no partial row.
    fn emit(
        &self,
        frame: &mut Frame,
        number: usize,
        entries: &[Compute],
        row: &TokenStream,
        made: &[Var],
    ) -> TokenStream {
        let mut computes = TokenStream::new();
        let mut writes = TokenStream::new();
        for entry in entries {
            let var = entry.var;
            let span = ends_of(&entry.code.expr).0;
            let draft = draft(var);
            let nullness = nullness(var, number);
            let value = format_ident!("__flow_emitted_{var}");
            let writer = writer(var);
            let emitted = if as_ident(&entry.code.expr).is_some_and(|name| name == "None") && !self.is_declared(var) {
                quote!({ let _: __flow::Marker<__flow::Always> = #nullness; __flow::None })
            } else {
                let held = self.held(frame, entry, self.is_live(var));
                let local = Ident::new("__flow_entry", span);
                let emitted = quote_spanned!(span=> __flow::emitted(#draft, #local, #nullness));
                quote!(match #held { #local => #emitted })
            };
            if self.is_live(var) {
                computes.extend(quote!(let #value = #emitted;));
                writes.extend(quote!(#writer.push(#value);));
            } else {
                computes.extend(quote!(if false { #draft.writer(0).push(#emitted); }));
            }
        }
        let flush = flush_if_full(made, true);
        quote!({
            #computes #writes
            __flow_picks.push(#row);
            #flush
        })
    }

    /// Declarations for before the kernel, and the statements after it that settle the columns' types.
    fn emitted_types(&self, scan: &Scan) -> (TokenStream, TokenStream) {
        let mut before = TokenStream::new();
        let mut after = TokenStream::new();
        for &var in &scan.emitted {
            let draft = draft(var);
            let handle = self.handle(var);
            let markers: Vec<_> = (0..scan.emits().count()).map(|emit| nullness(var, emit)).collect();
            before.extend(
                quote!(let #draft = __flow::Col::<__flow::Option<_>>::new(0); #(let #markers = __flow::marker();)*),
            );
            let any = markers.iter().map(ToTokens::to_token_stream).reduce(|a, b| quote!(__flow::either(#a, #b)));
            after.extend(quote!(__flow::settle(#draft, #any, #handle);));
        }
        (before, after)
    }
}
