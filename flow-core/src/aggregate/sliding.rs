//! Evaluates an aggregate over window frames, which are ranges of one key's rows.
//!
//! Any aggregator can use a segment tree, in which each node is the merged state of an aligned range of rows. A frame
//! is then a logarithmic number of nodes, merged from left to right. Which nodes those are depends on the frame alone,
//! so floats come out the same however the rows were batched. An aggregate whose states grow with their rows can offer
//! a [`Bag`] instead, as merging such states takes time linear in the frame. Counts and sums of integers or floats
//! can be subtracted exactly, so a frame of those is the difference of two prefix sums.

use std::ops::Range;

use super::{Aggregate, Aggregator, Call, args::Args};
use crate::{
    batch::{Batch, Column},
    error::Result,
    value::{Value, View, Writer},
};

/// A multiset of values that supports removal, and gives the aggregate of its contents.
pub trait Bag<In: Value, Output>: Send {
    fn insert(&mut self, value: View<'_, In>);
    fn remove(&mut self, value: View<'_, In>);
    fn clear(&mut self);
    fn result(&mut self) -> Result<Output>;
}

/// Consecutive rows, numbered from their key's first row, in a form from which frames can be evaluated.
pub trait Held {
    /// Drops all rows. The next row pushed has the number `first`.
    fn restart(&mut self, first: usize);
    /// Appends `rows` of the batch. `counts` says which of the batch's rows are aggregated, if not all are.
    fn push(&mut self, batch: &Batch, rows: Range<usize>, counts: Option<&[bool]>) -> Result<()>;
    /// Drops the rows numbered below `before`.
    fn forget(&mut self, before: usize);
    /// The memory for each row held, not counting what its state owns on the heap.
    fn row_bytes(&self) -> usize;
}

/// Evaluates frames over the rows that it holds, and collects the results as a column.
pub trait Sliding {
    fn held(&mut self) -> &mut dyn Held;
    /// Adds each frame's result to the output. A frame that is not empty must lie within the rows held.
    fn answer(&mut self, frames: &[Range<usize>]) -> Result<()>;
    /// Adds the results of `frame`, which is not empty, and of the `count - 1` frames that each lie one row further on.
    fn answer_moving(&mut self, frame: Range<usize>, count: usize) -> Result<()>;
    /// Makes room for the results of this many frames.
    fn start_output(&mut self, rows: usize);
    fn take_output(&mut self) -> Column;
}

/// A call that is used over frames, with its types erased.
pub trait FramedCall: Sync {
    fn aggregate(&self) -> &Aggregate;
    fn sliding(&self) -> Box<dyn Sliding + '_>;
}

impl<A: Aggregator<G::In>, G: Args> FramedCall for Call<A, G> {
    fn aggregate(&self) -> &Aggregate {
        &self.aggregate
    }

    fn sliding(&self) -> Box<dyn Sliding + '_> {
        let (aggregator, args) = (&self.aggregator, self.args);
        match aggregator.__bag() {
            Some(bag) => answering(Bagged { bag, args, first: 0, values: Vec::new(), frame: 0..0 }),
            None if aggregator.__subtract(&mut aggregator.init(), &aggregator.init()) => {
                answering(Prefixes { aggregator, args, first: 0, before: Vec::new() })
            }
            None => answering(Tree { aggregator, args, levels: Vec::new() }),
        }
    }
}

/// Gives the result of any frame of the rows that it holds.
trait Frames: Held {
    type Output: Value;
    /// Whether a result costs more than finding out that the last frame was the same.
    const SHARES_RESULTS: bool = true;

    fn result(&mut self, frame: &Range<usize>) -> Result<Self::Output>;

    /// As [`Sliding::answer_moving`].
    #[inline(always)]
    fn moving(&mut self, frame: Range<usize>, count: usize, output: &mut Writer<Self::Output>) -> Result<()> {
        let mut frames = (0..count).map(|moved| frame.start + moved..frame.end + moved);
        frames.try_for_each(|frame| self.result(&frame).map(|result| output.push_value(&result)))
    }
}

struct Answering<F: Frames> {
    frames: F,
    output: Writer<F::Output>,
}

fn answering<'a>(frames: impl Frames + 'a) -> Box<dyn Sliding + 'a> {
    Box::new(Answering { frames, output: Writer::new(0) })
}

impl<F: Frames> Sliding for Answering<F> {
    fn held(&mut self) -> &mut dyn Held {
        &mut self.frames
    }

