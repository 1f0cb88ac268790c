//! Requests and answers. None is `Debug`: headers and bodies hold secrets.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE, HOST, PROXY_AUTHORIZATION, USER_AGENT};
use http::{HeaderMap, HeaderName, Method, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use super::error::{HttpError, within};
use super::origin::Origin;

#[derive(Clone)]
pub struct Request {
    pub(super) method: Method,
    pub(super) url: Url,
    pub(super) headers: Vec<(HeaderName, String)>,
    body: Bytes,
}

impl Request {
    /// A user and password in the URL are sent as basic authentication.
    pub fn new(method: Method, url: Url) -> Self {
        let headers = basic_credentials(&url)
            .map(|credentials| (AUTHORIZATION, credentials))
            .into_iter()
            .collect();
        Self {
            method,
            url,
            headers,
            body: Bytes::new(),
        }
    }

    pub fn get(url: Url) -> Self {
        Self::new(Method::GET, url)
    }

    pub fn header(mut self, name: HeaderName, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub fn body(self, content_type: &str, body: impl Into<Bytes>) -> Self {
        Self {
            body: body.into(),
            ..self
        }
        .header(CONTENT_TYPE, content_type)
    }

    pub(super) fn message(
        &self,
        origin: &Origin,
        proxy: Option<&Url>,
    ) -> Result<http::Request<Full<Bytes>>, HttpError> {
        let authority = &self.url[Position::BeforeHost..Position::AfterPort];
        let path = &self.url[Position::BeforePath..Position::AfterQuery];

        let mut message = http::Request::builder()
            .method(&self.method)
            .uri(format!("{}://{authority}{path}", self.url.scheme()))
            .header(HOST, authority)
            .header(USER_AGENT, concat!("kst/", env!("CARGO_PKG_VERSION")));
        // In a tunnel, the proxy's password would reach the server.
        if !origin.is_secure()
            && let Some(credentials) = proxy.and_then(basic_credentials)
        {
            message = message.header(PROXY_AUTHORIZATION, credentials);
        }
        for (name, value) in &self.headers {
            message = message.header(name, value);
        }
        message.body(Full::new(self.body.clone())).map_err(|error| {
            HttpError::Invalid(format!("cannot make a request to {origin}: {error}"))
        })
    }
}

pub fn basic_credentials(url: &Url) -> Option<String> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    Some(format!(
        "Basic {}",
        BASE64_STANDARD.encode(percent_decode_str(&pair).collect::<Vec<u8>>())
    ))
}

pub struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

/// An answer whose body is still arriving.
pub struct Streaming {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub(super) body: Incoming,
    pub(super) origin: Origin,
    pub(super) timeout: Duration,
}

impl Streaming {
    /// None at the end. A body that stalls, or stops short of its stated length, is an error.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, HttpError> {
        while let Some(frame) = within(self.timeout, &self.origin, self.body.frame()).await? {
            if let Ok(data) = frame
                .map_err(|error| HttpError::interrupted(&self.origin, &error))?
                .into_data()
            {
                return Ok(Some(data));
            }
        }
        Ok(None)
    }

    /// Reads to the end, refusing a body of more than `limit` bytes.
    pub async fn whole(mut self, limit: usize) -> Result<Response, HttpError> {
        let mut body = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            if chunk.len() > limit - body.len() {
                return Err(HttpError::TooLarge {
                    server: self.origin.to_string(),
                    limit,
                });
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Response {
            status: self.status,
            headers: self.headers,
            body,
        })
    }
}
