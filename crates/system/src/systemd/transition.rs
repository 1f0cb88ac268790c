//! Changing a unit, step by step.

use std::time::Duration;

use async_trait::async_trait;

use kst_host::{Command, OutputSink};
use kst_world::{Effects, Failure, FailureKind, HostConnection, Subject, Task};

use super::watch::Watch;
use super::{Manager, STARTED, STOPPED, TOPIC, UnitName, UnitState, shared, sockets};
use crate::readiness::Await;

const USUAL_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    /// Makes the manager read its units again. The steps that change files leave that to this one.
    DaemonReload,
    Enable,
    /// Drops the links of an older `[Install]` section, too.
    Reenable,
    Disable,
    /// Puts back the link to a unit file kept elsewhere, which disabling removes.
    Link(String),
    Mask,
    Unmask,
    Start,
    Stop,
    Restart,
    /// Restarts a socket, which systemd refuses while this service of it runs.
    RestartWith(UnitName),
    Reload,
    /// Forgets earlier starts, which count against the start limit, and a failure, which keeps a removed unit listed.
    ResetFailed,
}

pub struct Transition {
    pub manager: Manager,
    pub unit: UnitName,
    pub steps: Vec<Step>,
    /// The units that start or stop along with this one.
    pub affected_units: Vec<UnitName>,
    /// Those that activate it. Each restarts with it if it is to listen elsewhere.
    pub sockets: Vec<UnitName>,
    pub ready: Option<Await>,
    /// How long it may keep ending at once, before it is ready.
    pub crash_timeout: Option<Duration>,
    /// For each step.
    pub timeout: Option<Duration>,
}

impl Step {
    pub fn launches(&self) -> bool {
        matches!(self, Self::Start | Self::Restart | Self::RestartWith(_))
    }
}

impl Transition {
    pub fn new(manager: Manager, unit: UnitName, steps: Vec<Step>) -> Self {
        let (affected_units, sockets, ready, crash_timeout, timeout) = Default::default();
        Self {
            manager,
            unit,
            steps,
            affected_units,
            sockets,
            ready,
            crash_timeout,
            timeout,
        }
    }

    fn starts_or_reloads(&self) -> bool {
        self.steps
            .iter()
            .any(|step| step.launches() || *step == Step::Reload)
    }

    /// Returns whether that has stopped the service, without which systemd restarts no socket.
    async fn restart_outdated_sockets(
        &self,
        connection: &HostConnection,
        before: &[UnitState],
    ) -> Result<bool, Failure> {
        let outdated = sockets::outdated(connection, &self.manager, before).await?;
        if outdated.is_empty() {
            return Ok(false);
        }
        let sockets: Vec<_> = outdated.iter().map(UnitName::as_str).collect();
        self.take(connection, &Step::Stop).await?;
        self.systemctl(connection, &["restart"], &sockets).await?;
        Ok(true)
    }

    async fn systemctl(
        &self,
        connection: &HostConnection,
        verb: &[&str],
        names: &[&str],
    ) -> Result<(), Failure> {
        let words = [verb, &["--"], names].concat();
        self.manager
            .change(connection, &words, self.step_timeout())
            .await
    }

    fn step_timeout(&self) -> Duration {
        self.timeout.unwrap_or(USUAL_TIMEOUT)
    }

