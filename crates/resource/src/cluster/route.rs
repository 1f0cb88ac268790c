//! How a host reaches a cluster.

use std::sync::Arc;

use kst_core::AbsPath;
use kst_system::kubernetes::{Access, kubeconfig};
use kst_world::{Halt, View};
use serde::{Deserialize, Serialize};

/// The way from a host to a cluster. A stored format.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ClusterRoute {
    pub kubeconfig: Option<AbsPath>,
    pub context: Option<String>,
}

impl ClusterRoute {
    pub fn access(&self, view: &View) -> Result<Arc<Access>, Halt> {
        kubeconfig::resolve(view, self.kubeconfig.as_ref(), self.context.as_deref()).map(Arc::new)
    }
}
