//! An HTTP/1.1 client whose connections start on a host or on the controller. Knows no particular API.
//!
//! TLS always ends in the controller; a host only carries the bytes. Errors name a server by host and port alone,
//! since the rest of a URL may be a secret.

mod connection;
mod error;
mod message;
mod tls;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use ::http::StatusCode;
use ::http::header::{AUTHORIZATION, LOCATION};
use tokio::sync::OnceCell;
use url::Url;

pub use error::HttpError;
pub use message::{Request, Response, Streaming};
pub use tls::{ClientIdentity, Tls, Trust};

use connection::{Origin, Sender};
use kst_core::locked;
use kst_host::Host;

const MOST_REDIRECTS: usize = 20;
/// However slowly a server may answer, one that takes this long to connect is not there.
const LONGEST_CONNECT: Duration = Duration::from_secs(15);

/// Whose network a connection starts in.
#[derive(Clone, Copy)]
pub enum Route<'a> {
    Host(&'a dyn Host),
    Controller,
}

type ProxyChoice = dyn Fn(&Url) -> Result<Option<Url>, HttpError> + Send + Sync;

/// Keeps connections open between requests, so use each client with one [`Route`] only.
pub struct Client {
    tls: Tls,
    tls_config: OnceCell<Arc<rustls::ClientConfig>>,
    proxy_for: Box<ProxyChoice>,
    patience: Duration,
    idle: Mutex<HashMap<Origin, Vec<Sender>>>,
}

impl Client {
    /// `patience` bounds each wait: for a connection, for the head of an answer, and for each piece of its body.
    pub fn new(tls: Tls, patience: Duration) -> Self {
        Self {
            tls,
            tls_config: OnceCell::new(),
            proxy_for: Box::new(|_| Ok(None)),
            patience,
            idle: Mutex::default(),
        }
    }

    /// `proxy_for` names the `http://` proxy of each URL, including those that a redirect leads to.
    pub fn through(
        self,
        proxy_for: impl Fn(&Url) -> Result<Option<Url>, HttpError> + Send + Sync + 'static,
    ) -> Self {
        Self {
            proxy_for: Box::new(proxy_for),
            ..self
        }
    }

    /// Reads the whole answer, whatever its status, refusing a body of more than `limit` bytes.
    pub async fn send(
        &self,
        route: Route<'_>,
        request: &Request,
        limit: usize,
    ) -> Result<Response, HttpError> {
        let (answer, sender) = self.exchange(route, request).await?;
        let origin = answer.origin.clone();
        let response = answer.whole(limit).await?;
        self.idle().entry(origin).or_default().push(sender);
        Ok(response)
    }

    /// Returns once the head of the answer is here, whatever its status. The body may have any size.
    pub async fn open(&self, route: Route<'_>, request: &Request) -> Result<Streaming, HttpError> {
        Ok(self.exchange(route, request).await?.0)
    }

    /// Like [`Self::open`], following redirects. Credentials are not passed on to another server.
    pub async fn follow(
        &self,
        route: Route<'_>,
        mut request: Request,
    ) -> Result<Streaming, HttpError> {
        let first = Origin::of(&request.url)?;
        for _ in 0..=MOST_REDIRECTS {
            let answer = self.open(route, &request).await?;
            let redirects = matches!(answer.status.as_u16(), 301 | 302 | 303 | 307 | 308);
            let Some(location) = answer.headers.get(LOCATION).filter(|_| redirects) else {
                return Ok(answer);
            };
            request.url = request
                .url
                .join(&String::from_utf8_lossy(location.as_bytes()))
                .map_err(|error| {
                    HttpError::Invalid(format!("{} redirects to a bad URL: {error}", answer.origin))
                })?;
            if Origin::of(&request.url)? != first {
                request.headers.retain(|(name, _)| name != AUTHORIZATION);
            }
        }
        Err(HttpError::Invalid(format!(
            "{first} redirects more than {MOST_REDIRECTS} times"
        )))
    }

    async fn exchange(
        &self,
        route: Route<'_>,
        request: &Request,
    ) -> Result<(Streaming, Sender), HttpError> {
        let (origin, proxy) = (Origin::of(&request.url)?, (self.proxy_for)(&request.url)?);
        let proxy = proxy.as_ref();
        if let Some(sender) = self.reusable(&origin).await {
            match self.exchange_on(sender, &origin, proxy, request).await {
                // The server may have closed an idle connection just as it was taken.
                Err(HttpError::Broken { .. }) if request.method.is_idempotent() => {}
                outcome => return outcome,
            }
        }
        let sender = within(
            self.patience.min(LONGEST_CONNECT),
            &origin,
            self.connect(route, &origin, proxy),
        )
        .await??;
        self.exchange_on(sender, &origin, proxy, request).await
    }

    async fn exchange_on(
        &self,
        mut sender: Sender,
        origin: &Origin,
        proxy: Option<&Url>,
        request: &Request,
    ) -> Result<(Streaming, Sender), HttpError> {
        let message = request.message(origin, proxy.filter(|_| !origin.is_secure()))?;
        let answer = within(self.patience, origin, sender.send_request(message)).await?;
        let (head, body) = answer
            .map_err(|error| HttpError::interrupted(origin, &error))?
            .into_parts();
        let (origin, patience) = (origin.clone(), self.patience);
        Ok((
            Streaming {
                status: head.status,
                headers: head.headers,
                body,
                origin,
                patience,
            },
            sender,
        ))
    }

    async fn reusable(&self, origin: &Origin) -> Option<Sender> {
        loop {
            let mut sender = self.idle().get_mut(origin)?.pop()?;
            if let Ok(Ok(())) = within(self.patience, origin, sender.ready()).await {
                return Some(sender);
            }
        }
    }

    async fn connect(
        &self,
        route: Route<'_>,
        origin: &Origin,
        proxy: Option<&Url>,
    ) -> Result<Sender, HttpError> {
        let mut stream = match proxy {
            Some(proxy) => connection::through_proxy(route, proxy, origin).await?,
            None => connection::dial(route, origin).await?,
        };
        if origin.is_secure() {
            let config = self
                .tls_config
                .get_or_try_init(|| self.tls.config(route))
                .await?;
            stream = self.tls.secure(config.clone(), stream, origin).await?;
        }
        connection::speak_http(stream, origin).await
    }

    fn idle(&self) -> MutexGuard<'_, HashMap<Origin, Vec<Sender>>> {
        locked(&self.idle)
    }
}

/// Whether a server that answers so may do better in a moment.
pub fn is_passing(status: StatusCode) -> bool {
    status.is_server_error()
        || matches!(
            status,
            StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS
        )
}

async fn within<T>(
    patience: Duration,
    origin: &Origin,
    work: impl Future<Output = T>,
) -> Result<T, HttpError> {
    let timed_out = |_| HttpError::TimedOut {
        server: origin.to_string(),
        patience,
    };
    tokio::time::timeout(patience, work)
        .await
        .map_err(timed_out)
}
