//! Hints about memory pages. They change no content.

/// glibc gives freed memory back to the system once there is twice as much as the largest block
/// freed so far. Without this, a task would fault in again each buffer that the last one freed.
pub fn keep_freed_memory() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(8 << 20)));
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
