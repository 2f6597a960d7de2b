//! Hints about memory pages. They change no content.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Tunes glibc for a run's budget, which other allocators do not need.
pub fn suit_allocator(budget: usize) {
    const SMALL_BUDGET: usize = 100 << 20;
    const USUAL_BLOCK: usize = 8 << 20;
    static WAS_SMALL: AtomicBool = AtomicBool::new(false);
    let is_small = budget < SMALL_BUDGET;
    let was_small = WAS_SMALL.swap(is_small, Relaxed);
    if is_small {
        // In the heap, long cells leave holes that add up to more than such a budget.
        map_blocks_from(512 << 10);
    } else if was_small {
        map_blocks_from(USUAL_BLOCK);
    } else {
        // Freed memory goes back to the system once there is twice as much as the largest block freed so far.
        // Without this, a task would fault in again each buffer that the last one freed.
        drop(std::hint::black_box(Vec::<u8>::with_capacity(USUAL_BLOCK)));
    }
}

/// Blocks of this size and more get pages of their own, which go back to the system when they are freed.
fn map_blocks_from(bytes: usize) {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it sets two thresholds under the allocator's own lock.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, bytes as i32);
        libc::mallopt(libc::M_TRIM_THRESHOLD, (2 * bytes).max(4 << 20) as i32);
    }
    let _ = bytes;
}

/// Asks for huge pages behind a vector's unused room, which saves a miss in the address cache for
/// nearly every read. It does nothing for a small vector, or off Linux.
pub fn prefer_huge_pages<T>(vector: &mut Vec<T>) {
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let start = vector.as_mut_ptr().cast::<u8>();
        let len = vector.capacity() * size_of::<T>();
        let skipped = start.align_offset(HUGE_PAGE);
        if len >= 2 * HUGE_PAGE {
            let start = start.wrapping_add(skipped).cast();
            let len = (len - skipped) / HUGE_PAGE * HUGE_PAGE;
            // SAFETY: the range lies within the vector's own allocation, and this advice changes no content.
            let _ = unsafe { rustix::mm::madvise(start, len, rustix::mm::Advice::LinuxHugepage) };
        }
    }
    let _ = vector;
}

/// Has glibc give the system the free pages that lie between blocks in use, which it never does by itself.
pub fn release_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes the allocator's own locks, and touches no block that is in use.
    unsafe {
        libc::malloc_trim(0);
    }
}
