//! Requests to the API server, with paging and retries.

use std::io::Read;
use std::time::Duration;

use http::header::{ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, CONTENT_ENCODING, RETRY_AFTER};
use http::{HeaderName, Method, StatusCode};
use kst_core::limits;
use kst_world::{Failure, FailureKind, HostConnection};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::access::{Access, Credential};
use super::error::{ApiError, Quoting, Refusal};
use super::login::Login;
use crate::http::{Request, Response};
use crate::readiness::Deadline;

const PAGE_ITEMS: usize = 500;
const MOST_PAGES: usize = limits::RESOURCES / PAGE_ITEMS;
/// How long one request gives way to a server that asks it to slow down.
const LONGEST_THROTTLE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Call {
    action: String,
    method: Method,
    segments: Vec<String>,
    query: Vec<(&'static str, String)>,
    body: Option<(&'static str, String)>,
    quoting: Quoting,
}

impl Call {
    /// `action` completes "cannot …".
    pub fn new(
        action: impl Into<String>,
        method: Method,
        path: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let segments = path.into_iter().map(Into::into).collect();
        Self {
            action: action.into(),
            method,
            segments,
            query: Vec::new(),
            body: None,
            quoting: Quoting::Openly,
        }
    }

    pub fn query(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.query.push((name, value.into()));
        self
    }

    pub fn body(self, content_type: &'static str, body: &Json) -> Self {
        Self {
            body: Some((content_type, body.to_string())),
            ..self
        }
    }

    pub fn quoting(self, quoting: Quoting) -> Self {
        Self { quoting, ..self }
    }
}

#[derive(Clone, Copy)]
pub struct Api<'a> {
    connection: &'a HostConnection,
    access: &'a Access,
}

#[derive(Deserialize)]
struct Page<T> {
    #[serde(default)]
    metadata: PageMetadata,
    items: Option<Vec<T>>,
}

#[derive(Default, Deserialize)]
struct PageMetadata {
    #[serde(default, rename = "continue")]
    next: String,
}

impl<'a> Api<'a> {
    pub fn new(connection: &'a HostConnection, access: &'a Access) -> Self {
        Self { connection, access }
    }

    pub async fn call<T: DeserializeOwned>(self, call: &Call) -> Result<T, ApiError> {
        let response = self.exchange(call).await?;
        if response.status.is_success() {
            // The parser's own message could quote a Secret.
            let garbled = |_| {
                Failure::new(format!(
                    "cannot {}: the answer is not that of an API server",
                    call.action
                ))
            };
            return Ok(serde_json::from_slice(&response.body).map_err(garbled)?);
        }
        let status = serde_json::from_slice(&response.body).unwrap_or_default();
        let refusal = Refusal {
            action: call.action.clone(),
            code: response.status,
            status,
            quoting: call.quoting,
        };
        // A server that is starting knows neither its roles nor its custom kinds.
        let may_be_early = refusal.is_denial()
            || refusal.code == StatusCode::NOT_FOUND && refusal.status.details.kind.is_empty();
        if may_be_early && self.is_starting().await? {
            let message = format!("{}; it is not ready yet", Failure::from(refusal).message);
            return Err(Failure::transient(message).into());
        }
        Err(ApiError::Refused(Box::new(refusal)))
    }

    /// None if there is no such thing.
    pub async fn find<T: DeserializeOwned>(self, call: &Call) -> Result<Option<T>, ApiError> {
        match self.call(call).await {
            Err(error) if error.is(StatusCode::NOT_FOUND) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    /// Every page of a list.
    pub async fn list<T: DeserializeOwned>(self, call: Call) -> Result<Vec<T>, ApiError> {
        let call = call.query("limit", PAGE_ITEMS.to_string());
        let (mut items, mut request) = (Vec::new(), call.clone());
        for _ in 0..MOST_PAGES {
            request = match self.call::<Page<T>>(&request).await {
                Ok(page) => {
                    items.extend(page.items.unwrap_or_default());
                    if page.metadata.next.is_empty() {
                        return Ok(items);
                    }
                    call.clone().query("continue", page.metadata.next)
                }
                // etcd has dropped the snapshot that the earlier pages came from.
                Err(error) if error.is(StatusCode::GONE) && !items.is_empty() => {
                    items.clear();
                    call.clone()
                }
                Err(error) => return Err(error),
            };
        }
        Err(Failure::new(format!(
            "cannot {}: there are more than {MOST_PAGES} pages",
            call.action
        ))
        .into())
    }

    async fn is_starting(self) -> Result<bool, ApiError> {
        let status = self
            .exchange(&Call::new(
                "ask whether the API server is ready",
                Method::GET,
                ["readyz"],
            ))
            .await?
            .status;
        Ok(status.is_server_error()
            || status == StatusCode::FORBIDDEN && self.access.impersonation.is_empty())
    }

    async fn exchange(self, call: &Call) -> Result<Response, ApiError> {
        let mut login = Login::of(self.connection, self.access, None).await?;
        let mut renewable = matches!(self.access.credential, Credential::Plugin(_));
        let throttle = Deadline::after(LONGEST_THROTTLE);
        loop {
            let response = self.send(&login, call).await?;
            match response.status {
                StatusCode::UNAUTHORIZED if renewable => {
                    login = Login::of(self.connection, self.access, Some(&login)).await?;
                    renewable = false;
                }
                StatusCode::TOO_MANY_REQUESTS if retry_after(&response) < throttle.left() => {
                    tokio::time::sleep(retry_after(&response)).await;
                }
                _ => return Ok(response),
            }
        }
    }

    async fn send(self, login: &Login, call: &Call) -> Result<Response, Failure> {
        let mut url = self.access.server.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(&call.segments);
        }
        for (name, value) in &call.query {
            url.query_pairs_mut().append_pair(name, value);
        }
        let mut request = Request::new(call.method.clone(), url)
            .header(ACCEPT, "application/json")
            .header(ACCEPT_ENCODING, "gzip");
        if let Some(authorization) = &login.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        for (name, value) in &self.access.impersonation {
            request = request.header(HeaderName::from_static(name), value);
        }
        if let Some((content_type, body)) = &call.body {
            request = request.body(content_type, body.clone());
        }
        let _turn = login.turns.acquire().await;
        let sent = login.client.send(&request, limits::STRING_BYTES).await;
        sent.map_err(Failure::from)
            .and_then(inflate)
            .map_err(|failure| match failure.kind {
                FailureKind::LinkLost => failure,
                _ => Failure {
                    message: format!("cannot {}: {}", call.action, failure.message),
                    ..failure
                },
            })
    }
}

fn inflate(response: Response) -> Result<Response, Failure> {
    if response
        .headers
        .get(CONTENT_ENCODING)
        .is_none_or(|encoding| encoding != "gzip")
    {
        return Ok(response);
    }
    let mut body = Vec::new();
    let mut inflated = flate2::read::GzDecoder::new(response.body.as_slice())
        .take(limits::STRING_BYTES as u64 + 1);
    match inflated.read_to_end(&mut body) {
        Ok(size) if size <= limits::STRING_BYTES => Ok(Response { body, ..response }),
        _ => Err(Failure::new(
            "the answer is damaged, or larger than 256 MiB",
        )),
    }
}

fn retry_after(response: &Response) -> Duration {
    let seconds = response
        .headers
        .get(RETRY_AFTER)
        .and_then(|value| value.to_str().ok()?.parse().ok());
    Duration::from_secs(seconds.unwrap_or(1).max(1))
}
