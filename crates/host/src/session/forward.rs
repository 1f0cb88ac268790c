//! A TCP stream without the agent: ssh's own forwarding, or a plain socket on this machine.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use kst_agent::cleanup::Isolation;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::connection::Session;
use super::process::{Pipes, Process};
use super::stderr::EXIT_TIMEOUT;
use crate::transport::Writer;
use crate::{LinkError, Stream};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

/// All that `ssh -v -W` says when the host has made the connection.
const OPENED: &str = "master session id";
/// How the master words a failure, which it does not pass on.
const REFUSED: &str = "open failed: ";

/// The inner error says why there is no connection.
pub async fn forward(
    session: &Session,
    name: &str,
    port: u16,
) -> Result<Result<Box<dyn Stream>, String>, LinkError> {
    let opened = timeout(
        CONNECT_TIMEOUT,
        open_stream(session, name.trim_matches(['[', ']']), port),
    )
    .await;
    opened.unwrap_or_else(|_| Ok(Err("Connection timed out".into())))
}

async fn open_stream(
    session: &Session,
    name: &str,
    port: u16,
) -> Result<Result<Box<dyn Stream>, String>, LinkError> {
    let Some(master) = &session.master else {
        let stream = TcpStream::connect((name, port)).await;
        return Ok(stream
            .map(|stream| Box::new(stream) as _)
            .map_err(|error| error.to_string()));
    };
    let (process, pipes) = Process::spawn(
        master.forwarding(name, port),
        &session.cleanup,
        Isolation::Session,
    )?;
    if pipes.stderr.last_after(OPENED).await.is_some() {
        let Pipes { input, output, .. } = pipes.owning(process);
        return Ok(Ok(Box::new(Forwarded {
            input: Some(input),
            output,
        })));
    }
    let reason = timeout(EXIT_TIMEOUT, session.stderr.last_after(REFUSED))
        .await
        .ok()
        .flatten();
    Ok(Err(match reason {
        Some(reason) if reason.contains("prohibited") => {
            "sshd allows no forwarding, which the shell back end needs".into()
        }
        Some(reason) => reason.trim_start_matches("connect failed: ").to_owned(),
        None => "sshd could not open the connection".into(),
    }))
}

struct Forwarded<R> {
    /// A pipe has no way to end but to be closed.
    input: Option<Writer>,
    output: R,
}

impl<R: AsyncRead + Unpin> AsyncRead for Forwarded<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.output).poll_read(context, buffer)
    }
}

impl<R: Unpin> AsyncWrite for Forwarded<R> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let input = self.input.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        Pin::new(input).poll_write(context, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        self.input = None;
        Poll::Ready(Ok(()))
    }
}
