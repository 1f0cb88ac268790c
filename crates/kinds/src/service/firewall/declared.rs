//! A firewall resource as it is declared.

use kst_core::catalog::Ensure;
use kst_system::firewall::{Frontend, Opening};

pub struct Firewall {
    pub name: String,
    pub ensure: Ensure,
    pub provider: Option<Provider>,
    pub openings: Vec<Opening>,
    /// What `action = "deny"` makes of them.
    pub denials: Vec<Opening>,
    pub may_lock_out: bool,
}

impl Firewall {
    pub fn is_restricted(&self) -> bool {
        self.openings.iter().any(|opening| opening.source.is_some())
    }
}

/// What `provider` names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Provider {
    Frontend(Frontend),
    OwnTable,
}

impl Provider {
    pub fn named(name: &str) -> Self {
        let frontend = Frontend::ALL
            .into_iter()
            .find(|frontend| frontend.name() == name);
        frontend.map_or(Self::OwnTable, Self::Frontend)
    }
}
