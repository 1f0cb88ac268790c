//! Slow work, such as waiting for the disk, on several threads.

use std::panic::resume_unwind;
use std::thread;

/// A file system joins syncs that overlap into one commit of its journal and one flush of the disk.
const MOST_THREADS: usize = 8;

/// The results are in the order of `items`.
pub fn map<T: Sync, R: Send>(items: &[T], work: fn(&T) -> R) -> Vec<R> {
    let map_share = move |share: &[T]| share.iter().map(work).collect::<Vec<_>>();
    let mut shares = items.chunks(items.len().div_ceil(MOST_THREADS).max(1));
    let own_share = shares.next().unwrap_or_default();
    thread::scope(|scope| {
        let start = |share| {
            (
                share,
                thread::Builder::new().spawn_scoped(scope, move || map_share(share)),
            )
        };
        let threads: Vec<_> = shares.map(start).collect();
        let mut results = map_share(own_share);
        for (share, thread) in threads {
            results.extend(match thread {
                Ok(thread) => thread.join().unwrap_or_else(|panic| resume_unwind(panic)),
                Err(_) => map_share(share),
            });
        }
        results
    })
}
