//! Ordering a certificate from an ACME server (RFC 8555). Requests start on the host.

mod account;
mod challenges;
mod order;
mod setback;
mod transport;

use kst_core::AbsPath;
use kst_host::Command;
use kst_world::Record;
use serde::{Deserialize, Serialize};

pub use order::Order;

/// Not `Debug`: it holds secrets.
#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    pub directory: String,
    pub email: Option<String>,
    /// The key's id, and the key.
    pub external_account: Option<(String, Vec<u8>)>,
    /// The CAs to trust for the server itself.
    pub ca_cert: Option<AbsPath>,
    pub port: Option<u16>,
    pub webroot: Option<AbsPath>,
    pub dns_command: Option<Command>,
}

/// What the host remembers of the last order for a certificate.
#[derive(Clone, Serialize, Deserialize)]
pub struct LastOrder {
    pub directory: String,
    /// The name in the certificate that this directory gave.
    pub issuer: Option<String>,
    /// In seconds since 1970: when the server will take another order.
    pub retry_at: Option<i64>,
}

impl LastOrder {
    pub fn record(state_dir: &AbsPath, cert: &AbsPath) -> Record<Self> {
        Record::new(state_dir, "acme-orders", cert.as_bytes())
    }
}
