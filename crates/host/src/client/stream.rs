//! A call as a byte stream.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use kst_agent::wire::{CHUNK_BYTES, Request, Response};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream, ReadBuf};
use tokio::sync::oneshot;

use super::multiplexer::Call;
use crate::{LinkError, Stream};

/// Dropping it closes the connection on the host.
struct Relayed {
    pipe: DuplexStream,
    /// Tells a lost link from a peer that has finished.
    failure: oneshot::Receiver<LinkError>,
}

pub fn over(mut call: Call) -> Box<dyn Stream> {
    let (pipe, far) = tokio::io::duplex(CHUNK_BYTES);
    let (mut report, failure) = oneshot::channel();
    tokio::spawn(async move {
        let (mut from_user, mut to_user) = tokio::io::split(far);
        let sender = call.sender.clone();
        let outward = async {
            let mut chunk = Vec::with_capacity(CHUNK_BYTES);
            while let Ok(1..) = from_user.read_buf(&mut chunk).await {
                sender.send_data(&chunk).await?;
                chunk.clear();
            }
            sender.send(Request::End).await
        };
        let inward = async {
            loop {
                let _ = match call.receive().await {
                    Ok(Response::Data(bytes)) => to_user.write_all(&bytes).await,
                    Ok(Response::End) => to_user.shutdown().await,
                    Ok(_) => return call.protocol_error(),
                    Err(error) => return error,
                };
            }
        };
        let relay = async {
            tokio::pin!(inward);
            tokio::select! {
                error = &mut inward => error,
                _ = outward => inward.await,
            }
        };
        tokio::select! {
            biased;
            error = relay => drop(report.send(error)),
            () = report.closed() => {}
        }
    });
    Box::new(Relayed { pipe, failure })
}

impl AsyncRead for Relayed {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let room = buffer.remaining();
        std::task::ready!(Pin::new(&mut self.pipe).poll_read(context, buffer))?;
        let failure = (room > 0 && buffer.remaining() == room)
            .then(|| self.failure.try_recv().ok())
            .flatten();
        Poll::Ready(failure.map_or(Ok(()), |error| {
            Err(io::Error::new(io::ErrorKind::ConnectionAborted, error))
        }))
    }
}

impl AsyncWrite for Relayed {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.pipe).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.pipe).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.pipe).poll_shutdown(context)
    }
}
