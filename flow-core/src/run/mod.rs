//! One run of a pipeline: its threads, its memory budget, its spill files and its stages.

mod block;
mod cluster;
mod in_order;
mod memory;
mod meter;
mod out;
mod progress;
mod spill;
mod stage;
mod task;

use std::{
    hash::{BuildHasher, RandomState},
    sync::{Arc, Mutex, OnceLock},
};

pub use block::{Block, Part};
pub use cluster::{Cluster, Need, Remote};
pub use memory::{Memory, Reservation};
pub use meter::{Figure, Meter};
pub use out::Out;
use serde::{Serialize, de::DeserializeOwned};
#[cfg(feature = "cli")]
pub use stage::Done;
pub use stage::{Outcome, Stage, Work, parts_of};
pub use task::{Notes, TASK_SHIFT, Task, Topic};

use crate::{
    batch::{Batch, Registry, keep_freed_memory},
    codec,
    config::Config,
    error::{Error, ErrorKind, Result, lock},
};

pub struct Run {
    pub config: Config,
    pub threads: usize,
    /// Random, as no hash order shows in a result.
    pub seed: u64,
    pub memory: Arc<Memory>,
    pub registry: Registry,
    pub cluster: Option<Arc<dyn Cluster>>,
    spill: spill::Spill,
    /// A pool of its own, so that a run inside another pool's task needs none of that pool's threads.
    pool: OnceLock<Result<rayon::ThreadPool>>,
    notes: Mutex<Notes>,
    pub progress: progress::Progress,
}

fn in_scope<T>(pool: &rayon::ThreadPool, count: usize, worker: &(dyn Fn() + Sync), own: impl FnOnce() -> T) -> T {
    pool.in_place_scope(|scope| {
        (0..count).for_each(|_| scope.spawn(|_| worker()));
        own()
    })
}

fn no_threads(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Limit, format_args!("cannot start threads: {cause}"))
}

impl Run {
    pub fn new(config: Config, registry: Registry, cluster: Option<Arc<dyn Cluster>>) -> Result<Self> {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let wanted = if cluster.is_some() { 1 } else { config.threads.unwrap_or_else(cores) };
        let memory = Memory::new(config.memory_limit, wanted);
        keep_freed_memory();
        let mut run = Self {
            threads: memory.threads,
            seed: 0,
            memory: Arc::new(memory),
            registry,
            cluster,
            spill: spill::Spill::new(config.spill_dir.clone().unwrap_or_else(std::env::temp_dir)),
            pool: OnceLock::new(),
            notes: Mutex::default(),
            progress: progress::Progress::new(config.progress),
            config,
        };
        run.seed = run.decide(|| Ok(RandomState::new().hash_one(0)))?;
        Ok(run)
    }

    pub fn is_local(&self) -> bool {
        self.cluster.is_none()
    }

    /// Does something once for the whole run. On a cluster the driver does it, and each worker is
    /// given the result.
    pub fn decide<T: Serialize + DeserializeOwned>(&self, make: impl Fn() -> Result<T>) -> Result<T> {
        let Some(cluster) = &self.cluster else { return make() };
        codec::decode(&mut &cluster.decide(&|| codec::to_bytes(&make()?))?[..])
    }

    /// Keeps batches for later, in memory or on disk.
    pub fn keep(&self, fill: impl FnOnce(&mut Out<'_>) -> Result<()>) -> Result<Part> {
        let mut out = Out::new(self);
        fill(&mut out)?;
        Ok(out.finish()?.into_iter().map(|(_, block)| block).collect())
    }

    pub fn keep_batch(&self, batch: Batch) -> Result<Part> {
        self.keep(|out| out.push(0, batch))
    }

    /// Counts the notes of a task whose work is used.
    pub fn absorb(&self, notes: Notes) {
        lock(&self.notes).append(notes);
    }

    /// All the notes counted so far.
    pub fn take_notes(&self) -> Notes {
        std::mem::take(&mut lock(&self.notes))
    }

    fn pool(&self) -> Result<&rayon::ThreadPool> {
        let build = || {
            let builder = rayon::ThreadPoolBuilder::new().num_threads(self.threads).stack_size(8 << 20);
            builder.thread_name(|index| format!("flow-{index}")).build().map_err(no_threads)
        };
        self.pool.get_or_init(build).as_ref().map_err(Error::clone)
    }

    /// Runs `worker` on `count` of the pool's threads, and `own` on this one.
    fn beside<T>(&self, count: usize, worker: &(dyn Fn() + Sync), own: impl FnOnce() -> T) -> Result<T> {
        let pool = self.pool()?;
        let meter = Meter::current();
        let worker = &|| Meter::charge(meter.as_ref(), worker);
        if rayon::current_thread_index() == pool.current_thread_index() {
            return Ok(in_scope(pool, count, worker, own));
        }
        // While it waited for a scope, another pool's thread would take up that pool's jobs, which
        // may want a lock that the caller holds. So a plain thread does the waiting.
        std::thread::scope(|scope| {
            let waiter = || in_scope(pool, count, worker, || ());
            std::thread::Builder::new().spawn_scoped(scope, waiter).map_err(no_threads)?;
            Ok(own())
        })
    }

    /// Runs `worker` on up to `most` threads at once, this one among them.
    fn on_threads(&self, most: usize, worker: &(dyn Fn() + Sync)) -> Result<()> {
        match most.min(self.threads) {
            ..=1 => worker(),
            threads => self.beside(threads - 1, worker, worker)?,
        }
        Ok(())
    }

    /// Maps items on up to `threads` threads of this process.
    pub fn parallel<I: Send, T: Send>(
        &self,
        threads: usize,
        items: Vec<I>,
        map: impl Fn(I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let count = items.len();
        let (items, results) = (Mutex::new(items.into_iter().enumerate()), Mutex::new(Vec::new()));
        let next = || lock(&items).next();
        self.on_threads(count.min(threads), &|| {
            while let Some((index, item)) = next() {
                let result = crate::guard::catch(|| map(item));
                lock(&results).push((index, result));
            }
        })?;
        let mut results = std::mem::take(&mut *lock(&results));
        results.sort_unstable_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }
}
