//! `sort`: each task writes sorted runs, and the ordered merge makes ranges of them.
//!
//! A task holds one run at a time, and the runs spill. Ties go by task and then by run, which is their
//! input order wherever the runs were cut.

use crate::{
    error::Result,
    exchange::{Sorted, Stream},
    keys::SortColumn,
    run::Run,
};

/// Only the first `limit` rows of the result are right. Each task keeps no more than that.
pub fn sort<'r>(run: &Run, input: Stream<'_>, order: &[SortColumn], limit: usize) -> Result<Stream<'r>> {
    let sorted = Sorted::produce(run, &input.stage(), order, &|task, runs| {
        runs.limit = limit;
        input.read(task, &mut |batch| runs.push(batch))
    })?;
    drop(input);
    sorted.merge(run)
}
