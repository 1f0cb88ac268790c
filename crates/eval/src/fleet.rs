//! What the states can see of the hosts.

use std::sync::Arc;

use indexmap::IndexMap;
use kst_core::value::Value;
use kst_core::{Diagnostic, HostName};

/// The inventory, with any targets that are not in it.
pub trait Fleet: Send + Sync {
    /// In inventory order.
    fn members(&self) -> &IndexMap<HostName, Member>;

    /// Each group with all its hosts, those of child groups included. There is always `all`.
    fn groups(&self) -> &IndexMap<Arc<str>, Vec<HostName>>;

    /// The name or address by which others reach it, without user or port. It comes from the host's data, so it can
    /// be wrong or secret.
    fn address(self: Arc<Self>, host: &HostName) -> Result<Value, Diagnostic>;

    /// A map: the host's layers of data, merged and resolved. A value that is wrong by itself is [`Value::Unusable`],
    /// and so is Jinja, which has not been evaluated.
    fn vars(&self, host: &HostName) -> Result<Value, Diagnostic>;

    /// A variable of Ansible's that describes the project, such as `playbook_dir`.
    fn setting(&self, _name: &str) -> Option<Value> {
        None
    }

    /// False saves searching the `vars` that have been asked for.
    fn may_hold_jinja(&self) -> bool {
        true
    }

    /// True until a login has failed.
    fn is_reachable(&self, _host: &HostName) -> bool {
        true
    }
}

#[derive(Debug, Clone)]
pub struct Member {
    pub groups: Vec<Arc<str>>,
}
