//! Stages to a plan. This pass knows the columns' names, and reports every mistake that needs no
//! types. After one, it goes on with columns of unknown type, so that nothing is reported twice.

mod aggregate;
mod calls;
mod combining;
mod join;
mod resolve;
mod rows;
mod scan;
mod schema;

use std::{collections::HashMap, rc::Rc};

use proc_macro2::{Ident, Span};
use quote::ToTokens;
use resolve::Resolver;
use schema::{Lookup, Schema};
use syn::{Expr, Path, visit_mut::VisitMut};

use crate::{
    diagnostic::{Diagnostics, listed, suggestion},
    plan::{Action, Chain, Code, Head, Op, Origin, Output, Plan, Site, Source, Step, TypeCheck, Var, Variable},
    syntax::{Kind, Pipeline, RowFields, RowType, Stage},
    tokens::{ends_of, name_of, source_of},
};

pub fn check(pipeline: Pipeline, rows: &RowFields, diagnostics: &mut Diagnostics) -> Plan {
    let Pipeline { is_move, anchor, stages } = pipeline;
    let (root, output) = (Chain { head: Head::Row, steps: Vec::new() }, Output { into: None, columns: Vec::new() });
    let (vars, sites, sources, outers, lets, type_checks, misspelt) = Default::default();
    let plan = Plan {
        is_move,
        anchor,
        vars,
        sites,
        sources,
        outers,
        lets,
        root,
        type_checks,
        misspelt,
        output,
        accumulated: None,
    };
    let (lets, labels, stage) = (Vec::new(), HashMap::new(), Ident::new("pipeline", anchor));
    let mut checker = Checker { plan, diagnostics, rows, lets, labels, stage, accumulates: 0, recursions: 0 };
    let (root, output) = checker.chain(stages, anchor);
    output.columns.iter().for_each(|&(_, var)| checker.mention(var));
    Plan { root, output: Output { into: output.into, columns: output.columns }, ..checker.plan }
}

struct Checker<'a> {
    plan: Plan,
    diagnostics: &'a mut Diagnostics,
    rows: &'a RowFields,
    /// Those in scope, each with its number and its result.
    lets: Vec<(String, usize, Rc<Ended>)>,
    /// For a stand-in column, the code that it stands for.
    labels: HashMap<String, String>,
    /// The word of the stage being checked.
    stage: Ident,
    accumulates: usize,
    /// How many recursions the stage is in.
    recursions: usize,
}

/// The steps so far, and the columns after them.
#[derive(Default)]
struct Flow {
    steps: Vec<Step>,
    schema: Schema,
    /// The stage being checked, until a step takes it as its label.
    label: Option<String>,
}

impl Flow {
    fn push(&mut self, op: Op) {
        self.steps
            .push(Step { labels: self.label.take().map(|label| (0, label)).into_iter().collect(), ..Step::new(op) });
    }

    /// Fuses an action into the loop that is open.
    fn act(&mut self, action: Action) {
        match self.steps.last_mut() {
            Some(Step { op: Op::Rows(actions), labels, .. }) => {
                labels.extend(self.label.take().map(|label| (actions.len(), label)));
                actions.push(action);
            }
            _ => self.push(Op::Rows(vec![action])),
        }
    }
}

/// The result of a chain of stages.
struct Ended {
    into: Option<Path>,
    columns: Vec<(String, Var)>,
    schema: Schema,
}

