//! Keeps the C allocator from holding on to memory that the host has finished with.
#![allow(unsafe_code)]

use std::time::Duration;

/// Call it before any thread starts.
pub fn tune() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: mallopt only sets parameters.
    unsafe {
        // Left alone, the threshold rises to the largest block ever freed, such as a component's file.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 512 << 10);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 1 << 20);
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// Gives free pages back whenever the host has come to rest.
pub async fn trim_when(is_idle: impl Fn() -> bool) -> ! {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        if is_idle() {
            #[cfg(all(target_os = "linux", target_env = "gnu"))]
            // SAFETY: it touches only what has been freed.
            unsafe {
                libc::malloc_trim(0)
            };
        }
    }
}
