//! Logging in to many hosts at once.
//!
//! With more than ten logins under way, sshd closes new connections at random before its banner (`MaxStartups`). A
//! jump host sees the logins of the whole fleet.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kst_core::locked;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{sleep, timeout};

use super::remarks::{Closed, LOGGED_IN};
use super::settings::Settings;
use super::{Pipes, Session, Started};
use crate::{Access, LinkError, Route};

/// Leaves room for the logins of others.
const AT_ONCE_PER_PROXY: usize = 8;
const MOST_RETRIES: u32 = 10;
/// Where the close may have been a refused login, which must not be repeated until the account or the address is banned.
const MOST_DOUBTFUL_RETRIES: u32 = 2;

impl Session {
    /// Logs in, and starts a back end.
    pub async fn log_in(
        route: &Route,
        access: &Access,
        heartbeat: Duration,
    ) -> Result<(Self, Pipes, Started), LinkError> {
        let settings = match route {
            Route::Local => Settings::default(),
            Route::Ssh(route) => Settings::of(route, access).await?,
        };
        let (mut retries, mut doubtful_retries) = (0, 0);
        loop {
            let turn = match settings.proxy() {
                Some(proxy) => turn_at(proxy).await,
                None => None,
            };
            let (session, mut pipes) = Self::open(route, access, &settings, heartbeat)?;
            let waiting = async {
                // A host that does not answer must not keep the others waiting: its proxy is long done with the login.
                let passing = async {
                    let _ = timeout(heartbeat, session.remarks.last_after(LOGGED_IN)).await;
                    drop(turn);
                };
                tokio::join!(passing, session.hasten_login()).1
            };
            let outcome = tokio::select! {
                outcome = session.start(&mut pipes, access.back_end) => outcome,
                never = waiting => match never {},
            };
            let error = match outcome {
                Ok(started) => return Ok((session, pipes, started)),
                Err(error) => error,
            };
            match session.remarks.closed() {
                Some(Closed::BeforeBanner) if retries < MOST_RETRIES => retries += 1,
                Some(Closed::BeforeBanner) => {
                    let advice = "sshd does that when it has more logins under way than `MaxStartups` allows";
                    return Err(LinkError(format!(
                        "{error} ({} tries; {advice})",
                        retries + doubtful_retries + 1
                    )));
                }
                Some(Closed::Unexplained) if doubtful_retries < MOST_DOUBTFUL_RETRIES => {
                    doubtful_retries += 1
                }
                Some(Closed::Unexplained) | None => return Err(error),
            }
            drop(session);
            sleep(pause(retries + doubtful_retries, heartbeat)).await;
        }
    }
}

async fn turn_at(proxy: &str) -> Option<OwnedSemaphorePermit> {
    static TURNS: Mutex<BTreeMap<String, Arc<Semaphore>>> = Mutex::new(BTreeMap::new());
    let new = || Arc::new(Semaphore::new(AT_ONCE_PER_PROXY));
    let turns = locked(&TURNS)
        .entry(proxy.to_owned())
        .or_insert_with(new)
        .clone();
    turns.acquire_owned().await.ok()
}

/// It doubles up to a third of a heartbeat, and varies by half, so that those who failed together return apart.
fn pause(retry: u32, heartbeat: Duration) -> Duration {
    let mean = (heartbeat / 100 * (1 << retry)).min(heartbeat / 3);
    mean * (50 + (RandomState::new().hash_one(()) % 100) as u32) / 100
}
