//! The ACME client's requests, over kst's own HTTP client.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderMap, StatusCode};
use http_body_util::{BodyExt, Full};
use instant_acme::{BodyWrapper, BytesResponse, Error, HttpClient};
use kst_core::locked;

use crate::http::{Client, Request};

const LARGEST_ANSWER: usize = 1 << 20;
/// A longer wait is taken for a mistake of the server's.
const LONGEST_WAIT: Duration = Duration::from_secs(31 * 86_400);

#[derive(Clone)]
pub struct Transport {
    client: Arc<Client>,
    /// The library shows `Retry-After` only to its own polling.
    retry_at: Arc<Mutex<Option<SystemTime>>>,
}

impl Transport {
    pub fn new(client: Client) -> Self {
        Self {
            client: Arc::new(client),
            retry_at: Arc::default(),
        }
    }

    /// Set if the server has turned a request away until then.
    pub fn take_retry_time(&self) -> Option<SystemTime> {
        locked(&self.retry_at).take()
    }

    async fn exchange(
        self,
        request: http::Request<BodyWrapper<Bytes>>,
    ) -> Result<BytesResponse, Box<dyn std::error::Error + Send + Sync>> {
        let (head, body) = request.into_parts();
        let mut request = Request::new(head.method, head.uri.to_string().parse()?);
        if let Some(content_type) = head.headers.get(CONTENT_TYPE) {
            request = request.body(content_type.to_str()?, body.collect().await?.to_bytes());
        }
        let answer = self
            .client
            .send(&request, LARGEST_ANSWER)
            .await
            .map_err(|error| error.to_string())?;
        if matches!(
            answer.status,
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE
        ) {
            *locked(&self.retry_at) = retry_time(&answer.headers);
        }
        let mut response = http::Response::new(Full::new(Bytes::from(answer.body)));
        (*response.status_mut(), *response.headers_mut()) = (answer.status, answer.headers);
        // The library adds the number to the clock unchecked.
        if let Some(time) = retry_time(response.headers()) {
            let seconds = time
                .duration_since(SystemTime::now())
                .unwrap_or_default()
                .as_secs_f64()
                .ceil();
            response
                .headers_mut()
                .insert(RETRY_AFTER, (seconds as u64).into());
        }
        Ok(response.into())
    }
}

fn retry_time(headers: &HeaderMap) -> Option<SystemTime> {
    let (text, now) = (
        headers.get(RETRY_AFTER)?.to_str().ok()?.trim(),
        SystemTime::now(),
    );
    let wait = match text.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => httpdate::parse_http_date(text)
            .ok()?
            .duration_since(now)
            .unwrap_or_default(),
    };
    Some(now + wait.min(LONGEST_WAIT))
}

impl HttpClient for Transport {
    fn request(
        &self,
        request: http::Request<BodyWrapper<Bytes>>,
    ) -> BoxFuture<'static, Result<BytesResponse, Error>> {
        let transport = self.clone();
        Box::pin(async { transport.exchange(request).await.map_err(Error::Other) })
    }
}
