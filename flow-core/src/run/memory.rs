//! The memory budget. Half is for what outlasts a task: blocks, tables and indexes. The other half
//! is working room, split among the threads.

use std::sync::{
    Arc, LazyLock,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use super::Meter;

pub struct Memory {
    pub limit: usize,
    /// How many threads the budget has room for.
    pub threads: usize,
    /// The most data that a task works on at once. Sorting it takes about four times as much.
    pub share: usize,
    held: AtomicUsize,
}

/// What a thread takes whatever the data: a task's input, its batches and its write buffers.
const THREAD_BYTES: usize = 24 << 20;

impl Memory {
    pub(super) fn new(limit: Option<usize>, threads: usize) -> Self {
        static AVAILABLE: LazyLock<usize> = LazyLock::new(available);
        let limit = limit.unwrap_or_else(|| *AVAILABLE / 2);
        let threads = threads.min((limit / THREAD_BYTES).max(2));
        Self { limit, threads, share: (limit / threads / 8).clamp(32 << 10, 1 << 30), held: AtomicUsize::new(0) }
    }

    /// The size past which one value is said not to fit, however small the budget.
    pub fn largest_value(&self) -> usize {
        self.limit.max(8 << 20)
    }

    pub fn reserve(self: &Arc<Self>, bytes: usize) -> Option<Reservation> {
        let mut reservation = self.nothing();
        reservation.resize(bytes).then_some(reservation)
    }

    pub fn nothing(self: &Arc<Self>) -> Reservation {
        Reservation { memory: self.clone(), bytes: 0, meter: Meter::current() }
    }
}

/// A part of the budget, given back on drop.
pub struct Reservation {
    memory: Arc<Memory>,
    bytes: usize,
    meter: Option<Arc<Meter>>,
}

impl Reservation {
    /// Changes nothing and gives `false` if there is no room.
    pub fn resize(&mut self, bytes: usize) -> bool {
        let resized = |held: usize| {
            Some(held - self.bytes + bytes).filter(|&held| bytes <= self.bytes || held <= self.memory.limit / 2)
        };
        let has_room = self.memory.held.fetch_update(Relaxed, Relaxed, resized).is_ok();
        if has_room {
            self.meter.iter().for_each(|meter| meter.hold(self.bytes, bytes));
            self.bytes = bytes;
        }
        has_room
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.resize(0);
    }
}

/// The machine's memory, or less if the process's cgroup or one above it allows less.
#[cfg(target_os = "linux")]
fn available() -> usize {
    use std::{fs::read_to_string, path::Path};

    let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limits = groups.lines().filter_map(|line| line.splitn(3, ':').nth(2)).flat_map(|group| {
        Path::new(group.trim_start_matches('/')).ancestors().flat_map(|group| {
            let root = Path::new("/sys/fs/cgroup");
            [root.join(group).join("memory.max"), root.join("memory").join(group).join("memory.limit_in_bytes")]
        })
    });
    limits.filter_map(|file| read_to_string(file).ok()?.trim().parse().ok()).fold(installed(), usize::min)
}

#[cfg(not(target_os = "linux"))]
fn available() -> usize {
    installed()
}

fn installed() -> usize {
    let total = sysinfo::System::new().ok().and_then(|mut system| {
        system.refresh_memory();
        usize::try_from(system.total_memory()).ok()
    });
    total.filter(|&bytes| bytes > 0).unwrap_or(2 << 30)
}
