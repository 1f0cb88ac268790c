//! What a host says about itself.

use serde::{Deserialize, Serialize};

/// The value of `facts`; also the JSON of `kst facts`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Facts {
    pub os: OsFacts,
    /// As `uname -m` prints it.
    pub arch: String,
    /// Up to the first dot.
    pub hostname: String,
    pub fqdn: String,
    /// Sorted, without loopback, link-local, container and temporary addresses.
    pub addresses: Vec<String>,
    /// The source address of the default route, else the first of `addresses`, else `127.0.0.1`.
    pub default_address: String,
    pub cpus: i64,
    /// In bytes.
    pub memory: i64,
    /// `systemd`, else the name of process 1.
    pub init: String,
    /// Those that the controller gathers on demand, each with its value as JSON.
    #[serde(skip)]
    pub details: Vec<(String, String)>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OsFacts {
    /// `debian`, `redhat`, `suse`, `alpine`, `arch` or `flatcar`; else the same as `id`.
    pub family: String,
    /// `ID` of os-release.
    pub id: String,
    /// `VERSION_ID` of os-release; empty on a rolling release.
    pub version: String,
    /// `VERSION_CODENAME` of os-release, or empty.
    #[serde(default)]
    pub codename: String,
}

impl OsFacts {
    /// 0 on a rolling release.
    pub fn major(&self) -> i64 {
        self.version
            .split('.')
            .next()
            .and_then(|first| first.parse().ok())
            .unwrap_or(0)
    }
}
