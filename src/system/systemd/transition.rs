//! Changing a unit, and seeing that what was started stays up.

use std::time::Duration;

use async_trait::async_trait;
use tokio::time::{Instant, sleep};

use super::state::show;
use super::{Activity, Manager, STARTED, STOPPED, TOPIC, UnitName, UnitState};
use crate::base::duration;
use crate::host::{Command, ErrorKind, OutputSink};
use crate::system::readiness::Await;
use crate::world::{Effects, Failure, FailureKind, Site, Subject, Task};

/// systemd calls most services started before their program has done anything, so they are watched for this long.
const PROBATION: Duration = Duration::from_secs(1);
const BETWEEN_LOOKS: Duration = Duration::from_millis(250);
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
    pub ready: Option<Await>,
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
                vec![job("stop", service.as_str()), job("restart", unit), job("start", service.as_str())]
            }
            Self::Reload => vec![job("reload-or-restart", unit)],
            Self::Forget => Vec::new(),
        }
    }
}

impl Transition {
    pub fn new(manager: Manager, unit: UnitName, steps: Vec<Step>) -> Self {
        Self { manager, unit, steps, companions: Vec::new(), ready: None, timeout: None }
    }

    fn revives(&self) -> bool {
        self.steps.iter().any(|step| step.launches() || *step == Step::Reload)
    }

    async fn take(&self, site: &Site, step: &Step) -> Result<(), Failure> {
        if step.launches() || *step == Step::Forget {
            // Earlier failures count against the unit's start limit. This fails, harmlessly, if it is not loaded.
            self.manager.ask(site, self.manager.systemctl(&["reset-failed", "--", self.unit.as_str()])).await?;
        }
        let timeout = self.timeout.unwrap_or(USUAL_TIMEOUT);
        for words in step.commands(self.unit.as_str()) {
            let shown: Vec<_> = words.iter().copied().filter(|word| !word.starts_with("--")).collect();
            let shown = format!("`systemctl {}`", shown.join(" "));
            let command = Command { timeout: Some(timeout), ..self.manager.systemctl(&words) };
            match site.host.run(command, None).await? {
                Ok(output) if output.code == 0 => {}
                Ok(output) => return Err(Failure::exited(&shown, &output)),
                Err(error) if error.kind == ErrorKind::TimedOut => {
                    let waited = duration::format(timeout);
                    return Err(Failure::new(format!("{shown} did not end within {waited}; `timeout` allows more")));
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    async fn state(&self, site: &Site) -> Result<UnitState, Failure> {
        let state = show(site, &self.manager, &[&self.unit]).await?.pop();
        state.ok_or_else(|| Failure::new(format!("systemd said nothing about {}", self.unit)))
    }

    fn death(&self, state: &UnitState) -> Failure {
        let unit = &self.unit;
        Failure::new(match state.result.as_str() {
            "success" if state.activity == Activity::Stopped && !state.conditions_met => {
                format!("{unit} is not running: it ended at once, or one of its conditions is not met")
            }
            "success" | "" => format!("{unit} ended just after it started"),
            result => format!("{unit} failed just after it started ({result})"),
        })
    }

    /// Returns only when systemd has given the unit up.
    async fn given_up(&self, site: &Site) -> Failure {
        loop {
            sleep(BETWEEN_LOOKS).await;
            match self.state(site).await {
                Ok(state) if state.activity == Activity::Stopped => return self.death(&state),
                Ok(_) => {}
                Err(failure) => return failure,
            }
        }
    }

    async fn watch(&self, site: &Site, live: OutputSink<'_>) -> Result<(), Failure> {
        let started = Instant::now();
        // Until it is ready, a service may end and be restarted as often as it likes: its peers may not be up yet.
        if let Some(ready) = &self.ready {
            let unready = |failure: Failure| Failure {
                message: format!("{} is not ready: {}", self.unit, failure.message),
                ..failure
            };
            tokio::select! {
                outcome = ready.perform(site, live) => outcome.map_err(unready)?,
                failure = self.given_up(site) => return Err(failure),
            }
        }
        if !self.revives() {
            return Ok(());
        }
        let mut state = self.state(site).await?;
        let restarts = if self.ready.is_none() && self.steps.iter().any(Step::launches) { 0 } else { state.restarts };
        loop {
            // A oneshot that was rerun is meant to end.
            if state.is_oneshot && !state.remains_after_exit {
                return Ok(());
            }
            if state.activity != Activity::Running || state.restarts > restarts {
                return Err(self.death(&state));
            }
            if self.unit.suffix() != "service" || state.is_oneshot || started.elapsed() >= PROBATION {
                return Ok(());
            }
            sleep(BETWEEN_LOOKS).await;
            state = self.state(site).await?;
        }
    }

    /// Quotes the unit's last lines in place of systemctl's advice to go and read them.
    async fn with_journal(&self, site: &Site, failure: Failure) -> Failure {
        if failure.kind == FailureKind::LinkLost {
            return failure;
        }
        let journalctl = Command { timeout: Some(Duration::from_secs(10)), ..self.manager.command("journalctl") };
        let option = if self.manager == Manager::System { "--unit" } else { "--user-unit" };
        let last_lines =
            ["--quiet".into(), "--lines=15".into(), "--output=cat".into(), format!("{option}={}", self.unit)];
        let _ = site.run(journalctl.clone().args(["--sync"]), None).await;
        let journal = site.run(journalctl.args(last_lines), None).await.map(|output| output.stdout).unwrap_or_default();
        let said = failure.output.lines().filter(|line| !line.starts_with("See \""));
        let quoted = said.chain(String::from_utf8_lossy(&journal).lines()).collect::<Vec<_>>().join("\n");
        Failure { kind: FailureKind::Definite, ..failure }.quoting(&quoted)
    }
}

#[async_trait]
impl Task for Transition {
    async fn perform(&self, site: &Site, live: OutputSink<'_>) -> Result<(), Failure> {
        for step in &self.steps {
            match self.take(site, step).await {
                Ok(()) => {}
                Err(failure) if step.launches() || matches!(step, Step::Reload | Step::Stop) => {
                    return Err(self.with_journal(site, failure).await);
                }
                Err(failure) => return Err(failure),
            }
        }
        match self.watch(site, live).await {
            Ok(()) => Ok(()),
            Err(failure) => Err(self.with_journal(site, failure).await),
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
