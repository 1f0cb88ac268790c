//! Reaching a server.

use std::fmt;

use bytes::Bytes;
use http::header::{HOST, PROXY_AUTHORIZATION};
use http_body_util::Full;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use kst_host::{ErrorKind, Stream};
use url::Url;

use super::message::basic_credentials;
use super::{HttpError, Route};

pub type Sender = http1::SendRequest<Full<Bytes>>;

/// The part of a URL that decides which connection serves it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Origin {
    scheme: Scheme,
    host: url::Host,
    port: u16,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Scheme {
    Http,
    Https,
}

impl Origin {
    pub fn of(url: &Url) -> Result<Self, HttpError> {
        let (scheme, usual_port) = match url.scheme() {
            "http" => (Scheme::Http, 80),
            "https" => (Scheme::Https, 443),
            other => {
                return Err(HttpError::Invalid(format!(
                    "a URL must be `http` or `https`, not `{other}`"
                )));
            }
        };
        let host = url
            .host()
            .ok_or_else(|| HttpError::Invalid("the URL names no server".to_owned()))?
            .to_owned();
        Ok(Self {
            scheme,
            host,
            port: url.port().unwrap_or(usual_port),
        })
    }

    pub fn is_secure(&self) -> bool {
        self.scheme == Scheme::Https
    }

    /// Without the brackets of an IPv6 address.
    pub fn name(&self) -> String {
        match &self.host {
            url::Host::Ipv6(address) => address.to_string(),
            other => other.to_string(),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

pub async fn dial(route: Route<'_>, origin: &Origin) -> Result<Box<dyn Stream>, HttpError> {
    match route {
        Route::Host(host) => host
            .connect(&origin.name(), origin.port)
            .await?
            .map_err(|error| match error.kind {
                ErrorKind::Unsupported => HttpError::Invalid(error.message),
                _ => HttpError::Unreachable(error.message),
            }),
        Route::Controller => {
            let unreachable =
                |error| HttpError::Unreachable(format!("cannot connect to {origin}: {error}"));
            let stream = tokio::net::TcpStream::connect((origin.name(), origin.port))
                .await
                .map_err(unreachable)?;
            stream.set_nodelay(true).map_err(unreachable)?;
            Ok(Box::new(stream))
        }
    }
}

/// A tunnel to a secure origin. For a plain one, the proxy itself, which takes whole URLs.
pub async fn through_proxy(
    route: Route<'_>,
    proxy: &Url,
    origin: &Origin,
) -> Result<Box<dyn Stream>, HttpError> {
    if proxy.scheme() != "http" {
        return Err(HttpError::Invalid(format!(
            "a proxy must be `http`, not `{}`",
            proxy.scheme()
        )));
    }
    let gateway = Origin::of(proxy)?;
    let stream = dial(route, &gateway).await?;
    if !origin.is_secure() {
        return Ok(stream);
    }
    let mut request = http::Request::connect(origin.to_string()).header(HOST, origin.to_string());
    if let Some(credentials) = basic_credentials(proxy) {
        request = request.header(PROXY_AUTHORIZATION, credentials);
    }
    let request = request
        .body(Full::default())
        .map_err(|error| HttpError::Invalid(error.to_string()))?;
    let broken = |error: hyper::Error| HttpError::interrupted(&gateway, &error);
    let answer = speak_http(stream, &gateway)
        .await?
        .send_request(request)
        .await
        .map_err(broken)?;
    if !answer.status().is_success() {
        let status = answer.status();
        return Err(HttpError::Unreachable(format!(
            "the proxy {gateway} answers {status} when asked for {origin}"
        )));
    }
    Ok(Box::new(TokioIo::new(
        hyper::upgrade::on(answer).await.map_err(broken)?,
    )))
}

/// The connection lives until its sender and the body being read are both dropped.
pub async fn speak_http(stream: Box<dyn Stream>, origin: &Origin) -> Result<Sender, HttpError> {
    let handshake = http1::handshake(TokioIo::new(stream)).await;
    let (sender, connection) = handshake.map_err(|error| HttpError::interrupted(origin, &error))?;
    tokio::spawn(connection.with_upgrades());
    Ok(sender)
}
