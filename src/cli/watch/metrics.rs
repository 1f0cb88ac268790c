//! The metrics of a watch, and the server that Prometheus asks. Their names are a promise to users.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hyper::Response;
use hyper::header::CONTENT_TYPE;
use hyper_util::rt::{TokioIo, TokioTimer};
use kst_core::HostName;
use kst_engine::graph::Node;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;

const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const STATES: [&str; 6] = [
    "converged",
    "drifted",
    "failed",
    "locked",
    "paused",
    "unreachable",
];

type Labels = Vec<(&'static str, String)>;

#[derive(Default)]
pub struct Metrics {
    pub is_served: bool,
    pub states_valid: Gauge,
    state: Family<Labels, Gauge>,
    last_success: Family<Labels, Gauge>,
    repairs: Family<Labels, Counter>,
    failures: Family<Labels, Counter>,
    backed_off: Family<Labels, Gauge>,
    expiry: Family<Labels, Gauge>,
}

impl Metrics {
    pub fn serve(listener: Option<std::net::TcpListener>) -> std::io::Result<Self> {
        let metrics = Self {
            is_served: listener.is_some(),
            ..Self::default()
        };
        metrics.states_valid.set(1);
        if let Some(listener) = listener {
            listener.set_nonblocking(true)?;
            tokio::spawn(answer(
                TcpListener::from_std(listener)?,
                Arc::new(metrics.registry()),
            ));
        }
        Ok(metrics)
    }

    fn registry(&self) -> Registry {
        let mut all = Registry::with_prefix("kst");
        all.register(
            "states_valid",
            "0 while the files have a mistake",
            self.states_valid.clone(),
        );
        all.register(
            "host_state",
            "1 for the state that the host is in",
            self.state.clone(),
        );
        all.register(
            "host_last_success_timestamp_seconds",
            "When all of it was last as declared",
            self.last_success.clone(),
        );
        all.register(
            "repairs",
            "Resources that were changed",
            self.repairs.clone(),
        );
        all.register(
            "failures",
            "Looks and repairs that failed",
            self.failures.clone(),
        );
        all.register(
            "resources_backed_off",
            "Resources that something else keeps changing",
            self.backed_off.clone(),
        );
        all.register(
            "certificate_expiry_timestamp_seconds",
            "When it ends",
            self.expiry.clone(),
        );
        all
    }

    pub fn set_state(&self, host: &HostName, state: &str) {
        for name in STATES {
            self.state
                .get_or_create(&with_state(host, name))
                .set((name == state).into());
        }
    }

    pub fn succeed(&self, host: &HostName) {
        self.last_success
            .get_or_create(&of(host))
            .set(time::OffsetDateTime::now_utc().unix_timestamp());
    }

    pub fn count(&self, host: &HostName, repairs: usize, has_failed: bool, backed_off: usize) {
        self.repairs.get_or_create(&of(host)).inc_by(repairs as u64);
        self.failures
            .get_or_create(&of(host))
            .inc_by(has_failed.into());
        self.backed_off
            .get_or_create(&of(host))
            .set(backed_off as i64);
    }

    pub fn set_expiry(&self, node: &Node, time: i64) {
        self.expiry
            .get_or_create(&[of(&node.host), vec![("id", node.id().to_string())]].concat())
            .set(time);
    }

    /// For new states, which may declare other certificates.
    pub fn forget_expiries(&self) {
        self.expiry.clear();
    }

    pub fn forget(&self, host: &HostName) {
        STATES
            .iter()
            .for_each(|name| _ = self.state.remove(&with_state(host, name)));
        _ = [&self.last_success, &self.backed_off].map(|family| family.remove(&of(host)));
        _ = [&self.repairs, &self.failures].map(|family| family.remove(&of(host)));
    }
}

fn of(host: &HostName) -> Labels {
    vec![("host", host.to_string())]
}

fn with_state(host: &HostName, state: &str) -> Labels {
    vec![("host", host.to_string()), ("state", state.into())]
}

async fn answer(listener: TcpListener, registry: Arc<Registry>) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of descriptors, most likely.
            tokio::time::sleep(Duration::from_secs(1)).await;
            continue;
        };
        let registry = registry.clone();
        let service = hyper::service::service_fn(move |_| {
            let mut text = String::new();
            _ = encode(&mut text, &registry);
            let mut response = Response::new(text);
            response.headers_mut().insert(
                CONTENT_TYPE,
                hyper::header::HeaderValue::from_static(MEDIA_TYPE),
            );
            std::future::ready(Ok::<_, Infallible>(response))
        });
        let mut server = hyper::server::conn::http1::Builder::new();
        tokio::spawn(
            server
                .timer(TokioTimer::new())
                .serve_connection(TokioIo::new(stream), service),
        );
    }
}
