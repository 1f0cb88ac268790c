//! How much an archive may write, which stops a decompression bomb.

use super::error::ArchiveError;

pub const MOST_ENTRIES: usize = 500_000;
/// An archive may unpack to this many times its size, and any archive to [`ALWAYS_ALLOWED`].
const LARGEST_RATIO: u64 = 200;
const ALWAYS_ALLOWED: u64 = 256 << 20;
/// The unit in which the usual file systems hand out space.
const DISK_BLOCK: u64 = 4096;

/// The bytes for one disk: the controller's cache, or the host's directory.
pub struct SizeBudget {
    limit: u64,
    spent: u64,
}

impl SizeBudget {
    pub fn new(archive_size: u64) -> Self {
        Self {
            limit: ALWAYS_ALLOWED.max(archive_size.saturating_mul(LARGEST_RATIO)),
            spent: 0,
        }
    }

    pub fn spend(&mut self, bytes: u64) -> Result<(), ArchiveError> {
        self.spent = self.spent.saturating_add(bytes);
        if self.spent > self.limit {
            Err(ArchiveError::TooLarge(self.limit))
        } else {
            Ok(())
        }
    }

    /// Pays for the whole blocks that a file of this size takes.
    pub fn spend_blocks(&mut self, size: u64) -> Result<(), ArchiveError> {
        self.spend(size.div_ceil(DISK_BLOCK).saturating_mul(DISK_BLOCK))
    }
}
