//! A kubeconfig as it is declared.

use kst_core::catalog::Ensure;
use kst_resource::managed_file::ManagedFile;

use super::pem::{Slot, Source, Style};

pub struct Kubeconfig {
    pub ensure: Ensure,
    pub file: ManagedFile,
    pub scope: Scope,
    pub describes_cluster: bool,
    pub server: Option<String>,
    pub tls_server_name: Option<String>,
    pub sources: Vec<(Slot, Source, Style)>,
    pub token: Option<String>,
    pub default_user: String,
    pub cluster: Option<String>,
    pub user: Option<String>,
    pub context: Option<String>,
    pub namespace: Option<String>,
    pub current: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    WholeFile,
    OwnEntries,
}
