//! One context of a kubeconfig, with every file that it names already read.

use kst_core::AbsPath;
use kst_host::Command;
use url::Url;

use crate::http::Tls;

/// Not `Debug`: it holds keys and tokens.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Access {
    pub server: Url,
    pub proxy: Option<Url>,
    pub tls: Tls,
    pub credential: Credential,
    /// The headers that ask to act as someone else.
    pub impersonation: Vec<(&'static str, String)>,
    /// For objects that name none.
    pub namespace: String,
    pub context: String,
    /// The kubeconfigs that were merged.
    pub files: Vec<AbsPath>,
}

/// What identifies the user, besides a client certificate.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Credential {
    None,
    /// The value of the `Authorization` header.
    Header(String),
    /// A program of the host that prints an `ExecCredential`.
    Plugin(Command),
}
