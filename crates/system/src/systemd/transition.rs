//! Changing a unit, and seeing that what was started stays up.

use std::time::Duration;

use async_trait::async_trait;
use kst_core::duration;
use kst_host::{Command, ErrorKind, OutputSink};
use kst_world::{Effects, Failure, FailureKind, HostConnection, Subject, Task};
use tokio::time::{Instant, sleep};

use super::{Activity, Manager, STARTED, STOPPED, TOPIC, UnitName, UnitState, sockets};
use crate::readiness::Await;

/// systemd calls most services started before their program has done anything, so they are watched for this long.
const PROBATION: Duration = Duration::from_secs(1);
const BETWEEN_LOOKS: Duration = Duration::from_millis(250);
/// A process that ends sooner than this has not come up at all.
const SHORT_LIFE: Duration = Duration::from_secs(5);
const USUAL_CRASH_TIMEOUT: Duration = Duration::from_secs(10);
const USUAL_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    /// Makes the manager read its units again. The steps that change files leave that to this one.
    Reread,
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
    /// Clears the failed state, which would keep a removed unit listed.
    Forget,
}

pub struct Transition {
    pub manager: Manager,
    pub unit: UnitName,
    pub steps: Vec<Step>,
    /// The units that start or stop along with this one.
    pub companions: Vec<UnitName>,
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

    fn commands<'a>(&'a self, unit: &'a str) -> Vec<Vec<&'a str>> {
        let edit = |verb| vec![verb, "--no-reload", "--", unit];
        let edit_runtime = |verb| vec![verb, "--no-reload", "--runtime", "--", unit];
        let job = |verb, unit| vec![verb, "--", unit];
        match self {
            Self::Reread => vec![vec!["daemon-reload"]],
            Self::Enable => vec![edit("enable")],
            Self::Reenable => vec![edit("reenable")],
            Self::Disable => vec![edit_runtime("disable"), edit("disable")],
            Self::Link(file) => vec![vec!["link", "--no-reload", "--", file]],
            Self::Mask => vec![edit("mask")],
            Self::Unmask => vec![edit("unmask"), edit_runtime("unmask")],
            Self::Start => vec![job("start", unit)],
            Self::Stop => vec![job("stop", unit)],
            Self::Restart => vec![job("restart", unit)],
            Self::RestartWith(service) => {
                vec![
                    job("stop", service.as_str()),
                    job("restart", unit),
                    job("start", service.as_str()),
                ]
            }
            Self::Reload => vec![job("reload-or-restart", unit)],
            Self::Forget => Vec::new(),
        }
    }
}

impl Transition {
    pub fn new(manager: Manager, unit: UnitName, steps: Vec<Step>) -> Self {
        let (companions, sockets, ready, crash_timeout, timeout) = Default::default();
        Self {
            manager,
            unit,
            steps,
            companions,
            sockets,
            ready,
            crash_timeout,
            timeout,
        }
    }

    fn revives(&self) -> bool {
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
        let restart = ["restart", "--"]
            .into_iter()
            .chain(outdated.iter().map(UnitName::as_str))
            .collect();
        self.run(
            connection,
            vec![vec!["stop", "--", self.unit.as_str()], restart],
        )
        .await?;
        Ok(true)
    }

    async fn take(&self, connection: &HostConnection, step: &Step) -> Result<(), Failure> {
        if step.launches() || *step == Step::Forget {
            // Earlier failures count against the unit's start limit. This fails, harmlessly, if it is not loaded.
            self.manager
                .ask(
                    connection,
                    self.manager
                        .systemctl(&["reset-failed", "--", self.unit.as_str()]),
                )
                .await?;
        }
        self.run(connection, step.commands(self.unit.as_str()))
            .await
    }

