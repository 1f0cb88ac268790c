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

use super::connection::Session;
use super::process::Pipes;
use super::settings::Settings;
use super::start::Started;
use super::stderr::{Closed, LOGGED_IN};
use crate::{Access, LinkError, Route};

/// Leaves room for the logins of others.
const AT_ONCE_PER_PROXY: usize = 8;
const MOST_RETRIES: u32 = 10;
/// Where the close may have been a refused login, which must not be repeated until the account or the address is banned.
const MOST_DOUBTFUL_RETRIES: u32 = 2;

/// Logs in, and starts a back end.
pub async fn log_in(
    route: &Route,
    access: &Access,
    heartbeat: Duration,
) -> Result<(Session, Pipes, Started), LinkError> {
    let settings = match route {
        Route::Local => Settings::default(),
        Route::Ssh(route) => Settings::of(route, access).await?,
    };
    let (mut retries, mut doubtful_retries) = (0, 0);
    loop {
        let permit = match settings.proxy() {
            Some(proxy) => permit_for(proxy).await,
            None => None,
        };
        let (session, mut pipes) = Session::open(route, access, &settings, heartbeat)?;
        // A host that does not answer must not keep the others waiting: its proxy is long done with the login.
        let release_permit = async {
            let _ = timeout(heartbeat, session.stderr.last_after(LOGGED_IN)).await;
            drop(permit);
            std::future::pending().await
        };
        let outcome = tokio::select! {
            outcome = session.start(&mut pipes, access.back_end) => outcome,
            never = release_permit => never,
        };
        let error = match outcome {
            Ok(started) => return Ok((session, pipes, started)),
            Err(error) => error,
        };
        match session.stderr.closed() {
            Some(Closed::BeforeBanner) if retries < MOST_RETRIES => retries += 1,
            Some(Closed::BeforeBanner) => {
                let advice =
                    "sshd does that when it has more logins under way than `MaxStartups` allows";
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
        let pause = pause(retries + doubtful_retries, heartbeat);
        tracing::info!(?pause, "the server closed the connection; trying again");
        sleep(pause).await;
    }
}

async fn permit_for(proxy: &str) -> Option<OwnedSemaphorePermit> {
    static PERMITS: Mutex<BTreeMap<String, Arc<Semaphore>>> = Mutex::new(BTreeMap::new());
    let new = || Arc::new(Semaphore::new(AT_ONCE_PER_PROXY));
    let permits = locked(&PERMITS)
        .entry(proxy.to_owned())
        .or_insert_with(new)
        .clone();
    permits.acquire_owned().await.ok()
}

/// It doubles up to a third of a heartbeat, and varies by half, so that those who failed together return apart.
fn pause(retry: u32, heartbeat: Duration) -> Duration {
    let mean = (heartbeat / 100 * (1 << retry)).min(heartbeat / 3);
    mean * (50 + (RandomState::new().hash_one(()) % 100) as u32) / 100
}
