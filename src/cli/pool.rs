//! Connections that stay open from one run to the next.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use kst_core::{HostName, locked};
use kst_host::{Access, Host, LinkError, Route, Sudo};

/// What a connection was made with. If the inventory changes it, another is needed.
type Login = (Route, Sudo, Option<String>);

type Kept = (Login, Arc<dyn Host>);

#[derive(Default)]
pub struct Pool {
    /// Only these hosts' connections are kept.
    hosts: Mutex<HashMap<HostName, Option<Kept>>>,
}

impl Pool {
    pub fn admit(&self, names: &[HostName]) {
        let mut hosts = locked(&self.hosts);
        for name in names {
            hosts.entry(name.clone()).or_default();
        }
    }

    /// Closes the connections to all other hosts.
    pub async fn retain(&self, names: &[HostName]) {
        let names = HashSet::<_>::from_iter(names);
        let gone = Vec::from_iter(
            locked(&self.hosts)
                .extract_if(|name, _| !names.contains(name))
                .filter_map(|(_, kept)| kept),
        );
        join_all(gone.iter().map(|(_, host)| host.close())).await;
    }

    pub async fn connect(
        &self,
        name: &HostName,
        route: Route,
        access: &Access,
    ) -> Result<Arc<dyn Host>, LinkError> {
        let login = (route, access.sudo.clone(), access.sudo_user.clone());
        let fitting = |kept: &Option<Kept>| {
            kept.as_ref()
                .filter(|(used, _)| *used == login)
                .map(|(_, host)| host.clone())
        };
        if let Some(host) = locked(&self.hosts).get(name).and_then(fitting) {
            return Ok(host);
        }
        let new = kst_host::connect(&login.0, access).await?;
        let (host, spare) = match locked(&self.hosts).get_mut(name) {
            None => (new, None),
            // Another run may have connected meanwhile.
            Some(kept) => match fitting(kept) {
                Some(first) => (first, Some(new)),
                None => (
                    new.clone(),
                    kept.replace((login.clone(), new)).map(|(_, old)| old),
                ),
            },
        };
        if let Some(spare) = spare {
            spare.close().await;
        }
        Ok(host)
    }

    pub fn keeps(&self, name: &HostName, host: &Arc<dyn Host>) -> bool {
        matches!(locked(&self.hosts).get(name), Some(Some((_, kept))) if Arc::ptr_eq(kept, host))
    }

    /// For a connection that is lost. A run that still has it closes it.
    pub fn forget(&self, name: &HostName) {
        locked(&self.hosts).get_mut(name).map(Option::take);
    }
}