    async fn run(
        &self,
        connection: &HostConnection,
        commands: Vec<Vec<&str>>,
    ) -> Result<(), Failure> {
        let timeout = self.timeout.unwrap_or(USUAL_TIMEOUT);
        for words in commands {
            let shown: Vec<_> = words
                .iter()
                .copied()
                .filter(|word| !word.starts_with("--"))
                .collect();
            let shown = format!("`systemctl {}`", shown.join(" "));
            let command = Command {
                timeout: Some(timeout),
                ..self.manager.systemctl(&words)
            };
            match connection.host.run(command, None).await? {
                Ok(output) if output.code == 0 => {}
                Ok(output) => return Err(Failure::exited(&shown, &output)),
                Err(error) if error.kind == ErrorKind::TimedOut => {
                    let waited = duration::format(timeout);
                    return Err(Failure::new(format!(
                        "{shown} did not end within {waited}; `timeout` allows more"
                    )));
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    async fn state(&self, connection: &HostConnection) -> Result<UnitState, Failure> {
        UnitState::fetch(connection, &self.manager, &self.unit).await
    }

    fn death(&self, state: &UnitState) -> Failure {
        let unit = &self.unit;
        Failure::new(match state.result.as_str() {
            "success" if state.activity == Activity::Stopped && !state.conditions_met => {
                format!(
                    "{unit} is not running: it ended at once, or one of its conditions is not met"
                )
            }
            "success" | "" => format!("{unit} ended just after it started"),
            result => format!("{unit} failed just after it started ({result})"),
        })
    }

    /// Returns only when systemd has given the unit up, or when it has done nothing but end at once for too long.
    async fn given_up(&self, connection: &HostConnection) -> Failure {
        let allowed = self.crash_timeout.unwrap_or(USUAL_CRASH_TIMEOUT);
        let (mut up_since, mut crashing_since, mut restarts) = (Some(Instant::now()), None, None);
        loop {
            sleep(BETWEEN_LOOKS).await;
            let state = match self.state(connection).await {
                Ok(state) if state.activity == Activity::Stopped => return self.death(&state),
                Ok(state) => state,
                Err(failure) => return failure,
            };
            let was_restarted = restarts
                .replace(state.restarts)
                .is_some_and(|earlier| earlier != state.restarts);
            if state.activity != Activity::Looping && !was_restarted {
                if up_since.get_or_insert_with(Instant::now).elapsed() >= SHORT_LIFE {
                    crashing_since = None;
                }
                continue;
            }
            if let Some(start) = up_since.take().filter(|start| start.elapsed() < SHORT_LIFE) {
                crashing_since.get_or_insert(start);
            }
            if crashing_since.is_some_and(|since| since.elapsed() >= allowed) {
                let (unit, allowed) = (&self.unit, duration::format(allowed));
                return Failure::new(format!(
                    "{unit} has kept ending just after it starts for {allowed}; `crash_timeout` allows more"
                ));
            }
        }
    }

    async fn watch(
        &self,
        connection: &HostConnection,
        live: OutputSink<'_>,
    ) -> Result<(), Failure> {
        let started = Instant::now();
        // Until it is ready, a service may end and be restarted for a while: its peers may not be up yet.
        if let Some(ready) = &self.ready {
            let unready = |failure: Failure| Failure {
                message: format!("{} is not ready: {}", self.unit, failure.message),
                ..failure
            };
            tokio::select! {
                outcome = ready.perform(connection, live) => outcome.map_err(unready)?,
                failure = self.given_up(connection) => return Err(failure),
            }
        }
        if !self.revives() {
            return Ok(());
        }
        let mut state = self.state(connection).await?;
        let restarts = if self.ready.is_none() && self.steps.iter().any(Step::launches) {
            0
        } else {
            state.restarts
        };
        loop {
            // A oneshot that was rerun is meant to end.
            if state.is_oneshot && !state.remains_after_exit {
                return Ok(());
            }
            if state.activity != Activity::Running || state.restarts > restarts {
                return Err(self.death(&state));
            }
            if self.unit.suffix() != "service" || state.is_oneshot || started.elapsed() >= PROBATION
            {
                return Ok(());
            }
            sleep(BETWEEN_LOOKS).await;
            state = self.state(connection).await?;
        }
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
                Ok(()) if *step == Step::Reread => {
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
        let moves = self.revives() || self.steps.contains(&Step::Stop);
        if !moves {
            return;
        }
        // A daemon makes and removes files of its own, which a converge must see.
        effects.refresh(Subject::Everything);
        let topic = if self.revives() { STARTED } else { STOPPED };
        for unit in self.companions.iter().chain([&self.unit]) {
            effects.unsettle(Subject::Thing(topic, unit.to_string()));
        }
        if let Some(ready) = &self.ready {
            ready.effects(effects);
        }
    }
}
