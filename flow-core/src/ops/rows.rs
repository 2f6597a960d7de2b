//! Row stages: `filter`, `derive`, `select` and `explode`, fused by the macro into one loop.

use super::formula::{Term, compute};
use crate::{
    batch::{Batch, Column, ColumnId},
    error::Result,
    exchange::Stream,
};

/// Which input row each output row comes from.
#[derive(Clone, Copy)]
pub enum Picked<'a> {
    First(usize),
    Rows(&'a [u32]),
}

/// Takes output rows: where they come from, and the columns computed for them.
pub type Emit<'a> = &'a mut dyn FnMut(Picked<'_>, Vec<(ColumnId, Column)>) -> Result<()>;

/// The generated loop. If a row fails, it emits the rows before that one and then gives the error.
pub type RowKernel<'a> = &'a (dyn Fn(&Batch, Emit<'_>) -> Result<()> + Sync);

/// The computed columns, beside those of `keep` that pass through from `input`.
pub(super) fn assemble(input: &Batch, keep: &[ColumnId], picked: Picked<'_>, made: Vec<(ColumnId, Column)>) -> Batch {
    let passed = match picked {
        Picked::First(rows) => input.project(keep).slice(0..rows),
        Picked::Rows(rows) => input.project(keep).select(rows),
    };
    let made = Batch::new(passed.rows(), made);
    passed.beside(made)
}

pub struct Rows<'a> {
    pub kernel: RowKernel<'a>,
    /// The columns that it computes for later steps.
    pub made: &'a [ColumnId],
    pub is_one_to_one: bool,
    pub explodes: bool,
    /// All that the loop does, if that is arithmetic on decimals.
    pub formulas: Option<Vec<(ColumnId, Term)>>,
}

impl Rows<'_> {
    pub fn run<'r>(&'r self, input: Stream<'r>, keep: &'r [ColumnId]) -> Stream<'r> {
        input.flat_map(move |task, batch, sink| {
            let formulas = self.formulas.as_ref().filter(|_| task.run.config.optimizes);
            if let Some(output) = formulas.and_then(|formulas| compute(formulas, &batch)) {
                return sink(output.project(keep));
            }
            (self.kernel)(&batch, &mut |picked, made| {
                task.check()?;
                let output = assemble(&batch, keep, picked, made);
                if output.rows() == 0 { Ok(()) } else { sink(output) }
            })
        })
    }
}
