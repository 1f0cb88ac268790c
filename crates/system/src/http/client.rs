//! Requests over hyper-util's pool of connections, with time limits and redirects.

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::header::{AUTHORIZATION, LOCATION};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_util::client::legacy;
use hyper_util::rt::TokioExecutor;

use super::connector::{Connector, ProxyChoice};
use super::error::{HttpError, within};
use super::message::{Request, Response, Streaming};
use super::origin::Origin;
use super::route::Route;
use super::tls::Tls;

const MOST_REDIRECTS: usize = 20;

pub struct Client {
    pool: legacy::Client<Connector, Full<Bytes>>,
    proxy_for: Arc<ProxyChoice>,
    timeout: Duration,
}

impl Client {
    /// `timeout` bounds each wait: for the head of an answer, and for each piece of its body.
    pub fn new(route: Route, tls: Tls, timeout: Duration) -> Self {
        Self::with_proxy(route, tls, timeout, Arc::new(|_| Ok(None)))
    }

    /// `proxy_for` is asked for each URL, including those that a redirect leads to.
    pub fn with_proxy(
        route: Route,
        tls: Tls,
        timeout: Duration,
        proxy_for: Arc<ProxyChoice>,
    ) -> Self {
        let connector = Connector {
            route,
            tls: Arc::new(tls),
            tls_config: Arc::default(),
            proxy_for: Arc::clone(&proxy_for),
        };
        Self {
            pool: legacy::Client::builder(TokioExecutor::new()).build(connector),
            proxy_for,
            timeout,
        }
    }

    /// Reads the whole answer, whatever its status, refusing a body of more than `limit` bytes.
    pub async fn send(&self, request: &Request, limit: usize) -> Result<Response, HttpError> {
        self.open(request).await?.whole(limit).await
    }

    /// Returns once the head of the answer is here, whatever its status. The body may have any size.
    pub async fn open(&self, request: &Request) -> Result<Streaming, HttpError> {
        let (origin, began) = (Origin::of(&request.url)?, Instant::now());
        let mut answer = self.exchange(request, &origin).await?;
        // The server may have closed an idle connection just as the request went out.
        let is_broken = |error: &legacy::Error| {
            !error.is_connect() && matches!(explain(error, &origin), HttpError::Broken { .. })
        };
        if request.method.is_idempotent() && answer.as_ref().is_err_and(is_broken) {
            answer = self.exchange(request, &origin).await?;
        }
        let status = answer.as_ref().ok().map(|answer| answer.status().as_u16());
        tracing::debug!(method = %request.method, %origin, status, elapsed = ?began.elapsed(), "HTTP request");
        let (head, body) = answer
            .map_err(|error| explain(&error, &origin))?
            .into_parts();
        Ok(Streaming {
            status: head.status,
            headers: head.headers,
            body,
            origin,
            timeout: self.timeout,
        })
    }

    /// Like [`Self::open`], following redirects. Credentials are not passed on to another server.
    pub async fn follow(&self, mut request: Request) -> Result<Streaming, HttpError> {
        let first = Origin::of(&request.url)?;
        for _ in 0..=MOST_REDIRECTS {
            let answer = self.open(&request).await?;
            let (301 | 302 | 303 | 307 | 308, Some(location)) =
                (answer.status.as_u16(), answer.headers.get(LOCATION))
            else {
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

    /// The inner error is the pool's.
    async fn exchange(
        &self,
        request: &Request,
        origin: &Origin,
    ) -> Result<Result<http::Response<Incoming>, legacy::Error>, HttpError> {
        let message = request.message(origin, (self.proxy_for)(&request.url)?.as_ref())?;
        within(self.timeout, origin, self.pool.request(message)).await
    }
}

/// The connector's own errors come back inside the pool's.
fn explain(error: &legacy::Error, origin: &Origin) -> HttpError {
    match error
        .source()
        .and_then(|cause| cause.downcast_ref::<HttpError>())
    {
        Some(own) => own.clone(),
        None => HttpError::interrupted(origin, error),
    }
}
