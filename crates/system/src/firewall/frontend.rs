//! firewalld and ufw, behind one type.

use kst_host::Command;
use kst_world::{Fetched, HostConnection, Observation, Touched};
use serde::{Deserialize, Serialize};

use super::rules::{Edit, Rules, Store, TOPIC};
use super::{Opening, firewalld, ufw};
use crate::systemd::STARTED;

/// A program that owns the firewall and keeps its rules itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Frontend {
    Firewalld,
    Ufw,
}

impl Frontend {
    /// In order of preference, should both be active.
    pub const ALL: [Self; 2] = [Self::Firewalld, Self::Ufw];

    pub fn name(self) -> &'static str {
        match self {
            Self::Firewalld => "firewalld",
            Self::Ufw => "ufw",
        }
    }

    pub fn unit(self) -> String {
        format!("{}.service", self.name())
    }

    /// The command that adds a rule to a store, or removes it.
    pub fn command(self, edit: Edit, store: Store, opening: &Opening) -> Command {
        match self {
            Self::Firewalld => firewalld::command(edit, store, opening),
            Self::Ufw => ufw::command(edit, opening),
        }
    }
}

impl Observation for Frontend {
    type Output = Rules;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Rules> {
        let ask = async |frontend: &Self| match frontend {
            Self::Firewalld => firewalld::rules(connection).await,
            Self::Ufw => ufw::rules(connection).await,
        };
        Ok(futures_util::future::join_all(batch.iter().map(ask)).await)
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.topic(TOPIC) || touched.thing(STARTED, &self.unit())
    }
}
