//! A plan as text. A `+` marks a stage that is fused into the loop of the one before.

use std::fmt::Write;

use super::{
    plan::{Chain, Head, Op, Step},
    program::{Planned, Source},
};

pub fn explain(planned: &Planned<'_>) -> String {
    let mut text = String::new();
    Explainer { planned, text: &mut text }.plan(0);
    text
}

struct Explainer<'a> {
    planned: &'a Planned<'a>,
    text: &'a mut String,
}

impl Explainer<'_> {
    fn line(&mut self, depth: usize, line: impl std::fmt::Display) {
        let _ = writeln!(self.text, "{:1$}{line}", "", depth * 4);
    }

    fn plan(&mut self, depth: usize) {
        let plan = self.planned.plan;
        for ((name, chain), uses) in plan.lets.iter().zip(plan.uses()) {
            if uses > 0 || chain.accumulates() {
                self.line(depth, format_args!("let {name}{}", if uses > 1 { " (computed once and kept)" } else { "" }));
                self.chain(depth + 1, chain);
            }
        }
        self.chain(depth, &plan.root);
    }

    fn chain(&mut self, depth: usize, chain: &Chain<'_>) {
        match &chain.head {
            Head::Row => self.line(depth, "from one row"),
            Head::Let(number, _) => self.line(depth, format_args!("from {}", self.planned.plan.lets[*number].0)),
            Head::Source { number, fields, wanted } => {
                let source = match &self.planned.program.sources[*number] {
                    Source::Files(spec) => spec.to_string(),
                    Source::Memory(rows) => rows.describe(),
                    Source::Pipeline(_) => "a pipeline".to_owned(),
                };
                let names: Vec<_> = wanted.iter().map(|(field, _)| fields[*field].name).collect();
                let names = if names.is_empty() { "no columns".to_owned() } else { names.join(", ") };
                self.line(depth, format_args!("from {source}, reading {names}"));
                if let Some(planned) = self.planned.nested[*number] {
                    Explainer { planned, text: self.text }.plan(depth + 1);
                }
            }
        }
        self.steps(depth, &chain.steps);
    }

    fn steps(&mut self, depth: usize, steps: &[Step<'_>]) {
        for step in steps {
            for (at, label) in step.label.iter().enumerate() {
                self.line(depth, format_args!("{}{label}", if at > 0 { "+ " } else { "" }));
            }
            if let Op::Recurse { body, .. } = &step.op {
                self.steps(depth + 1, body);
            }
        }
    }
}
