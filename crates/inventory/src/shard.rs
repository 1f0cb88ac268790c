//! One of several parts of the inventory, for one of several controllers.

use std::num::NonZeroU64;
use std::str::FromStr;

use kst_core::HostName;
use sha2::{Digest, Sha256};

/// `K/N`, where K counts from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shard {
    number: NonZeroU64,
    count: NonZeroU64,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "a shard is K/N with K from 1 to N, such as 2/4; in an Indexed Job, K is JOB_COMPLETION_INDEX + 1"
)]
pub struct InvalidShard;

impl Shard {
    /// Depends on the name alone, so no other host can move this one. Controllers of different versions must agree.
    pub fn contains(&self, host: &HostName) -> bool {
        let hash = Sha256::digest(host.as_str())
            .iter()
            .take(8)
            .fold(0, |hash, byte| hash << 8 | u64::from(*byte));
        hash % self.count + 1 == self.number.get()
    }
}

impl FromStr for Shard {
    type Err = InvalidShard;

    fn from_str(text: &str) -> Result<Self, InvalidShard> {
        match text
            .split_once('/')
            .map(|(number, count)| (number.parse(), count.parse()))
        {
            Some((Ok(number), Ok(count))) if number <= count => Ok(Self { number, count }),
            _ => Err(InvalidShard),
        }
    }
}