    fn answer(&mut self, frames: &[Range<usize>]) -> Result<()> {
        // A local writer can keep its lengths in registers.
        let mut output = std::mem::replace(&mut self.output, Writer::new(0));
        for alike in frames.chunk_by(|a, b| F::SHARES_RESULTS && a == b) {
            let result = self.frames.result(&alike[0])?;
            alike.iter().for_each(|_| output.push_value(&result));
        }
        self.output = output;
        Ok(())
    }

    fn answer_moving(&mut self, frame: Range<usize>, count: usize) -> Result<()> {
        let mut output = std::mem::replace(&mut self.output, Writer::new(0));
        self.frames.moving(frame, count, &mut output).map(|()| self.output = output)
    }

    fn start_output(&mut self, rows: usize) {
        self.output = Writer::new(rows);
    }

    fn take_output(&mut self) -> Column {
        self.output.take()
    }
}

struct Prefixes<'a, A: Aggregator<G::In>, G: Args> {
    aggregator: &'a A,
    args: G,
    first: usize,
    /// For each row from `first` on, and for the next to come: the state of the rows before it, and how many counted.
    before: Vec<(A::State, usize)>,
}

impl<A: Aggregator<G::In>, G: Args> Held for Prefixes<'_, A, G> {
    fn restart(&mut self, first: usize) {
        self.first = first;
        self.before.clear();
        self.before.push((self.aggregator.init(), 0));
    }

    fn push(&mut self, batch: &Batch, rows: Range<usize>, counts: Option<&[bool]>) -> Result<()> {
        let readers = self.args.readers(batch);
        let (mut state, mut counted) = self.before[self.before.len() - 1].clone();
        // Extending keeps the vector's length in a register, and a closure that owns the state keeps that in one too.
        let mut failure = None;
        let (aggregator, first_failure) = (self.aggregator, &mut failure);
        self.before.extend(rows.map(move |row| {
            if counts.is_none_or(|counts| counts[row]) {
                if let Err(error) = aggregator.update(&mut state, G::get(readers, row)) {
                    first_failure.get_or_insert(error);
                }
                counted += 1;
            }
            (state.clone(), counted)
        }));
        failure.map_or(Ok(()), Err)
    }

    fn forget(&mut self, before: usize) {
        self.before.drain(..before - std::mem::replace(&mut self.first, before));
    }

    fn row_bytes(&self) -> usize {
        size_of::<(A::State, usize)>()
    }
}

impl<A: Aggregator<G::In>, G: Args> Frames for Prefixes<'_, A, G> {
    type Output = A::Output;
    const SHARES_RESULTS: bool = false;

    #[inline(always)]
    fn result(&mut self, frame: &Range<usize>) -> Result<A::Output> {
        match frame.is_empty() {
            true => self.aggregator.finish(self.aggregator.init()),
            false => self.between(&self.before[frame.start - self.first], &self.before[frame.end - self.first]),
        }
    }

    #[inline(always)]
    fn moving(&mut self, frame: Range<usize>, count: usize, output: &mut Writer<A::Output>) -> Result<()> {
        let [starts, ends] = [frame.start, frame.end].map(|row| &self.before[row - self.first..][..count]);
        for (start, end) in starts.iter().zip(ends) {
            output.push_value(&self.between(start, end)?);
        }
        Ok(())
    }
}

impl<A: Aggregator<G::In>, G: Args> Prefixes<'_, A, G> {
    #[inline(always)]
    fn between(&self, start: &(A::State, usize), end: &(A::State, usize)) -> Result<A::Output> {
        if end.1 == start.1 {
            return self.aggregator.finish(self.aggregator.init());
        }
        let mut state = end.0.clone();
        self.aggregator.__subtract(&mut state, &start.0);
        self.aggregator.finish(state)
    }
}

struct Tree<'a, A: Aggregator<G::In>, G: Args> {
    aggregator: &'a A,
    args: G,
    /// At level `l`, node `n` covers the 2^`l` rows from `n << l` on. Nodes above level 0 are computed on demand.
    levels: Vec<Level<A::State>>,
}

struct Level<S> {
    first: usize,
    nodes: Vec<Option<S>>,
}

