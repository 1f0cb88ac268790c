//! glibc's allocator, set up for a short run. All of this is advice: where it is not taken, kst is only slower.

const HUGE_PAGE: usize = 2 << 20;
/// Holds a host of a few thousand resources. Zeroing many more huge pages can be as slow as faulting small ones in.
const ON_HUGE_PAGES: usize = 3 * HUGE_PAGE;

/// By default a thread's heap grows and shrinks page by page, with a system call each time.
pub fn grow_in_large_steps() {
    let settings = [
        (libc::M_TOP_PAD, 4 << 20),
        (libc::M_MMAP_THRESHOLD, 16 << 20),
        (libc::M_TRIM_THRESHOLD, 64 << 20),
    ];
    for (setting, bytes) in settings {
        // SAFETY: the call takes no pointer.
        unsafe { libc::mallopt(setting, bytes) };
    }
}

/// Spares this thread most page faults of a small run. Not for every thread: each would take a whole huge page.
pub fn begin_on_huge_pages() {
    // SAFETY: the advice changes no byte and stays within the block, which nothing else refers to.
    unsafe {
        // It lies where the heap grows next, and its addresses keep the advice once they are free again.
        let block = libc::malloc(HUGE_PAGE + ON_HUGE_PAGES);
        if block.is_null() {
            return;
        }
        let unaligned = block.addr().wrapping_neg() % HUGE_PAGE;
        libc::madvise(
            block.byte_add(unaligned),
            ON_HUGE_PAGES,
            libc::MADV_HUGEPAGE,
        );
        // What lies before them stays taken, and costs nothing since it is never touched.
        libc::realloc(block, unaligned);
    }
}
