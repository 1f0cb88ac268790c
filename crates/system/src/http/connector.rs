//! New connections for the pool: along the route, through a proxy, and with TLS.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::Uri;
use http::header::{HOST, PROXY_AUTHORIZATION};
use http_body_util::Full;
use hyper::client::conn::http1;
use hyper_util::client::legacy::connect::{self, Connected};
use hyper_util::rt::TokioIo;
use kst_host::Stream;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::OnceCell;
use url::Url;

use super::error::{HttpError, within};
use super::message::basic_credentials;
use super::origin::Origin;
use super::route::Route;
use super::tls::Tls;

/// However slowly a server may answer, one that takes this long to connect is not there.
const LONGEST_CONNECT: Duration = Duration::from_secs(15);

/// Names the `http://` proxy for the scheme and host of a URL.
pub type ProxyChoice = dyn Fn(&Url) -> Result<Option<Url>, HttpError> + Send + Sync;

#[derive(Clone)]
pub struct Connector {
    pub route: Route,
    pub tls: Arc<Tls>,
    pub tls_config: Arc<OnceCell<Arc<rustls::ClientConfig>>>,
    pub proxy_for: Arc<ProxyChoice>,
}

impl tower_service::Service<Uri> for Connector {
    type Response = TokioIo<Connection>;
    type Error = HttpError;
    type Future = BoxFuture<'static, Result<Self::Response, HttpError>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), HttpError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, server: Uri) -> Self::Future {
        let connector = self.clone();
        Box::pin(async move {
            let url = Url::parse(&server.to_string())
                .map_err(|error| HttpError::Invalid(error.to_string()))?;
            let (origin, proxy) = (Origin::of(&url)?, (connector.proxy_for)(&url)?);
            let connection =
                within(LONGEST_CONNECT, &origin, connector.connect(&origin, proxy)).await??;
            Ok(TokioIo::new(connection))
        })
    }
}

impl Connector {
    async fn connect(&self, origin: &Origin, proxy: Option<Url>) -> Result<Connection, HttpError> {
        let mut stream = match &proxy {
            Some(proxy) => self.through_proxy(proxy, origin).await?,
            None => self.route.connect(origin).await?,
        };
        if origin.is_secure() {
            let config = self
                .tls_config
                .get_or_try_init(|| self.tls.config(&self.route))
                .await?;
            stream = self.tls.secure(config.clone(), stream, origin).await?;
        }
        Ok(Connection {
            stream,
            is_to_proxy: proxy.is_some() && !origin.is_secure(),
        })
    }

    /// A tunnel to a secure origin. For a plain one, the proxy itself. hyper-util's own tunnel would not tell what a
    /// proxy that refuses has answered.
    async fn through_proxy(
        &self,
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
        let stream = self.route.connect(&gateway).await?;
        if !origin.is_secure() {
            return Ok(stream);
        }
        let mut request =
            http::Request::connect(origin.to_string()).header(HOST, origin.to_string());
        if let Some(credentials) = basic_credentials(proxy) {
            request = request.header(PROXY_AUTHORIZATION, credentials);
        }
        let request = request
            .body(Full::<Bytes>::default())
            .map_err(|error| HttpError::Invalid(error.to_string()))?;
        let broken = |error: hyper::Error| HttpError::interrupted(&gateway, &error);
        let (mut sender, connection) = http1::handshake(TokioIo::new(stream))
            .await
            .map_err(broken)?;
        tokio::spawn(connection.with_upgrades());
        let answer = sender.send_request(request).await.map_err(broken)?;
        let status = answer.status();
        if !status.is_success() {
            return Err(HttpError::Unreachable(format!(
                "the proxy {gateway} answers {status} when asked for {origin}"
            )));
        }
        Ok(Box::new(TokioIo::new(
            hyper::upgrade::on(answer).await.map_err(broken)?,
        )))
    }
}

pub struct Connection {
    stream: Box<dyn Stream>,
    /// Such a connection takes whole URLs.
    is_to_proxy: bool,
}

impl connect::Connection for Connection {
    fn connected(&self) -> Connected {
        Connected::new().proxy(self.is_to_proxy)
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
