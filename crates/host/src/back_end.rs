//! Chooses the back end.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kst_core::duration;
use tracing::info;

use super::client::{Client, CloseMode};
use super::session::{Started, log_in};
use super::shell::Shell;
use super::{Access, BackEnd, Host, LinkError, Route};

const HEARTBEAT: Duration = Duration::from_secs(5);

pub async fn start(route: &Route, access: &Access) -> Result<Arc<dyn Host>, LinkError> {
    #[cfg(target_os = "linux")]
    if *route == Route::Local
        && access.back_end != BackEnd::Shell
        && (access.sudo == super::Sudo::No
            || access.sudo_user.is_none() && rustix::process::geteuid().is_root())
    {
        info!("using the native back end, inside kst");
        return Ok(Arc::new(super::in_process::start().await?));
    }
    let (heartbeat, began) = (heartbeat()?, Instant::now());
    let (session, pipes, started) = log_in(route, access, heartbeat).await?;
    let (session, elapsed) = (Arc::new(session), began.elapsed());
    match started {
        Started::Agent => {
            info!(?elapsed, "connected; using the agent");
            let close_mode = if *route == Route::Local {
                CloseMode::Always
            } else {
                CloseMode::IfInterrupted
            };
            Ok(Arc::new(
                Client::start(
                    Box::new(pipes.output),
                    pipes.input,
                    Some(heartbeat),
                    session,
                    close_mode,
                )
                .await?,
            ))
        }
        Started::Shell { reason } if access.back_end == BackEnd::Agent => {
            Err(LinkError(format!("the agent cannot run there: {reason}")))
        }
        Started::Shell { reason } => {
            info!(
                ?elapsed,
                "connected; using the shell and not the agent: {reason}"
            );
            let reason = (access.back_end == BackEnd::Auto).then_some(reason);
            Ok(Arc::new(
                Shell::start(session, pipes, heartbeat, reason).await?,
            ))
        }
    }
}

fn heartbeat() -> Result<Duration, LinkError> {
    let Some(text) = std::env::var("KST_HEARTBEAT")
        .ok()
        .filter(|text| !text.is_empty())
    else {
        return Ok(HEARTBEAT);
    };
    let sensible = Duration::from_millis(10)..=Duration::from_secs(3600);
    (duration::parse(&text).filter(|interval| sensible.contains(interval))).ok_or_else(|| {
        LinkError(format!(
            "KST_HEARTBEAT is {text:?}, not a duration from 10ms to 1h"
        ))
    })
}
