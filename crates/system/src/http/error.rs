//! Why a request got no answer.

use std::error::Error;
use std::fmt::Display;
use std::time::Duration;

use http::StatusCode;
use kst_core::duration;
use kst_host::LinkError;
use kst_world::Failure;
use rustls::{AlertDescription, CertificateError};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum HttpError {
    /// The connection to the host itself is gone.
    #[error(transparent)]
    Link(#[from] LinkError),
    /// The URL, a header or the credentials cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// Nothing was sent.
    #[error("{0}")]
    Unreachable(String),
    #[error("TLS with {server} failed: {reason}")]
    Tls { server: String, reason: String },
    #[error("the connection to {server} broke: {reason}")]
    Broken { server: String, reason: String },
    #[error("{server} did not answer within {}", duration::format(*timeout))]
    TimedOut { server: String, timeout: Duration },
    #[error("{server} sent more than the limit of {limit} bytes")]
    TooLarge { server: String, limit: usize },
}

impl HttpError {
    /// Whether the same request may work in a moment, as when the server restarts.
    pub fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::Unreachable(_) | Self::Broken { .. } | Self::TimedOut { .. }
        )
    }

    /// Under TLS 1.3 a refused client certificate shows only at the first read, so any error may hide a TLS one.
    pub(super) fn interrupted(server: &dyn Display, error: &(dyn Error + 'static)) -> Self {
        let server = server.to_string();
        let mut cause = error;
        loop {
            if let Some(tls) = cause.downcast_ref::<rustls::Error>() {
                return Self::Tls {
                    server,
                    reason: explain(tls),
                };
            }
            // An `io::Error` skips what it wraps when asked for its source.
            let wrapped = cause
                .downcast_ref::<std::io::Error>()
                .and_then(|io| io.get_ref());
            match wrapped
                .map(|inner| inner as &(dyn Error + 'static))
                .or_else(|| cause.source())
            {
                Some(deeper) => cause = deeper,
                None => {
                    return Self::Broken {
                        server,
                        reason: cause.to_string(),
                    };
                }
            }
        }
    }
}

impl From<HttpError> for Failure {
    fn from(error: HttpError) -> Self {
        match error {
            HttpError::Link(link) => link.into(),
            _ if error.is_transient() => Self::transient(error.to_string()),
            _ => Self::new(error.to_string()),
        }
    }
}

/// Whether a server that answers so may do better in a moment.
pub fn is_transient(status: StatusCode) -> bool {
    status.is_server_error()
        || matches!(
            status,
            StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS
        )
}

pub async fn within<T>(
    timeout: Duration,
    server: &impl Display,
    work: impl Future<Output = T>,
) -> Result<T, HttpError> {
    let timed_out = |_| HttpError::TimedOut {
        server: server.to_string(),
        timeout,
    };
    tokio::time::timeout(timeout, work).await.map_err(timed_out)
}

fn explain(error: &rustls::Error) -> String {
    use AlertDescription::{
        BadCertificate, CertificateExpired, CertificateRequired, CertificateUnknown, UnknownCA,
    };
    match error {
        rustls::Error::InvalidCertificate(
            CertificateError::UnknownIssuer | CertificateError::BadSignature,
        ) => "its certificate is not signed by a trusted CA".to_owned(),
        rustls::Error::AlertReceived(CertificateRequired) => {
            "it requires a client certificate".to_owned()
        }
        rustls::Error::AlertReceived(CertificateExpired) => {
            "it says the client certificate has expired".to_owned()
        }
        rustls::Error::AlertReceived(BadCertificate | CertificateUnknown | UnknownCA) => {
            "it does not accept the client certificate".to_owned()
        }
        rustls::Error::InvalidMessage(_) => "it does not speak TLS".to_owned(),
        other => other.to_string(),
    }
}
