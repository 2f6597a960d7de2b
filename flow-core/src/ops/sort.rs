//! `sort`: each task writes strands, and the ordered merge makes ranges of them.
//!
//! A task holds one strand at a time, and the strands spill. Ties go by task and then by strand, which is their
//! input order wherever the strands were cut.

use crate::{
    error::Result,
    exchange::{Sorted, Stream},
    keys::SortColumn,
    run::Run,
};

/// Only the first `limit` rows of the result are right. Each task keeps no more than that.
pub fn sort<'r>(run: &Run, input: Stream<'_>, order: &[SortColumn], limit: usize) -> Result<Stream<'r>> {
    let sorted = Sorted::produce(run, &input.phase(), order, &|task, strands| {
        strands.limit = limit;
        input.read(task, &mut |batch| strands.push(batch))
    })?;
    drop(input);
    sorted.merge(run)
}