impl<A: Aggregator<G::In>, G: Args> Tree<'_, A, G> {
    #[inline(always)]
    fn node(&mut self, level: usize, number: usize) -> Result<A::State> {
        let known = self.levels.get(level).and_then(|stored| stored.nodes.get(number - stored.first)?.clone());
        known.map_or_else(|| self.merged(level, number), Ok)
    }

    fn merged(&mut self, level: usize, number: usize) -> Result<A::State> {
        let mut state = self.node(level - 1, 2 * number)?;
        self.aggregator.merge(&mut state, self.node(level - 1, 2 * number + 1)?)?;
        if self.levels.len() == level {
            self.levels.push(Level { first: self.levels[0].first >> level, nodes: Vec::new() });
        }
        let Level { first, nodes } = &mut self.levels[level];
        nodes.resize(nodes.len().max(number - *first + 1), None);
        nodes[number - *first] = Some(state.clone());
        Ok(state)
    }
}

impl<A: Aggregator<G::In>, G: Args> Held for Tree<'_, A, G> {
    fn restart(&mut self, first: usize) {
        self.levels.extend(self.levels.is_empty().then(|| Level { first, nodes: Vec::new() }));
        for (number, level) in self.levels.iter_mut().enumerate() {
            level.first = first >> number;
            level.nodes.clear();
        }
    }

    fn push(&mut self, batch: &Batch, rows: Range<usize>, counts: Option<&[bool]>) -> Result<()> {
        let readers = self.args.readers(batch);
        for row in rows {
            let mut state = self.aggregator.init();
            if counts.is_none_or(|counts| counts[row]) {
                self.aggregator.update(&mut state, G::get(readers, row))?;
            }
            self.levels[0].nodes.push(Some(state));
        }
        Ok(())
    }

    fn forget(&mut self, before: usize) {
        for (number, Level { first, nodes }) in self.levels.iter_mut().enumerate() {
            nodes.drain(..nodes.len().min((before >> number) - *first));
            *first = before >> number;
        }
    }

    fn row_bytes(&self) -> usize {
        2 * size_of::<Option<A::State>>()
    }
}

impl<A: Aggregator<G::In>, G: Args> Frames for Tree<'_, A, G> {
    type Output = A::Output;

    fn result(&mut self, &Range { mut start, end }: &Range<usize>) -> Result<A::Output> {
        let mut state = self.aggregator.init();
        while start < end {
            let level = start.trailing_zeros().min((end - start).ilog2());
            self.aggregator.merge(&mut state, self.node(level as usize, start >> level)?)?;
            start += 1 << level;
        }
        self.aggregator.finish(state)
    }
}

struct Bagged<'a, G: Args, Output: Value> {
    bag: Box<dyn Bag<G::In, Output> + 'a>,
    args: G,
    /// Each row's value from row `first` on, if the row counts.
    first: usize,
    values: Vec<Option<G::In>>,
    /// The rows that are in the bag.
    frame: Range<usize>,
}

impl<G: Args, Output: Value> Bagged<'_, G, Output> {
    fn slide_to(&mut self, new: Range<usize>) {
        let mut old = std::mem::replace(&mut self.frame, new.clone());
        if old.end <= new.start || new.end <= old.start || new.is_empty() {
            self.bag.clear();
            old = new.start..new.start;
        }
        let values = |rows: Range<usize>| rows.filter_map(|row| self.values[row - self.first].as_ref());
        values(old.start..new.start).chain(values(new.end..old.end)).for_each(|value| self.bag.remove(value.as_view()));
        values(new.start..old.start).chain(values(old.end..new.end)).for_each(|value| self.bag.insert(value.as_view()));
    }
}

impl<G: Args, Output: Value> Held for Bagged<'_, G, Output> {
    fn restart(&mut self, first: usize) {
        self.slide_to(0..0);
        self.values.clear();
        self.first = first;
    }

    fn push(&mut self, batch: &Batch, rows: Range<usize>, counts: Option<&[bool]>) -> Result<()> {
        let readers = self.args.readers(batch);
        let value =
            |row: usize| counts.is_none_or(|counts| counts[row]).then(|| Value::from_view(G::get(readers, row)));
        self.values.extend(rows.map(value));
        Ok(())
    }

    fn forget(&mut self, before: usize) {
        self.slide_to(self.frame.start.max(before)..self.frame.end.max(before));
        self.values.drain(..before - std::mem::replace(&mut self.first, before));
    }

    fn row_bytes(&self) -> usize {
        size_of::<Option<G::In>>() + 16
    }
}

impl<G: Args, Output: Value> Frames for Bagged<'_, G, Output> {
    type Output = Output;

    fn result(&mut self, frame: &Range<usize>) -> Result<Output> {
        self.slide_to(frame.clone());
        self.bag.result()
    }
}
