//! A pipeline with its types erased: its sources, and a way to build its plan.

use super::plan::{Node, Op, Plan};
use crate::{
    batch::Registry,
    config::Config,
    error::Result,
    io,
    row::Field,
    value::{Kind, Type},
};

/// A plan borrows from the frame that builds it, so it is lent to a callback.
pub type UsePlan<'a> = &'a mut dyn FnMut(&Plan<'_>) -> Result<()>;

pub struct Program<'a> {
    pub sources: Vec<Source<'a>>,
    pub build: Box<dyn Fn(UsePlan<'_>) -> Result<()> + Send + 'a>,
    pub fields: fn() -> Vec<Field>,
    pub config: Option<Config>,
}

pub enum Source<'a> {
    Rows(Box<dyn io::Source + 'a>),
    Pipeline(Box<Program<'a>>),
}

/// A program with its plan built, and those of the pipelines that it reads.
pub struct Planned<'a> {
    pub program: &'a Program<'a>,
    pub plan: &'a Plan<'a>,
    /// One for each source.
    pub nested: Vec<Option<&'a Planned<'a>>>,
}

type UsePlanned<'a> = &'a mut dyn FnMut(&Planned<'_>) -> Result<()>;

impl Program<'_> {
    pub fn planned<T>(&self, work: impl FnOnce(&Planned<'_>) -> Result<T>) -> Result<T> {
        let (mut work, mut result) = (Some(work), None);
        self.plan(&mut |planned| {
            result = work.take().map(|work| work(planned)).transpose()?;
            Ok(())
        })?;
        Ok(result.expect("a plan is lent once"))
    }

    fn plan(&self, then: UsePlanned<'_>) -> Result<()> {
        (self.build)(&mut |plan| Planned { program: self, plan, nested: Vec::new() }.plan_nested(then))
    }
}

impl Planned<'_> {
    fn plan_nested(mut self, then: UsePlanned<'_>) -> Result<()> {
        while let Some(source) = self.program.sources.get(self.nested.len()) {
            if let Source::Pipeline(inner) = source {
                return inner.plan(&mut |inner| {
                    let nested = self.nested.iter().copied().chain([Some(inner)]).collect();
                    Planned { program: self.program, plan: self.plan, nested }.plan_nested(then)
                });
            }
            self.nested.push(None);
        }
        then(&self)
    }

    pub fn registry(&self) -> Registry {
        let mut registry = Registry::default();
        // For positions, groups and rejected rows.
        for ty in [Type::of::<u32>(), Type::of::<u64>(), Type::of::<String>()] {
            registry.add(ty.blank());
        }
        self.register(&mut registry);
        registry
    }

    fn register(&self, registry: &mut Registry) {
        self.plan.types.iter().for_each(|(_, ty)| registry.add(ty.blank()));
        if self.plan.types.iter().any(|(_, ty)| ty.holds(|kind| matches!(kind, Kind::Decimal))) {
            registry.expect_decimals();
        }
        self.plan.walk(&mut |node| {
            if let Node::Op(Op::Group(grouping) | Op::Accumulate { grouping, .. }) = node {
                grouping.aggregates.iter().for_each(|aggregate| registry.add(aggregate.blank_partials()));
            }
        });
        self.nested.iter().flatten().for_each(|nested| nested.register(registry));
    }
}
