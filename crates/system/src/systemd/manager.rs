//! The instance of systemd that a unit belongs to: where it finds files, and how to talk to it.

use std::time::Duration;

use kst_core::{AbsPath, duration};
use kst_host::{Command, ErrorKind, Output};
use kst_world::{Failure, HostConnection, Touched};

use super::UnitName;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Manager {
    System,
    /// That of the account which kst runs as.
    User {
        uid: u32,
        home: AbsPath,
    },
}

impl Manager {
    /// Where an administrator's units, drop-ins, masks and enabling links go.
    pub fn config_directory(&self) -> AbsPath {
        match self {
            Self::System => AbsPath::fixed("/etc/systemd/system"),
            Self::User { home, .. } => home.join(".config/systemd/user"),
        }
    }

    /// The directories that people and packages put units in, strongest first.
    fn directories(&self) -> Vec<AbsPath> {
        let (own, prefixes, leaf) = match self {
            Self::System => (
                None,
                ["/run", "/usr/local/lib", "/usr/lib", "/lib"],
                "systemd/system",
            ),
            Self::User { home, .. } => {
                let own = home.join(".local/share/systemd/user");
                (
                    Some(own),
                    ["/etc", "/usr/local/lib", "/usr/lib", "/lib"],
                    "systemd/user",
                )
            }
        };
        let shared = prefixes.map(|prefix| AbsPath::fixed(prefix).join(leaf));
        std::iter::once(self.config_directory())
            .chain(own)
            .chain(shared)
            .collect()
    }

    /// Where the file of a unit may be. The first that exists counts.
    pub fn unit_paths(&self, unit: &UnitName) -> Vec<AbsPath> {
        let directories = self.directories();
        let everywhere = |name: UnitName| {
            directories
                .iter()
                .map(move |directory| directory.join(name.as_str()))
        };
        unit.file_names().flat_map(everywhere).collect()
    }

    /// Whether these changes reach a unit's file or drop-ins.
    pub fn redefines(&self, unit: &UnitName, touched: &Touched) -> bool {
        let reached = |path: &AbsPath| {
            let drop_ins = AbsPath::new(format!("{path}.d"));
            touched.path(path) || drop_ins.is_ok_and(|drop_ins| touched.within(&drop_ins))
        };
        touched.anything() && self.unit_paths(unit).iter().any(reached)
    }

    pub(super) fn command(&self, program: &str) -> Command {
        let command = Command::tool([program, "--no-pager"]).env("SYSTEMD_COLORS", "0");
        match self {
            Self::System => command,
            // sudo and some logins leave it unset.
            Self::User { uid, .. } => command.env("XDG_RUNTIME_DIR", format!("/run/user/{uid}")),
        }
    }

    pub(super) fn systemctl(&self, words: &[&str]) -> Command {
        let scope = if *self == Self::System {
            "--system"
        } else {
            "--user"
        };
        self.command("systemctl")
            .args([scope, "--no-ask-password"])
            .args(words.iter().copied())
    }

    /// Has it read its units again.
    pub fn daemon_reload(&self) -> Command {
        self.systemctl(&["daemon-reload"])
    }

    /// Runs a query, whatever its exit code.
    pub(super) async fn ask(
        &self,
        connection: &HostConnection,
        query: Command,
    ) -> Result<Output, Failure> {
        connection
            .host
            .run(query, None)
            .await?
            .map_err(|error| match error.kind {
                ErrorKind::NotFound => {
                    Failure::new("this host has no `systemctl`, and services need systemd")
                }
                _ => error.into(),
            })
    }

    /// Runs a command of systemctl that must succeed.
    pub(super) async fn change(
        &self,
        connection: &HostConnection,
        words: &[&str],
        timeout: Duration,
    ) -> Result<(), Failure> {
        let shown: Vec<_> = words
            .iter()
            .copied()
            .filter(|word| !word.starts_with("--"))
            .collect();
        let shown = format!("`systemctl {}`", shown.join(" "));
        tracing::info!("running {shown}");
        let command = Command {
            timeout: Some(timeout),
            ..self.systemctl(words)
        };
        match connection.host.run(command, None).await? {
            Ok(output) if output.code == 0 => Ok(()),
            Ok(output) => Err(Failure::exited(&shown, &output)),
            Err(error) if error.kind == ErrorKind::TimedOut => {
                let waited = duration::format(timeout);
                Err(Failure::new(format!(
                    "{shown} did not end within {waited}; `timeout` allows more"
                )))
            }
            Err(error) => Err(error.into()),
        }
    }

    pub(super) fn unreachable(&self, output: &Output) -> Failure {
        let message = match self {
            Self::System => "cannot ask systemd about its units".to_owned(),
            Self::User { uid, .. } => {
                format!(
                    "cannot ask the user's systemd about its units; `loginctl enable-linger {uid}` keeps it running"
                )
            }
        };
        Failure::new(message).quoting(&String::from_utf8_lossy(&output.stderr))
    }
}
