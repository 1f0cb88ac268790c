//! The versions that the repositories have now, and that of a package's file.
//!
//! Fresh lists go into a temporary directory, so that a plan leaves the host's own as they are.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::join_all;
use kst_core::AbsPath;
use kst_host::Command;
use kst_world::{Failure, Fetched, HostConnection, Observation, Touched};
use tokio::sync::Mutex;

use super::Manager;
use crate::tool::printed_by;

const SCRIPT: &str = include_str!("offers.sh");

#[derive(Debug, Default)]
pub struct Upgrades {
    pub packages: Vec<Offered>,
    /// Those that have a newer version, which a hold or a conflict keeps away.
    pub kept_back: Vec<String>,
}

#[derive(Debug)]
pub struct Offered {
    pub name: String,
    pub version: String,
    /// Whether it comes only because an upgrade needs it.
    pub is_new: bool,
}

/// It is asked once on a connection, so that what a run has shown is what it installs and verifies.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct UpgradesOf {
    pub manager: Manager,
    pub is_security: bool,
}

/// The version that the manager would install. None if it has no such package.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct LatestOf(pub Manager, pub String);

/// The name and the version in a `.deb` or an `.rpm`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PackageIn(pub AbsPath);

async fn ask(
    connection: &HostConnection,
    manager: &Manager,
    arguments: Vec<&str>,
) -> Result<String, Failure> {
    if !matches!(manager, Manager::Apt | Manager::Dnf) {
        let message = format!(
            "kst finds the newest versions only with apt and dnf, not with {}",
            manager.name()
        );
        return Err(Failure::new(message));
    }
    tracing::info!("asking the repositories for their versions");
    let command = Command::tool(["sh", "-ec", SCRIPT, "sh", manager.name()]).args(arguments);
    printed_by(
        "reading the repositories",
        &connection.host.run(command, None).await??,
    )
}

impl UpgradesOf {
    async fn read(&self, connection: &HostConnection) -> Result<Arc<Upgrades>, Failure> {
        let asked = connection
            .per_host
            .get::<Mutex<HashMap<Self, Arc<Upgrades>>>>();
        let mut asked = asked.lock().await;
        if let Some(upgrades) = asked.get(self) {
            return Ok(upgrades.clone());
        }
        let scope = if self.is_security { "security" } else { "all" };
        let mut upgrades = Upgrades::default();
        for line in ask(connection, &self.manager, vec![scope]).await?.lines() {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["kept", name] => upgrades.kept_back.push(name.into()),
                [sort @ ("new" | "upgrade"), name, version] => upgrades.packages.push(Offered {
                    name: name.into(),
                    version: version.into(),
                    is_new: sort == "new",
                }),
                _ => {}
            }
        }
        upgrades.packages.sort_by(|a, b| a.name.cmp(&b.name));
        upgrades.packages.dedup_by(|a, b| a.name == b.name);
        Ok(asked.entry(self.clone()).or_insert(upgrades.into()).clone())
    }
}

impl Observation for UpgradesOf {
    type Output = Arc<Upgrades>;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Arc<Upgrades>> {
        Ok(join_all(batch.iter().map(|question| question.read(connection))).await)
    }

    fn is_stale(&self, _: &Touched) -> bool {
        false
    }
}

impl Observation for LatestOf {
    type Output = Option<String>;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Option<String>> {
        let mut listings = HashMap::new();
        for Self(manager, _) in batch {
            if !listings.contains_key(manager) {
                let names = batch
                    .iter()
                    .filter(|it| it.0 == *manager)
                    .map(|it| it.1.as_str());
                let arguments = ["latest"].into_iter().chain(names).collect();
                listings.insert(manager, ask(connection, manager, arguments).await);
            }
        }
        let answer = |Self(manager, name): &Self| {
            let listing = listings[manager].as_ref().map_err(Clone::clone)?;
            let version = listing
                .lines()
                .find_map(|line| line.strip_prefix(name.as_str())?.strip_prefix(' '));
            Ok(version.map(String::from))
        };
        Ok(batch.iter().map(answer).collect())
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        ["/etc/apt", "/etc/yum.repos.d"]
            .into_iter()
            .any(|sources| touched.within(&AbsPath::fixed(sources)))
    }
}

impl Observation for PackageIn {
    type Output = (String, String);

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<(String, String)> {
        let read = async |Self(path): &Self| {
            let path = path.to_string();
            let command = if path.ends_with(".deb") {
                Command::tool(["dpkg-deb", "-W", "--showformat=${Package} ${Version}"])
            } else {
                Command::tool([
                    "rpm",
                    "-qp",
                    "--qf",
                    "%{NAME} %|EPOCH?{%{EPOCH}:}:{}|%{VERSION}-%{RELEASE}",
                ])
            };
            let output = connection.host.run(command.args([&path]), None).await??;
            let printed = printed_by(&format!("reading {path}"), &output)?;
            let (name, version) = printed.split_once(' ').unwrap_or_default();
            Ok((name.into(), version.into()))
        };
        Ok(join_all(batch.iter().map(read)).await)
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.within(&self.0)
    }
}
