//! Leaving a resource alone for a while if something else keeps changing it.

use std::collections::HashMap;
use std::time::Duration;

use kst_core::ResourceId;
use tokio::time::Instant;

pub const MOST_REPAIRS: usize = 5;
const WINDOW: Duration = Duration::from_secs(60);
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

/// For one host.
#[derive(Default)]
pub struct Backoff {
    repairs: HashMap<ResourceId, Vec<Instant>>,
    waits: HashMap<ResourceId, Wait>,
}

struct Wait {
    length: Duration,
    end: Instant,
    is_over: bool,
}

impl Backoff {
    /// Gives how long the resource is left alone from now on, if it is.
    pub fn note_repair(&mut self, id: &ResourceId, now: Instant) -> Option<Duration> {
        let times = self.repairs.entry(id.clone()).or_default();
        times.retain(|time| now - *time < WINDOW);
        times.push(now);
        if times.len() < MOST_REPAIRS {
            return None;
        }
        self.repairs.remove(id);
        let length = self
            .waits
            .get(id)
            .map_or(WINDOW, |last| LONGEST_WAIT.min(last.length * 2));
        self.waits.insert(
            id.clone(),
            Wait {
                length,
                end: now + length,
                is_over: false,
            },
        );
        Some(length)
    }

    pub fn waiting(&self) -> impl Iterator<Item = &ResourceId> {
        self.waits
            .iter()
            .filter(|(_, wait)| !wait.is_over)
            .map(|(id, _)| id)
    }

    pub fn next_end(&self) -> Option<Instant> {
        self.waits
            .values()
            .filter(|wait| !wait.is_over)
            .map(|wait| wait.end)
            .min()
    }

    /// Forgets what has been quiet, and says whether a wait has just ended.
    pub fn advance(&mut self, now: Instant) -> bool {
        self.repairs
            .retain(|_, times| times.last().is_some_and(|last| now - *last < WINDOW));
        self.waits
            .retain(|_, wait| !wait.is_over || now < wait.end + wait.length);
        let ended = self
            .waits
            .values_mut()
            .filter(|wait| !wait.is_over && wait.end <= now);
        ended.map(|wait| wait.is_over = true).count() > 0
    }
}
