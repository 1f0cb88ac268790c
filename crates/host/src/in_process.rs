//! The native back end on threads of this process. It speaks the agent's protocol, so there is one client for both.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use async_trait::async_trait;
use kst_agent::native;

use super::LinkError;
use super::client::{Client, CloseMode};
use super::transport::Transport;

struct Threads;

#[async_trait]
impl Transport for Threads {
    async fn close_reason(&self) -> LinkError {
        LinkError("the local back end stopped".into())
    }

    /// They end with their stream.
    async fn end(&self) {}
}

pub async fn start() -> Result<Client, LinkError> {
    let stream =
        spawn().map_err(|error| LinkError(format!("cannot start the local back end: {error}")))?;
    let (reader, writer) = stream.into_split();
    Client::start(
        Box::new(reader),
        Box::new(writer),
        None,
        Arc::new(Threads),
        CloseMode::Always,
    )
    .await
}

fn spawn() -> io::Result<tokio::net::UnixStream> {
    let (near, far) = UnixStream::pair()?;
    let input = File::from(OwnedFd::from(far));
    let output = input.try_clone()?;
    std::thread::Builder::new()
        .name("local".into())
        .spawn(|| native::serve(input, output, None))?;
    near.set_nonblocking(true)?;
    tokio::net::UnixStream::from_std(near)
}
