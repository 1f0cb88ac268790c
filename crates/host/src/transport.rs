//! The two byte streams to a back end, and what carries them.

use async_trait::async_trait;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::LinkError;

pub type Reader = Box<dyn AsyncRead + Send + Unpin>;
pub type Writer = Box<dyn AsyncWrite + Send + Unpin>;

#[async_trait]
pub trait Transport: Send + Sync {
    /// Why the streams ended.
    async fn close_reason(&self) -> LinkError;

    async fn end(&self);
}
