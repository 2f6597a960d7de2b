//! Starts a run's threads, and hands out tasks to them from a queue.
//!
//! Each thread is a rayon pool of its own, so an expression that uses rayon does all that work itself. In a shared
//! pool, a thread that waited for such work could steal a whole task, which might wait for the one that it interrupted.

use std::{
    ops::Range,
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    thread::{Scope, ScopedJoinHandle},
};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::{
    Meter,
    cancellation::{current_tokens, with_cancellation},
};
use crate::{
    error::{Error, ErrorKind, Result, lock},
    guard::catch,
};

pub(super) const STACK_BYTES: usize = 8 << 20;

/// Hands out the numbers of tasks, in order.
pub struct Queue {
    next: AtomicUsize,
    /// The tasks from this number on are not wanted, even if they have begun.
    end: AtomicUsize,
    is_paused: AtomicBool,
}

impl Queue {
    pub const fn new(tasks: Range<usize>) -> Self {
        Self {
            next: AtomicUsize::new(tasks.start),
            end: AtomicUsize::new(tasks.end),
            is_paused: AtomicBool::new(false),
        }
    }

    #[inline]
    pub fn wants(&self, task: usize) -> bool {
        task < self.end.load(Relaxed)
    }

    pub fn drop_from(&self, task: usize) {
        self.end.fetch_min(task, Relaxed);
    }

    /// Starts no more tasks, and lets those that have begun end.
    pub fn pause(&self) {
        self.is_paused.store(true, Relaxed);
    }

    /// Calls `work` on one task after another until none is left. Any number of threads can do so at once.
    pub fn work_through(&self, work: impl Fn(usize)) {
        while !self.is_paused.load(Relaxed) {
            match self.next.fetch_add(1, Relaxed) {
                task if self.wants(task) => work(task),
                _ => break,
            }
        }
    }
}

/// A run's threads, which start when they are first needed.
pub struct Threads {
    count: usize,
    pools: OnceLock<Result<Vec<ThreadPool>>>,
}

fn no_threads(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Limit, format_args!("cannot start threads: {cause}"))
}

/// Starts a thread beside the run's, for work that has to stay on one thread while many tasks come and go.
pub fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() -> Result<T> + Send + 'scope,
) -> Result<ScopedJoinHandle<'scope, Result<T>>> {
    let meter = Meter::current();
    let work = move || Meter::charge(meter.as_ref(), || catch(work));
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).map_err(no_threads)
}

fn in_scopes(pools: &[ThreadPool], worker: &(dyn Fn() + Sync), local: &mut dyn FnMut()) {
    let Some((pool, others)) = pools.split_first() else { return local() };
    pool.in_place_scope(|scope| {
        scope.spawn(|_| worker());
        in_scopes(others, worker, local);
    });
}

impl Threads {
    pub fn new(count: usize) -> Self {
        Self { count, pools: OnceLock::new() }
    }

    fn pools(&self) -> Result<&[ThreadPool]> {
        let build = |number: usize| {
            let builder = ThreadPoolBuilder::new().num_threads(1).stack_size(STACK_BYTES);
            builder.thread_name(move |_| format!("flow-{number}")).build().map_err(no_threads)
        };
        self.pools.get_or_init(|| (0..self.count).map(build).collect()).as_deref().map_err(Error::clone)
    }

    /// Runs `worker` on `count` of the threads, and `local` on the calling thread.
    pub fn beside<T>(&self, count: usize, worker: &(dyn Fn() + Sync), local: impl FnOnce() -> T) -> Result<T> {
        let (mut local, mut result) = (Some(local), None);
        self.run_beside(count, worker, &mut || result = local.take().map(|local| local()))?;
        Ok(result.expect("the local work runs once"))
    }

    /// This is not generic, so that the scopes are compiled once and not for each caller.
    fn run_beside(&self, count: usize, worker: &(dyn Fn() + Sync), local: &mut dyn FnMut()) -> Result<()> {
        if count == 0 {
            local();
            return Ok(());
        }
        let pools = &self.pools()?[..count];
        let meter = Meter::current();
        let tokens = current_tokens();
        let worker = &|| with_cancellation(tokens.clone(), || Meter::charge(meter.as_ref(), worker));
        if rayon::current_thread_index().is_none() {
            in_scopes(pools, worker, local);
            return Ok(());
        }
        // The caller is a thread of some rayon pool. While waiting for a scope it would steal that pool's jobs, which
        // may want a lock that it holds. So a plain thread does the waiting.
        std::thread::scope(|scope| {
            let waiter = || in_scopes(pools, worker, &mut || ());
            std::thread::Builder::new().spawn_scoped(scope, waiter).map_err(no_threads)?;
            local();
            Ok(())
        })
    }

    /// Runs the queue's tasks on up to `most` threads, this one included, and returns their results in task order.
    pub fn map<T: Send>(&self, most: usize, queue: &Queue, work: impl Fn(usize) -> T + Sync) -> Result<Vec<T>> {
        let first = queue.next.load(Relaxed);
        let results = Mutex::new(Vec::new());
        let worker = || {
            queue.work_through(|task| {
                let result = work(task);
                let (mut results, place) = (lock(&results), task - first);
                if results.len() <= place {
                    results.resize_with(place + 1, || None);
                }
                results[place] = Some(result);
            });
        };
        self.beside(most.min(self.count).saturating_sub(1), &worker, worker)?;
        let results = std::mem::take(&mut *lock(&results));
        Ok(results.into_iter().flatten().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_task_runs_once_and_results_come_in_order() {
        for most in [0, 1, 3, 9] {
            let results = Threads::new(4).map(most, &Queue::new(5..500), |task| task * 2).unwrap();
            assert_eq!(results, (5..500).map(|task| task * 2).collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_queue_that_is_stopped_leaves_no_gap() {
        let stops: [fn(&Queue); 2] = [Queue::pause, |queue| queue.drop_from(41)];
        for stop in stops {
            let queue = Queue::new(0..usize::MAX);
            let ran = Threads::new(4).map(4, &queue, |task| (task, (task == 40).then(|| stop(&queue))).0).unwrap();
            assert!(ran.len() > 40 && ran.iter().copied().eq(0..ran.len()));
        }
    }
}
