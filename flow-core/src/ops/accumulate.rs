//! `accumulate`: each task notes its partials, and they are merged in order when the run ends.

use super::table::{Grouping, Table};
use crate::{
    batch::Batch,
    error::Result,
    exchange::Stream,
    run::{Part, Run, Topic},
};

pub fn accumulate<'r>(
    run: &'r Run,
    input: Stream<'r>,
    grouping: &'r Grouping<'r>,
    number: usize,
) -> Result<Stream<'r>> {
    let mut output = input.steadied(run)?.around(move |task, read, sink| {
        let mut table = Table::new(run, grouping);
        read(&mut |batch| {
            table.absorb(&batch, Some(0)).map_err(|error| error.reranked(|_| None))?;
            table.check_fits(run)?;
            sink(batch)
        })?;
        if table.count() == 0 { Ok(()) } else { task.note(Topic::Accumulate(number), table.export()) }
    });
    output.accumulates = true;
    Ok(output)
}

/// The one row of results.
pub fn total(run: &Run, grouping: &Grouping<'_>, partials: Part) -> Result<Batch> {
    let mut table = Table::new(run, grouping);
    for batch in partials.batches(run)? {
        table.absorb(&batch?, None)?;
        table.check_fits(run)?;
    }
    table.finish()
}
