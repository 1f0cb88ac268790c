fn main() -> std::process::ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    grow_heaps_in_large_steps();
    kst::cli::main()
}

/// By default glibc grows and shrinks a thread's heap page by page, with a system call each time.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn grow_heaps_in_large_steps() {
    let settings = [(libc::M_TOP_PAD, 4 << 20), (libc::M_MMAP_THRESHOLD, 16 << 20), (libc::M_TRIM_THRESHOLD, 64 << 20)];
    for (setting, bytes) in settings {
        // SAFETY: the call takes no pointer, and no other thread runs yet.
        unsafe { libc::mallopt(setting, bytes) };
    }
}
