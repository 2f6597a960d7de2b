//! Hints about memory: huge pages for large vectors, and prefetches into the cache.

/// Asks for huge pages for a vector's allocation, which avoids most TLB misses. It ignores a small vector, and is a
/// no-op except on Linux.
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

/// Makes room for `len` items in a vector that keeps growing. A large one grows fourfold, into huge pages: room that is
/// never used costs nothing, and each move would fault in new pages.
pub fn reserve_for_growth<T>(vector: &mut Vec<T>, len: usize) {
    if len > vector.capacity() && len * size_of::<T>() >= 512 << 10 {
        let mut larger = Vec::with_capacity(len * 4);
        prefer_huge_pages(&mut larger);
        larger.append(vector);
        *vector = larger;
    }
}

/// How many rows ahead of its use a cache line is prefetched.
pub const PREFETCH_DISTANCE: usize = 112;

/// Prefetches the first of `rows` lookups in `table`, and returns how many have a row ahead to prefetch. It is none if
/// the table fits the nearest cache.
#[inline(always)]
pub fn start_prefetching<T>(table: &[T], rows: usize, index: impl Fn(usize) -> usize) -> usize {
    if size_of_val(table) <= 32 << 10 {
        return 0;
    }
    (0..rows.min(PREFETCH_DISTANCE)).for_each(|row| prefetch(table, index(row)));
    rows.saturating_sub(PREFETCH_DISTANCE)
}

/// Prefetches for a loop that reads `items` in turn. A batch is too short for the processor's own prefetcher to get up to
/// speed. What lies past its end is usually the next batch.
#[inline(always)]
pub fn read_ahead<T>(items: &[T], index: usize) {
    const BYTES: usize = 4096;
    prefetch(items, index + BYTES / size_of::<T>().max(1));
}

/// Prefetches the start of a slice that is read next. A short one is over before the processor would fetch it ahead.
#[inline]
pub fn prefetch_front<T>(items: &[T]) {
    (0..items.len()).step_by((64 / size_of::<T>().max(1)).max(1)).take(64).for_each(|at| prefetch(items, at));
}

/// Starts loading `items[index]` into the cache. The index need not be in range. It is a no-op except on x86-64.
#[inline(always)]
pub fn prefetch<T>(items: &[T], index: usize) {
    let start = items.as_ptr().wrapping_add(index).cast::<i8>();
    // An item that is not aligned to its size can lie across two cache lines.
    let offsets = [0, size_of::<T>().clamp(1, 128) - 1];
    let lines = if size_of::<T>() > 16 && size_of::<T>() > align_of::<T>() { 2 } else { 1 };
    for &offset in &offsets[..lines] {
        let address = start.wrapping_add(offset);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 processor has this instruction, and it never faults, whatever the address.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address);
        }
        let _ = address;
    }
}
