//! Reaching a port.

use std::sync::Arc;

use kst_host::{ErrorKind, Host, Stream};
use tokio::net::TcpStream;

use super::error::HttpError;
use super::origin::Origin;

/// Whose network a connection starts in.
#[derive(Clone)]
pub enum Route {
    Host(Arc<dyn Host>),
    Controller,
}

impl Route {
    pub(super) async fn connect(&self, origin: &Origin) -> Result<Box<dyn Stream>, HttpError> {
        match self {
            Self::Host(host) => host
                .connect(&origin.name(), origin.port)
                .await?
                .map_err(|error| match error.kind {
                    ErrorKind::Unsupported => HttpError::Invalid(error.message),
                    _ => HttpError::Unreachable(error.message),
                }),
            Self::Controller => {
                let unreachable =
                    |error| HttpError::Unreachable(format!("cannot connect to {origin}: {error}"));
                let stream = TcpStream::connect((origin.name(), origin.port))
                    .await
                    .map_err(unreachable)?;
                stream.set_nodelay(true).map_err(unreachable)?;
                Ok(Box::new(stream))
            }
        }
    }
}
