//! The few things that kst can ask of a host, and the back ends that do them. Knows nothing of resources.

mod back_end;
mod capture;
mod client;
mod content;
mod custody;
#[cfg(target_os = "linux")]
mod in_process;
mod logging;
mod open;
mod reboot;
mod route;
mod session;
mod shell;
mod transport;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
pub use custody::Custody;
use futures_util::stream::BoxStream;
pub use kst_agent::convention::MOST_LINKS;
pub use kst_agent::primitive::*;
pub use kst_agent::{MOUNT_TABLE, Mount, Mounts, facts, unescape, wire};
use kst_core::{AbsPath, Facts};
pub use kst_keys::{Algorithm, Handle, Scheme};
pub use open::connect;
pub use route::{Access, BackEnd, LoginSecrets, Password, Route, SshRoute, Sudo};
pub use session::{AgentDirectory, answer_ssh};
use tokio::io::{AsyncRead, AsyncWrite};

/// The connection is gone. The text is one line for the user, with ssh's own reason where there is one.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct LinkError(pub String);

impl LinkError {
    fn closed() -> Self {
        Self("the connection was closed".into())
    }

    fn protocol() -> Self {
        Self("the host sent something that is not kst's protocol".into())
    }

    fn silent(heartbeat: Duration) -> Self {
        Self(format!(
            "the connection hangs: no answer for {:?}",
            heartbeat.saturating_mul(wire::MISSED_HEARTBEATS)
        ))
    }
}

/// What a host's answer is wrapped in: the outer error is the link's, the inner one the request's.
pub type Reply<T> = Result<Result<T, HostError>, LinkError>;

/// One answer for each request, in order.
pub type Replies<T> = Result<Vec<Result<T, HostError>>, LinkError>;

/// Each item has the places, in the list that is watched, of what may have changed. An error is the last item.
pub type Changes = BoxStream<'static, Reply<Vec<u32>>>;

/// Keeps something going on a host until it is dropped.
pub type Running = Box<dyn Send + Sync>;

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// Receives a command's output as it arrives.
pub type OutputSink<'a> = &'a (dyn Fn(Channel, &[u8]) + Send + Sync);

/// Calls made at the same time share their round trip, and a slow command holds up nothing else.
#[async_trait]
pub trait Host: Send + Sync {
    /// Known from the greeting, so it costs nothing.
    fn account(&self) -> &Account;

    /// How many jobs can each have a command running without making one another wait.
    fn most_jobs(&self) -> usize {
        usize::MAX
    }

    /// Why the shell back end is in use, if it was not asked for.
    fn fallback_reason(&self) -> Option<&str> {
        None
    }

    /// As they were when the connection was made, or later.
    async fn facts(&self) -> Reply<Facts>;

    /// Takes the lock of a state directory, creating that `0700`, until the connection ends.
    /// A refusal is [`ErrorKind::Busy`] and quotes the `holder` of the run that has it.
    /// Calls that are made while this one is under way begin on the host only after it has ended.
    async fn lock(&self, state_dir: &AbsPath, holder: &str) -> Reply<()>;

    /// Gives up all locks.
    async fn unlock(&self) -> Reply<()>;

    /// Whether it is an error for a private key to leave this host, even sealed.
    fn keeps_keys(&self) -> bool {
        false
    }

    /// The connection to the host that has this key.
    fn holder_of(&self, _key: &Handle) -> Option<Arc<dyn Host>> {
        None
    }

    /// A back end answers [`ErrorKind::Unsupported`] if the host cannot keep its keys to itself.
    async fn keys(&self, requests: Vec<KeyRequest>) -> Replies<Vec<u8>>;

    /// Answers HTTP requests for these paths with these texts. [`ErrorKind::Busy`] if the port is taken.
    async fn serve(&self, _port: u16, _pages: Vec<(String, String)>) -> Reply<Running> {
        Ok(Err(HostError::needs_agent("listen on a port")))
    }

    /// Whatever changes after this has returned is reported.
    async fn watch(&self, _watched: &[Watched]) -> Reply<Changes> {
        Ok(Err(HostError::needs_agent("watch files")))
    }

    /// One answer for each probe, in order.
    async fn probe(&self, probes: Vec<Probe>) -> Result<Vec<Result<Answer, HostError>>, LinkError>;

    /// Carries out operations in order, pipelined, and stops at the first that fails. What succeeded is on disk when
    /// this returns, and never reaches the disk ahead of an earlier [`Op::Barrier`].
    async fn apply(&self, ops: Vec<Op>) -> Result<Result<(), Stopped>, LinkError>;

    /// Dropping the future ends the command's whole process group.
    async fn run(&self, command: Command, live: Option<OutputSink<'_>>) -> Reply<Output>;

    /// A TCP stream from the host's own network. The host resolves the name.
    async fn connect(&self, name: &str, port: u16) -> Reply<Box<dyn Stream>>;

    /// Reboots the host, and waits until it has booted and is connected and locked again.
    async fn reboot(&self, _time_limit: Duration) -> Reply<()> {
        Ok(Err(HostError::cannot_reboot()))
    }

    /// Ends the connection and everything that it started.
    async fn close(&self);
}
