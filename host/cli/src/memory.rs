//! Keeps the process from holding on to memory that it has finished with.
#![allow(unsafe_code)]

use std::time::Duration;

use pintle_engine::Engine;

/// How long the host must have had nothing to do to be at rest.
const REST: Duration = Duration::from_millis(1500);

/// Call it before any thread starts.
pub fn tune_allocator() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: mallopt only sets parameters.
    unsafe {
        // Left alone, the threshold rises to the largest block ever freed, such as a component's file.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 512 << 10);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 4 << 20);
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// Gives back free heap each time that the host comes to rest.
pub async fn give_back_at_rest(engine: &Engine) -> ! {
    let (mut before, mut given) = (None, None);
    loop {
        tokio::time::sleep(REST).await;
        let activity = (engine.evaluator().calls(), *engine.plugin_changes().borrow());
        let now = engine.cache().is_synced().then_some(activity);
        let rests = now.is_some() && std::mem::replace(&mut before, now) == now;
        if rests && std::mem::replace(&mut given, now) != now {
            #[cfg(all(target_os = "linux", target_env = "gnu"))]
            // SAFETY: it touches only what has been freed.
            unsafe {
                libc::malloc_trim(0)
            };
        }
    }
}
