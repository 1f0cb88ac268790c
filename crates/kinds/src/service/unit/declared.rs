//! A service as it is declared.

use std::time::Duration;

use kst_core::catalog::Ensure;
use kst_host::Command;
use kst_resource::readiness::Readiness;
use kst_resource::{Attributes, Invalid, Thing};
use kst_system::systemd::UnitName;

use super::definition::Definition;

pub const RESTART_ON: &str = "restart_on";
pub const RELOAD_ON: &str = "reload_on";

pub struct Service {
    /// As it was declared, which is how pending restarts know it.
    pub name: String,
    pub unit: UnitName,
    pub scope: Scope,
    pub ensure: Ensure,
    pub running: Option<bool>,
    pub enabled: Option<bool>,
    pub masked: Option<bool>,
    /// Those of `restart_on` and `reload_on` that are given.
    pub triggers: Vec<&'static str>,
    pub definition: Definition,
    pub validate: Option<Command>,
    pub ready: Option<Readiness>,
    pub crash_timeout: Option<Duration>,
    pub timeout: Option<Duration>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    System,
    User,
}

impl Scope {
    pub fn of(attributes: &Attributes) -> Result<Self, Invalid> {
        Ok(
            if attributes.get::<String>("scope")?.as_deref() == Some("user") {
                Self::User
            } else {
                Self::System
            },
        )
    }

    pub fn thing(self, unit: &UnitName) -> Option<Thing> {
        Some(Thing::Named(
            if self == Self::System {
                "unit"
            } else {
                "user unit"
            },
            unit.to_string(),
        ))
    }
}
