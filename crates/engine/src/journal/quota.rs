//! How much of what a run replaces the journal has room for.

use std::collections::HashSet;

use kst_core::AbsPath;

const LARGEST_FILE: u64 = 256 << 20;
const MOST_BYTES: u64 = 512 << 20;

#[derive(Clone, Copy, Default)]
pub(super) struct Quota {
    taken: u64,
}

impl Quota {
    /// Takes the room for a copy of this size, if there is enough.
    pub fn take(&mut self, size: u64) -> bool {
        let fits = size <= LARGEST_FILE.min(MOST_BYTES - self.taken);
        self.taken += if fits { size } else { 0 };
        fits
    }
}

/// Tells ahead of a change which copies the journal will lack. It does not know that two files have the same content,
/// so it can warn of too much, but not of too little.
#[derive(Default)]
pub struct QuotaForecast {
    quota: Quota,
    seen: HashSet<AbsPath>,
}

impl QuotaForecast {
    /// The warning for a change that replaces or removes files of these sizes, if it needs one.
    pub fn warning<'a>(
        &mut self,
        files: impl Iterator<Item = (&'a AbsPath, u64)>,
    ) -> Option<String> {
        let mut lost = files
            .filter(|(path, size)| self.seen.insert((*path).clone()) && !self.quota.take(*size));
        let (first, _) = lost.next()?;
        let more = match lost.count() {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        Some(format!(
            "this cannot be undone: the journal has no room for the old content of {first}{more}; it keeps files of up \
             to {} MiB, and {} MiB for one run",
            LARGEST_FILE >> 20,
            MOST_BYTES >> 20
        ))
    }
}
