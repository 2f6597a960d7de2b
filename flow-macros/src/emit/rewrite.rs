//! Gives `?` and the arithmetic operators the language's meanings.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{
    Arm, BinOp, Expr, ExprBinary, UnOp,
    visit_mut::{self, VisitMut},
};

use super::{
    strict::Strict,
    verdicts::{Known, is_comparison, is_date_text},
};
use crate::tokens::{ends_of, for_each_known_argument, is_literal_number, macro_name};

pub struct Rewriter<'a> {
    anchor: Span,
    /// The `break` for a `None`. Without it, `?` needs a `Result`.
    null: Option<TokenStream>,
    /// One for each `?` that can give a null.
    pub markers: Vec<Ident>,
    /// The code of each `emit!`.
    pub emits: &'a [TokenStream],
    closures: usize,
    /// Whether a `?` here is Rust's own.
    is_in_closure: bool,
    /// Whether a null here keeps the other side of an `||` from making the condition hold.
    cuts_short: bool,
    is_negated: bool,
    tries: usize,
    pub known: Known,
}

impl Rewriter<'_> {
    pub fn new(anchor: Span, null: Option<TokenStream>) -> Self {
        Self {
            anchor,
            null,
            markers: Vec::new(),
            emits: &[],
            closures: 0,
            is_in_closure: false,
            cuts_short: false,
            is_negated: false,
            tries: 0,
            known: Known::nothing(),
        }
    }

    /// For code outside a generated loop, which fails by unwinding. Every name in it is taken for a column.
    pub fn alone(anchor: Span) -> Self {
        Self { closures: 1, known: Known::default(), ..Self::new(anchor, None) }
    }

    /// A user's closure cannot return our error, so it unwinds.
    fn fail(&self) -> TokenStream {
        if self.closures > 0 { quote!(__flow::raise(__flow_error)) } else { quote!(return __flow::Err(__flow_error)) }
    }

    fn strict(&self) -> Strict {
        Strict { anchor: self.anchor, fail: self.fail() }
    }

    /// A local that an error shows as `written`.
    fn operand(&self, name: &str, written: &Expr) -> Ident {
        Ident::new(name, self.anchor.located_at(ends_of(written).0))
    }

    fn question(&mut self, operand: &Expr, mark: Span) -> (TokenStream, Vec<Arm>) {
        let fail = self.fail();
        let Some(null) = &self.null else {
            return (
                quote_spanned!(mark=> __flow::Fallible::or_fail(#operand)),
                syn::parse_quote!(__flow::Ok(__flow_value) => __flow_value, __flow::Err(__flow_error) => #fail),
            );
        };
        let marker = format_ident!("__flow_marker_{}", self.markers.len());
        let local = Ident::new("__flow_asked", self.anchor.located_at(mark));
        let method = Ident::new("question_mark_in_a_condition", mark);
        let operand = match self.cuts_short {
            true => quote!(match (#operand,) { (#local,) => { (&__flow::receiver(&#local)).#method(); #local } }),
            false => quote!(#operand),
        };
        let arms = syn::parse_quote! {
            __flow::Ok(__flow::Some(__flow_value)) => __flow_value,
            __flow::Ok(__flow::None) => #null,
            __flow::Err(__flow_error) => #fail,
        };
        self.markers.push(marker.clone());
        (quote_spanned!(mark=> __flow::Question::ask(#operand, #marker)), arms)
    }

    /// A `try` block, whose `?`s go no further.
    fn attempt(&mut self, block: &mut syn::Block) -> (TokenStream, Vec<Arm>) {
        self.tries += 1;
        let label = syn::Lifetime::new(&format!("'__flow_try_{}", self.tries), Span::call_site());
        let mut inner = Self {
            null: Some(quote!(break #label __flow::None)),
            markers: Vec::new(),
            is_in_closure: false,
            cuts_short: false,
            is_negated: false,
            known: self.known.clone(),
            ..*self
        };
        inner.visit_block_mut(block);
        let markers = inner.markers;
        let value =
            quote!(match (#block,) { (__flow_value,) => (&__flow::receiver(&__flow_value)).__optional(__flow_value) });
        (quote!(()), syn::parse_quote!(() => { #(let #markers = __flow::marker();)* #label: { #value } }))
    }

    /// The same comparison, once the types of its operands have been judged.
    fn comparison(ExprBinary { left, op, right, .. }: &ExprBinary, checks: &TokenStream) -> (TokenStream, Vec<Arm>) {
        let judged = if is_date_text(right) { quote!(__flow::DateText) } else { quote!(#right) };
        let pair = quote!(if false { __flow::Pair::of(&(#left), &(#judged)) } else { __flow::Pair::UNSEEN });

        (
            quote!((&&&&#pair).__verdict()),
            syn::parse_quote!(__flow_verdict => { #checks *__flow_verdict.compared(&(#left)) #op #right }),
        )
    }

    /// Visits the operands of `||`, `&&` and `!`. Gives `false` for any other expression.
    fn visit_logic(&mut self, expr: &mut Expr) -> bool {
        let outside = (self.cuts_short, self.is_negated);
        match expr {
            Expr::Unary(syn::ExprUnary { op: UnOp::Not(_), expr, .. }) => {
                self.is_negated ^= true;
                self.visit_expr_mut(expr);
            }
            Expr::Binary(ExprBinary { left, op: op @ (BinOp::Or(_) | BinOp::And(_)), right, .. }) => {
                let is_or = matches!(op, BinOp::Or(_));
                self.cuts_short = outside.0 || is_or;
                self.visit_expr_mut(left);
                self.cuts_short = outside.0 || !is_or && self.is_negated;
                self.visit_expr_mut(right);
            }
            _ => return false,
        }
        (self.cuts_short, self.is_negated) = outside;
        true
    }

    fn binary(
        &self,
        ExprBinary { left, op, right, .. }: &ExprBinary,
        checks: Option<TokenStream>,
    ) -> Option<(TokenStream, Vec<Arm>)> {
        let (check, assigns) = match op {
            BinOp::Add(_) | BinOp::AddAssign(_) => (quote!(__add), matches!(op, BinOp::AddAssign(_))),
            BinOp::Sub(_) | BinOp::SubAssign(_) => (quote!(__sub), matches!(op, BinOp::SubAssign(_))),
            BinOp::Mul(_) | BinOp::MulAssign(_) => (quote!(__mul), matches!(op, BinOp::MulAssign(_))),
            BinOp::Div(_) | BinOp::DivAssign(_) => (quote!(__div), matches!(op, BinOp::DivAssign(_))),
            BinOp::Rem(_) | BinOp::RemAssign(_) => (quote!(__rem), matches!(op, BinOp::RemAssign(_))),
            _ => return None,
        };
        let a = self.operand("__flow_left", left);
        let b = self.operand("__flow_right", right);
        let fail = self.fail();
        let target = quote_spanned!(a.span()=> *#a);
        let (operands, pattern, own, store) = match assigns {
            true => (quote!((#right, &mut (#left))), quote!((#b, #a)), target.clone(), quote!(#target =)),
            false => (quote!((#left, #right)), quote!((#a, #b)), quote!(#a), quote!()),
        };
        let unchecked = match checks {
            Some(checks) => {
                quote!({ let __flow_verdict = (&&&&__flow::Pair::of(&#a, &#b)).__verdict(); #checks __flow_verdict.computed(#a) #op #b })
            }
            None => quote!(#own #op #b),
        };
        let arms = syn::parse_quote! {
            #pattern => match (&__flow::Operands(&#own, &#b)).#check() {
                __flow::Checked::Unchecked => #unchecked,
                __flow::Checked::Value(__flow_value) => #store __flow_value,
                __flow::Checked::Failed(__flow_error) => #fail,
            }
        };
        Some((operands, arms))
    }

    fn negation(&self, op: UnOp, operand: &Expr) -> (TokenStream, Vec<Arm>) {
        let a = self.operand("__flow_right", operand);
        let fail = self.fail();
        let arms = syn::parse_quote! {
            (#a,) => match (&__flow::Operands(&#a, &#a)).__neg() {
                __flow::Checked::Unchecked => #op #a,
                __flow::Checked::Value(__flow_value) => __flow_value,
                __flow::Checked::Failed(__flow_error) => #fail,
            }
        };
        (quote!((#operand,)), arms)
    }
}

impl VisitMut for Rewriter<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let is_closure = usize::from(matches!(expr, Expr::Closure(_) | Expr::Async(_)));
        match expr {
            // rustc itself checks arithmetic on literals and in constants.
            _ if is_literal_number(expr) => return,
            Expr::Const(_) => return,
            Expr::Repeat(array) => return self.visit_expr_mut(&mut array.expr),
            Expr::Macro(call) if macro_name(&call.mac) == "emit" => {
                let number = call.mac.parse_body::<syn::LitInt>().and_then(|number| number.base10_parse::<usize>());
                *expr = Expr::Verbatim(self.emits[number.expect("it was numbered")].clone());
                return;
            }
            _ => {}
        }
        if self.visit_logic(expr) {
            return;
        }
        let is_rewritten = matches!(
            expr,
            Expr::Try(_) | Expr::TryBlock(_) | Expr::Binary(_) | Expr::Unary(_) | Expr::MethodCall(_) | Expr::Path(_)
        );
        let ends = is_rewritten.then(|| ends_of(expr));
        let checks = if let Expr::Binary(binary) = expr { self.known.checks(binary) } else { None };
        if !matches!(expr, Expr::TryBlock(_)) {
            let outside = self.is_in_closure;
            self.is_in_closure |= is_closure > 0;
            self.closures += is_closure;
            visit_mut::visit_expr_mut(self, expr);
            self.closures -= is_closure;
            self.is_in_closure = outside;
        }
        let rewritten = match expr {
            Expr::TryBlock(attempt) => Some(self.attempt(&mut attempt.block)),
            Expr::Try(question) if !self.is_in_closure => {
                Some(self.question(&question.expr, question.question_token.span))
            }
            Expr::Binary(binary) if is_comparison(binary.op) => checks.map(|checks| Self::comparison(binary, &checks)),
            Expr::Binary(binary) => self.binary(binary, checks).or_else(|| self.strict().rewrite(expr)),
            Expr::MethodCall(_) | Expr::Path(_) => self.strict().rewrite(expr),
            Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => Some(self.negation(unary.op, &unary.expr)),
            _ => None,
        };
        if let Some(((scrutinee, arms), (first, last))) = rewritten.zip(ends) {
            // It begins and ends where the user's expression does, so that an error underlines that.
            let mut shell: syn::ExprMatch = syn::parse_quote_spanned!(last=> match () {});
            shell.match_token.span = first;
            *shell.expr = Expr::Verbatim(scrutinee);
            shell.arms = arms;
            *expr = Expr::Match(shell);
        }
    }

    fn visit_macro_mut(&mut self, mac: &mut syn::Macro) {
        for_each_known_argument(mac, |argument| self.visit_expr_mut(argument));
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_pat_mut(&mut self, pattern: &mut syn::Pat) {
        if let syn::Pat::Guard(guarded) = pattern {
            self.visit_expr_mut(&mut guarded.guard);
        }
    }

    fn visit_type_mut(&mut self, _: &mut syn::Type) {}

    fn visit_generic_argument_mut(&mut self, _: &mut syn::GenericArgument) {}
}