impl Checker<'_> {
    fn var(&mut self, origin: Origin) -> Var {
        let var = self.plan.vars.len();
        self.plan.vars.push(Variable {
            origin,
            storage: var as u32,
            span: self.plan.anchor,
            is_mentioned: false,
            is_live: false,
        });
        var
    }

    /// Another type for the storage of `of`.
    fn retyped(&mut self, of: Var, origin: Origin) -> Var {
        let var = self.var(origin);
        self.plan.vars[var].storage = self.plan.vars[of].storage;
        var
    }

    fn poison(&mut self) -> Var {
        self.var(Origin::Poison)
    }

    fn mention(&mut self, var: Var) {
        if !std::mem::replace(&mut self.plan.vars[var].is_mentioned, true) {
            match self.plan.vars[var].origin {
                Origin::Like(of) | Origin::OfLet(of) | Origin::Nullable(of) => self.mention(of),
                Origin::Widened(a, b) => [a, b].into_iter().for_each(|of| self.mention(of)),
                _ => {}
            }
        }
    }

    fn require(&mut self, check: TypeCheck) {
        [check.own, check.other].into_iter().for_each(|var| self.mention(var));
        self.plan.type_checks.push(check);
    }

    fn site(&mut self, code: &impl ToTokens, names: Vec<String>) -> usize {
        let stage = match &*self.stage.to_string() {
            "group" => "group by".to_owned(),
            kind @ ("inner" | "left" | "right" | "full" | "semi" | "anti" | "cross") => format!("{kind} join"),
            word => word.to_owned(),
        };
        self.plan.sites.push(Site { stage, code: source_of(code), span: ends_of(code).0, names });
        self.plan.sites.len() - 1
    }

    fn code(&mut self, schema: &Schema, written: &Expr) -> Code {
        self.code_among(schema, written, Vec::new())
    }

    /// `locals` hide columns.
    fn code_among(&mut self, schema: &Schema, written: &Expr, locals: Vec<String>) -> Code {
        let (mut expr, mut resolver) = (written.clone(), Resolver::new(self, schema, locals));
        resolver.visit_expr_mut(&mut expr);
        let (scope, names) = resolver.finish();
        Code { expr, scope, site: self.site(written, names) }
    }

    /// Code that runs once, before any row.
    fn constant(&mut self, schema: &Schema, written: &Expr, locals: Vec<String>) -> Code {
        let mut none = schema.replaced([], &"cannot be used here, as this value is the same for every row".into());
        none.is_open = schema.is_open;
        self.code_among(&none, written, locals)
    }

    /// Why a column is gone, if this stage removes it.
    fn removal(&self) -> Rc<str> {
        let word = if self.stage == "group" { "group by".to_owned() } else { self.stage.to_string() };
        format!("was removed by the `{word}` on line {}", self.stage.span().unwrap().line()).into()
    }

    /// `end` is blamed for what is missing altogether.
    fn chain(&mut self, stages: Vec<Stage>, end: Span) -> (Chain, Ended) {
        let (outside, recursions) = (self.lets.len(), std::mem::take(&mut self.recursions));
        let (mut head, mut flow, mut into) = (None, Flow { schema: Schema::open(), ..Flow::default() }, None);
        for stage in stages {
            self.stage = stage.word.clone();
            match stage.kind {
                Kind::Let(name, stages) => self.define_let(&name, stages),
                Kind::Invalid => (head, flow.schema) = (head.or(Some(Head::Row)), Schema::open()),
                _ if into.is_some() => self.diagnostics.add(&stage.word, "`into` must be the last stage"),
                Kind::Source(..) | Kind::FromLet(_) | Kind::FromRow(_) if head.is_none() => {
                    head = Some(self.head(&mut flow, stage))
                }
                Kind::Into(row) if head.is_some() => into = Some((self.as_row(&flow.schema, &row), row)),
                kind => {
                    if head.is_none() {
                        self.diagnostics.add(&stage.word, "there are no rows yet: the first stage must be `from`");
                        head = Some(Head::Row);
                    }
                    self.stage(&mut flow, Stage { kind, ..stage });
                }
            }
        }
        if head.is_none() {
            self.diagnostics.push(syn::Error::new(
                end,
                "there is no `from` here: add one, as in `from \"data.csv\" as Type;` or `from name;`",
            ));
        }
        self.lets.truncate(outside);
        self.recursions = recursions;
        let (columns, into) =
            into.map_or_else(|| (self.flattened(&flow.schema), None), |(columns, row)| (columns, Some(row)));
        let ended = Ended { into, schema: flow.schema.with_vars(columns.clone()), columns };
        (Chain { head: head.unwrap_or(Head::Row), steps: flow.steps }, ended)
    }

    fn define_let(&mut self, name: &Ident, stages: Vec<Stage>) {
        let (chain, ended) = self.chain(stages, name.span());
        self.lets.push((name_of(name), self.plan.lets.len(), Rc::new(ended)));
        self.plan.lets.push((name_of(name), chain));
    }

    fn find_let(&mut self, name: &Ident) -> Option<(usize, Rc<Ended>)> {
        let wanted = name_of(name);
        let found =
            self.lets.iter().rfind(|(own, ..)| *own == wanted).map(|(_, number, ended)| (*number, ended.clone()));
        if found.is_none() {
            let names = || self.lets.iter().map(|(name, ..)| &**name);
            let known =
                if self.lets.is_empty() { String::new() } else { format!("\nthe `let`s here are {}", listed(names())) };
            let cure = match self.stage == "from" {
                true => format!("to read a variable, give its columns: `from {name} as Type`"),
                false => format!("define it first: `let {name} = {{ from …; }};`"),
            };
            self.diagnostics
                .add(name, format_args!("no `let` named `{name}`{}{known}\n{cure}", suggestion(&wanted, names())));
        }
        found
    }

    /// A `let`'s columns under new storage, since one `let` may be on both sides of a join.
    fn read_let(&mut self, name: &Ident) -> (Head, Schema) {
        let Some((number, ended)) = self.find_let(name) else { return (Head::Row, Schema::open()) };
        let pairs: Vec<_> = ended.columns.iter().map(|&(_, var)| (var, self.var(Origin::OfLet(var)))).collect();
        let schema =
            ended.schema.with_vars(ended.columns.iter().zip(&pairs).map(|((name, _), &(_, var))| (name.clone(), var)));
        (Head::Let(number, pairs), schema)
    }

    fn head(&mut self, flow: &mut Flow, stage: Stage) -> Head {
        match stage.kind {
            Kind::Source(expr, row) => {
                let origins: Vec<_> = match &row {
                    RowType::Named(path) => self
                        .rows
                        .of(path)
                        .iter()
                        .map(|name| (name.clone(), Origin::Field(path.clone(), name.clone())))
                        .collect(),
                    RowType::Inline(fields) => {
                        self.check_unique(fields.iter().map(|field| &field.name));
                        fields
                            .iter()
                            .map(|field| (name_of(&field.name), Origin::Declared(Box::new(field.ty.clone()))))
                            .collect()
                    }
                };
                let columns: Vec<_> = origins.into_iter().map(|(name, origin)| (name, self.var(origin))).collect();
                flow.schema = Schema::default();
                columns.iter().for_each(|(name, var)| flow.schema.define(name.clone(), *var));
                self.plan.sources.push(Source { expr, row, columns });
                Head::Source(self.plan.sources.len() - 1)
            }
            Kind::FromLet(name) => {
                let (head, schema) = self.read_let(&name);
                flow.schema = schema;
                head
            }
            Kind::FromRow(mut entries) => {
                // There is no row yet, so a bare name is a variable.
                entries.iter_mut().for_each(|entry| entry.is_bare = false);
                flow.schema = Schema::default();
                self.select(flow, &entries);
                Head::Row
            }
            _ => unreachable!("only a `from` is a head"),
        }
    }

    fn stage(&mut self, flow: &mut Flow, stage: Stage) {
        self.stage = stage.word.clone();
        let is_row_stage = matches!(stage.kind, Kind::Filter(_) | Kind::Derive(_) | Kind::Select(_) | Kind::Explode(_));
        let (mut label, word) = (Some(stage.text), &stage.word);
        flow.label = label.take_if(|_| is_row_stage);
        let op = match stage.kind {
            Kind::Filter(condition) => return self.filter(flow, &condition),
            Kind::Derive(entries) => return self.derive(flow, &entries),
            Kind::Select(entries) => return self.select(flow, &entries),
            Kind::Drop(entries) => return self.drop(flow, &entries),
            Kind::Rename(entries) => return self.rename(flow, &entries),
            Kind::Explode(explode) => return self.explode(flow, *explode),
            Kind::Group(keys, entries) => return self.group(flow, &keys, entries, label),
            Kind::Window(keyed, entries) => return self.window(flow, &keyed, entries, label),
            Kind::Let(name, stages) => return self.define_let(&name, stages),
            Kind::Accumulate(entries, into) => self.accumulate(flow, entries, into),
            Kind::Scan(keyed, states, body) => self.scan(flow, &keyed, states, body),
            Kind::Join(join) => self.join(flow, join),
            Kind::Recurse(keyed, body) => self.recurse(flow, keyed, body),
            Kind::Union(name) => self.union(flow, &name),
            Kind::Sort(items) => Op::Sort(self.order(flow, &flow.schema.clone(), &items, None)),
            Kind::Take(count) => Op::Take(Box::new(self.constant(&flow.schema, &count, Vec::new()))),
            Kind::Skip(count) => Op::Skip(Box::new(self.constant(&flow.schema, &count, Vec::new()))),
            Kind::Distinct(keys) => {
                let keys = if keys.is_empty() { self.all_as_keys(&flow.schema) } else { self.keys(flow, &keys).0 };
                Op::Group { keys, calls: Vec::new(), carried: Some(Vec::new()) }
            }
            Kind::Source(..) | Kind::FromLet(_) | Kind::FromRow(_) => {
                flow.schema = Schema::open();
                return self.diagnostics.add(
                    word,
                    "there are rows already; to read more, put this `from` in a `let`, and `join` or `union` it",
                );
            }
            Kind::Into(_) if self.recursions > 0 => {
                return self.diagnostics.add(word, "`into` must be the last stage, after the `recurse`");
            }
            Kind::Into(_) | Kind::Invalid => return flow.schema = Schema::open(),
        };
        flow.label = label;
        flow.push(op);
    }

    fn check_unique<'n>(&mut self, names: impl Iterator<Item = &'n Ident>) {
        let mut seen = std::collections::HashSet::new();
        for name in names.filter(|name| !seen.insert(name_of(name))) {
            self.diagnostics
                .add(name, format_args!("there are two columns called `{}`; give one another name", name_of(name)));
        }
    }

    /// The columns under their bare names, as they leave a pipeline, a `let` or a round.
    fn flattened(&mut self, schema: &Schema) -> Vec<(String, Var)> {
        let (mut columns, mut seen) = (Vec::new(), HashMap::new());
        for column in schema.columns.iter().filter(|column| !column.is_merged) {
            match seen.insert(&column.name, column.label()) {
                None => columns.push((column.name.clone(), column.var)),
                Some(_) if schema.is_open => {}
                Some(other) => {
                    let own = column.label();
                    let message = format_args!(
                        "after this stage, `{other}` and `{own}` would both be called `{}`\nadd `drop {{ {own} }}` or `rename {{ new_name = {own} }}`",
                        column.name
                    );
                    self.diagnostics.add(&self.stage, message);
                }
            }
        }
        columns
    }

    /// The columns that become a row type's fields, with the fields' types.
    fn as_row(&mut self, schema: &Schema, row: &Path) -> Vec<(String, Var)> {
        let (span, type_name) = (ends_of(row).1, source_of(row));
        let names = { self.rows }.of(row);
        let column = |name: &String| {
            let field = Origin::Field(row.clone(), name.clone());
            let problem = match schema.find(None, name) {
                Lookup::Found(at) => {
                    let own = schema.columns[at].var;
                    let other = self.retyped(own, field);
                    let message =
                        format!("column `{name}` is `{{Self}}`, but `{type_name}` declares it as `{{Other}}`");
                    self.require(TypeCheck {
                        own,
                        other,
                        must_fit: true,
                        message,
                        label: format!("`{name}` does not fit"),
                        span,
                    });
                    return (name.clone(), other);
                }
                Lookup::Refused(message) => message,
                Lookup::Unknown => schema.no_column(name),
            };
            if !schema.is_open {
                self.diagnostics.add(row, format_args!("`{type_name}` needs `{name}`: {problem}"));
            }
            (name.clone(), self.poison())
        };
        names.iter().map(column).collect()
    }
}
