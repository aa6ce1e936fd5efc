//! Keeps the process from holding on to memory that it has finished with.
#![allow(unsafe_code)]

use std::ops::Range;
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

/// Gives back free heap and unused code each time that the host comes to rest.
pub async fn give_back_at_rest(engine: &Engine) -> ! {
    let (mut before, mut given) = (None, None);
    loop {
        tokio::time::sleep(REST).await;
        let now = engine.is_synced().then(|| engine.activity());
        let rests = now.is_some() && std::mem::replace(&mut before, now) == now;
        // A look for an absent kind ends no rest, but brings back much of the code.
        let state = Some((now, engine.looks()));
        if rests && std::mem::replace(&mut given, state) != state {
            #[cfg(all(target_os = "linux", target_env = "gnu"))]
            // SAFETY: it touches only what has been freed.
            unsafe {
                libc::malloc_trim(0)
            };
            let plugins = engine.plugins();
            unmap_code(plugins.iter().map(|plugin| plugin.component.addresses()).collect());
        }
    }
}

/// The kernel maps a file's pages in large runs, so one pass makes most of the host's and a
/// plugin's code resident, and a container's working set counts it. This marks those pages as the
/// first to reclaim, and unmaps them. Until they are reclaimed they come back from the page cache.
///
/// The components at `plugins` must outlive the call.
fn unmap_code(plugins: Vec<Range<usize>>) {
    let Ok(maps) = std::fs::read_to_string("/proc/self/smaps") else { return };
    let Ok(program) = std::fs::read_link("/proc/self/exe") else { return };
    for (range, file) in clean_mappings(&maps) {
        // Any other mapping could go meanwhile, and something else take its addresses.
        let lasts = program == *file || plugins.iter().any(|plugin| plugin.contains(&range.start));
        #[cfg(target_os = "linux")]
        for advice in [libc::MADV_COLD, libc::MADV_DONTNEED].into_iter().filter(|_| lasts) {
            // SAFETY: the pages are read-only and equal to their file's, so they read the same after.
            unsafe { libc::madvise(range.start as *mut _, range.len(), advice) };
        }
    }
}

/// The mappings of files that cannot be written and never were, as relocations would have.
fn clean_mappings(smaps: &str) -> Vec<(Range<usize>, &str)> {
    fn header(line: &str) -> Option<(Range<usize>, bool, &str)> {
        let (range, rest) = line.split_once(' ')?;
        let (start, end) = range.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        Some((range, rest.starts_with("r-"), rest.find('/').map_or("", |at| &rest[at..])))
    }

    let mut mappings = Vec::new();
    for line in smaps.lines() {
        let mut words = line.split_whitespace();
        if let Some(mapping) = header(line) {
            mappings.push(mapping);
        } else if let (Some("Anonymous:" | "Swap:"), Some((_, clean, _))) =
            (words.next(), mappings.last_mut())
        {
            *clean &= words.next() == Some("0");
        }
    }
    let clean = mappings.into_iter().filter(|(_, clean, file)| *clean && !file.is_empty());
    clean.map(|(range, _, file)| (range, file)).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_pages_that_equal_their_file_count_as_clean() {
        let smaps = "\
1000-2000 r-xp 00000000 fe:00 7   /a b/code\nAnonymous:  0 kB\nSwap:  0 kB
2000-3000 r--p 00001000 fe:00 7   /relocated\nAnonymous:  4 kB\nSwap:  0 kB
3000-4000 r--p 00002000 fe:00 7   /swapped\nAnonymous:  0 kB\nSwap:  4 kB
4000-5000 rw-p 00003000 fe:00 7   /writable\nAnonymous:  0 kB\nSwap:  0 kB
5000-6000 r-xp 00000000 00:00 0\nAnonymous:  0 kB\nSwap:  0 kB";
        assert_eq!(super::clean_mappings(smaps), [(0x1000..0x2000, "/a b/code")]);
    }
}
