//! Tunes the C library's allocator, for a process that is toyc's own.

/// What a kernel's compilation allocates, with room to spare.
const FIRST_BYTES: usize = 16 << 20;
const HUGE_PAGE_BYTES: usize = 2 << 20;

/// Puts this thread's next allocations on huge pages. Faulting small ones in is a tenth of a short compilation.
pub fn use_huge_pages() {
    // SAFETY: the settings are valid, and the advice changes no contents and lies within the block.
    unsafe {
        // The allocator arrives at these by itself once it has freed a large block.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 64 << 20);
        let block = std::hint::black_box(libc::malloc(FIRST_BYTES));
        if !block.is_null() {
            let start = block.map_addr(|address| (address + 1).next_multiple_of(HUGE_PAGE_BYTES));
            libc::madvise(start, FIRST_BYTES - HUGE_PAGE_BYTES, libc::MADV_HUGEPAGE);
            // The part before the first huge page is kept, and never touched.
            std::hint::black_box(libc::realloc(block, start.addr() - block.addr()));
        }
    }
}