    async fn take(&self, connection: &HostConnection, step: &Step) -> Result<(), Failure> {
        let (manager, unit) = (&self.manager, [self.unit.as_str()]);
        let run = |verb: &'static [&'static str]| self.systemctl(connection, verb, &unit);
        match step {
            Step::DaemonReload => {
                shared::daemon_reload(connection, manager, self.step_timeout()).await
            }
            Step::Enable => {
                shared::enable(connection, manager, &self.unit, self.step_timeout()).await
            }
            Step::Reenable => run(&["reenable", "--no-reload"]).await,
            Step::Disable => {
                run(&["disable", "--no-reload", "--runtime"]).await?;
                run(&["disable", "--no-reload"]).await
            }
            Step::Link(file) => {
                self.systemctl(connection, &["link", "--no-reload"], &[file])
                    .await
            }
            Step::Mask => run(&["mask", "--no-reload"]).await,
            Step::Unmask => {
                run(&["unmask", "--no-reload"]).await?;
                run(&["unmask", "--no-reload", "--runtime"]).await
            }
            Step::Start => run(&["start"]).await,
            Step::Stop => run(&["stop"]).await,
            Step::Restart => run(&["restart"]).await,
            Step::RestartWith(service) => {
                self.systemctl(connection, &["stop"], &[service.as_str()])
                    .await?;
                run(&["restart"]).await?;
                self.systemctl(connection, &["start"], &[service.as_str()])
                    .await
            }
            Step::Reload => run(&["reload-or-restart"]).await,
            // This fails, harmlessly, if the unit is not loaded.
            Step::ResetFailed => {
                let command = manager.systemctl(&["reset-failed", "--"]).args(unit);
                manager.ask(connection, command).await.map(drop)
            }
        }
    }

    async fn watch(
        &self,
        connection: &HostConnection,
        live: OutputSink<'_>,
    ) -> Result<(), Failure> {
        let watch = Watch::start(connection, &self.manager, &self.unit);
        if let Some(ready) = &self.ready {
            watch.until_ready(ready, self.crash_timeout, live).await?;
        }
        if self.starts_or_reloads() {
            let is_fresh = self.ready.is_none() && self.steps.iter().any(Step::launches);
            watch.stays_up(is_fresh).await?;
        }
        Ok(())
    }

    /// Quotes the unit's last lines in place of systemctl's advice to go and read them.
    async fn with_journal(&self, connection: &HostConnection, failure: Failure) -> Failure {
        if failure.kind == FailureKind::LinkLost {
            return failure;
        }
        let journalctl = Command {
            timeout: Some(Duration::from_secs(10)),
            ..self.manager.command("journalctl")
        };
        let option = if self.manager == Manager::System {
            "--unit"
        } else {
            "--user-unit"
        };
        let last_lines = [
            "--quiet".into(),
            "--lines=15".into(),
            "--output=cat".into(),
            format!("{option}={}", self.unit),
        ];
        let _ = connection
            .run(journalctl.clone().args(["--sync"]), None)
            .await;
        let journal = connection
            .run(journalctl.args(last_lines), None)
            .await
            .map(|output| output.stdout)
            .unwrap_or_default();
        let said = failure
            .output
            .lines()
            .filter(|line| !line.starts_with("See \""));
        let quoted = said
            .chain(String::from_utf8_lossy(&journal).lines())
            .collect::<Vec<_>>()
            .join("\n");
        Failure {
            kind: FailureKind::Definite,
            ..failure
        }
        .quoting(&quoted)
    }
}

#[async_trait]
impl Task for Transition {
    async fn perform(
        &self,
        connection: &HostConnection,
        live: OutputSink<'_>,
    ) -> Result<(), Failure> {
        let (sockets, mut is_stopped) = (
            sockets::active(connection, &self.manager, &self.sockets).await?,
            false,
        );
        for step in &self.steps {
            let taken = match step {
                Step::Reload if is_stopped => self.take(connection, &Step::Start).await,
                step => self.take(connection, step).await,
            };
            match taken {
                Ok(()) if *step == Step::DaemonReload => {
                    is_stopped = self.restart_outdated_sockets(connection, &sockets).await?
                }
                Ok(()) => {}
                Err(failure) if step.launches() || matches!(step, Step::Reload | Step::Stop) => {
                    return Err(self.with_journal(connection, failure).await);
                }
                Err(failure) => return Err(failure),
            }
        }
        match self.watch(connection, live).await {
            Ok(()) => Ok(()),
            Err(failure) => Err(self.with_journal(connection, failure).await),
        }
    }

    fn effects(&self, effects: &mut Effects) {
        if !self.steps.is_empty() {
            effects.refresh(Subject::Topic(TOPIC));
            effects.refresh(Subject::Tree(self.manager.config_directory()));
        }
        let moves = self.starts_or_reloads() || self.steps.contains(&Step::Stop);
        if !moves {
            return;
        }
        // A daemon makes and removes files of its own, which a converge must see.
        effects.refresh(Subject::Everything);
        let topic = if self.starts_or_reloads() {
            STARTED
        } else {
            STOPPED
        };
        for unit in self.affected_units.iter().chain([&self.unit]) {
            effects.mark_uncertain(Subject::Thing(topic, unit.to_string()));
        }
        if let Some(ready) = &self.ready {
            ready.effects(effects);
        }
    }
}
