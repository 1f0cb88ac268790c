//! Frames off one byte stream, and onto the other, with a heartbeat.

use std::time::Duration;

use bytes::{Buf, BytesMut};
use kst_agent::wire::{self, Frame, Request, Response};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::LinkError;
use crate::transport::{Reader, Transport, Writer};

pub struct Frames {
    reader: Reader,
    pending: BytesMut,
    heartbeat: Option<Duration>,
}

impl Frames {
    pub fn new(reader: Reader, heartbeat: Option<Duration>) -> Self {
        Self {
            reader,
            pending: BytesMut::new(),
            heartbeat,
        }
    }

    /// The next frame that has been read whole, and its [`wire::cost`].
    pub fn take(&mut self) -> Result<Option<(Frame<Response>, u32)>, LinkError> {
        let Some((frame, length)) =
            wire::decode(&self.pending).map_err(|_| LinkError::protocol())?
        else {
            return Ok(None);
        };
        self.pending.advance(length);
        Ok(Some((frame, wire::cost(length))))
    }

    /// Waits for more bytes.
    pub async fn read(&mut self, transport: &dyn Transport) -> Result<(), LinkError> {
        self.pending.reserve(wire::CHUNK_BYTES / 2);
        let interval = self.heartbeat.unwrap_or(Duration::MAX);
        // Counted, not timed: a controller that was itself held up must not blame the host.
        for _ in 0..wire::MISSED_HEARTBEATS {
            match timeout(interval, self.reader.read_buf(&mut self.pending)).await {
                Ok(Ok(1..)) => return Ok(()),
                Ok(_) => return Err(transport.close_reason().await),
                Err(_) => {}
            }
        }
        Err(LinkError::silent(interval))
    }
}

/// Writes what is queued in as few writes as it can, and a heartbeat when nothing is.
pub async fn write_frames(
    mut writer: Writer,
    mut queue: mpsc::UnboundedReceiver<Vec<u8>>,
    heartbeat: Option<Duration>,
) {
    loop {
        let mut bytes = match timeout(heartbeat.unwrap_or(Duration::MAX), queue.recv()).await {
            Ok(Some(frame)) => frame,
            Ok(None) => break,
            Err(_) => wire::encode(&Frame::<Request>::Heartbeat).unwrap_or_default(),
        };
        while bytes.len() < wire::CHUNK_BYTES
            && let Ok(frame) = queue.try_recv()
        {
            bytes.extend(frame);
        }
        if writer.write_all(&bytes).await.is_err() {
            break;
        }
    }
    let _ = writer.shutdown().await;
}
