//! Installing, removing and holding packages, as few runs of the manager as can be.

use std::any::Any;
use std::time::Duration;

use async_trait::async_trait;
use kst_core::duration;
use kst_host::{Command, OutputSink};
use kst_world::{Effects, Failure, HostConnection, Subject, Task};
use tokio::time::Instant;

use super::manager::{Manager, Verb, unattended};

/// How long a busy lock is waited for when there is no `timeout`.
const LOCK_TIMEOUT: Duration = Duration::from_secs(300);
const LOCK_PAUSE: Duration = Duration::from_millis(500);
/// Left over for the work, however long the wait for a lock was: ending dpkg halfway helps nobody.
const LEAST_TIME_TO_WORK: Duration = Duration::from_secs(10);

/// What the managers say when another process has their lock.
const LOCKED: [&str; 9] = [
    "Could not get lock",
    "frontend lock was locked",
    "database lock was locked",
    "already locked by",
    "Existing lock",
    "System management is locked",
    "nable to lock database",
    "Failed to obtain rpm transaction lock",
    ".rpm.lock (Resource temporarily unavailable)",
];
const INTERRUPTED: &str = "dpkg was interrupted";

#[derive(Debug, Clone)]
pub struct Transaction {
    pub manager: Manager,
    pub index_url: Option<String>,
    pub timeout: Option<Duration>,
    /// Holds to lift first.
    pub release: Vec<String>,
    pub remove: Vec<String>,
    /// To be removed only if no other package needs them.
    pub remove_alone: Vec<String>,
    /// As [`Manager::request`] spells them.
    pub install: Vec<String>,
    /// To be installed only if that removes no other package.
    pub install_alone: Vec<String>,
    pub reinstall: Vec<String>,
    pub upgrade: Vec<String>,
    pub purge: Vec<String>,
    pub hold: Vec<String>,
}

struct Runner<'a> {
    connection: &'a HostConnection,
    manager: &'a Manager,
    live: OutputSink<'a>,
    started: Instant,
    timeout: Option<Duration>,
}

impl Runner<'_> {
    /// Waits out a busy lock.
    async fn run(&self, command: Command) -> Result<(), Failure> {
        let time_limit = self.timeout.unwrap_or(LOCK_TIMEOUT);
        let program = format!("`{}`", command.argv.first().map_or("", String::as_str));
        let mut live = Some(self.live);

        loop {
            let left = self
                .timeout
                .map(|timeout| timeout.saturating_sub(self.started.elapsed()));
            let timeout = left.map(|left| left.max(LEAST_TIME_TO_WORK));
            let failure = match self
                .connection
                .host
                .run(
                    Command {
                        timeout,
                        ..command.clone()
                    },
                    live,
                )
                .await?
            {
                Ok(output) if self.manager.accepts(output.code) => return Ok(()),
                Ok(output) => Failure::exited(&program, &output),
                Err(error) => error.into(),
            };
            let Some(lock) = failure
                .output
                .lines()
                .find(|line| LOCKED.iter().any(|sign| line.contains(sign)))
            else {
                return Err(failure);
            };
            if self.started.elapsed() >= time_limit {
                return Err(Failure::new(format!(
                    "the package manager's lock was still held after {}: {lock}",
                    duration::format(time_limit)
                )));
            }
            // That it waits has been shown once; the try that gets through is quoted if it fails.
            if live.take().is_some() {
                tracing::info!("waiting for the package manager's lock");
            }
            tokio::time::sleep(LOCK_PAUSE).await;
        }
    }
}

impl Transaction {
    pub fn new(manager: Manager, index_url: Option<String>, timeout: Option<Duration>) -> Self {
        let (
            release,
            remove,
            remove_alone,
            install,
            install_alone,
            reinstall,
            upgrade,
            purge,
            hold,
        ) = Default::default();
        Self {
            manager,
            index_url,
            timeout,
            release,
            remove,
            remove_alone,
            install,
            install_alone,
            reinstall,
            upgrade,
            purge,
            hold,
        }
    }

    async fn apply(
        &self,
        runner: &Runner<'_>,
        verb: Verb,
        packages: &[String],
    ) -> Result<(), Failure> {
        if packages.is_empty() {
            return Ok(());
        }
        let mut command = self.manager.command(verb).args(packages);
        command.env.extend(
            self.index_url
                .clone()
                .map(|url| ("PIP_INDEX_URL".into(), url)),
        );
        match runner.run(command.clone()).await {
            Err(failure) if failure.output.contains(INTERRUPTED) => {
                let repair = Command::tool([
                    "dpkg",
                    "--force-confdef",
                    "--force-confold",
                    "--configure",
                    "-a",
                ]);
                runner.run(unattended(repair)).await?;
                runner.run(command).await
            }
            result => result,
        }
    }

    async fn install(&self, runner: &Runner<'_>) -> Result<(), Failure> {
        if let Manager::Pip { venv: Some(venv) } = &self.manager {
            // pip comes last into a new environment, so one that was left half made is made again.
            let script = r#"[ -e "$1/bin/pip" ] || exec python3 -m venv "$1""#;
            runner
                .run(Command::new(["sh", "-c", script, "sh", &venv.to_string()]))
                .await?;
        }
        // One broken repository need not stop packages from the others.
        let refreshed = match self.manager.refresh() {
            Some(refresh) => runner.run(refresh).await,
            None => Ok(()),
        };
        let installed = async {
            self.apply(runner, Verb::Reinstall, &self.reinstall).await?;
            self.apply(runner, Verb::Upgrade, &self.upgrade).await?;
            self.apply(runner, Verb::InstallAlone, &self.install_alone)
                .await?;
            self.apply(runner, Verb::Install, &self.install).await
        };
        installed.await.map_err(|mut failure| {
            if let Err(earlier) = refreshed {
                failure.output = format!("{}\n{}", earlier.output, failure.output);
            }
            failure
        })
    }
}

#[async_trait]
impl Task for Transaction {
    async fn perform(
        &self,
        connection: &HostConnection,
        live: OutputSink<'_>,
    ) -> Result<(), Failure> {
        let runner = Runner {
            connection,
            manager: &self.manager,
            live,
            started: Instant::now(),
            timeout: self.timeout,
        };
        self.apply(&runner, Verb::Release, &self.release).await?;
        let changed = async {
            self.apply(&runner, Verb::Remove, &self.remove).await?;
            self.apply(&runner, Verb::RemoveAlone, &self.remove_alone)
                .await?;
            self.apply(&runner, Verb::Purge, &self.purge).await?;
            if [
                &self.install,
                &self.install_alone,
                &self.reinstall,
                &self.upgrade,
            ]
            .iter()
            .all(|list| list.is_empty())
            {
                Ok(())
            } else {
                self.install(&runner).await
            }
        };
        match changed.await {
            Ok(()) => self.apply(&runner, Verb::Hold, &self.hold).await,
            Err(failure) => {
                // What was released only to be changed is held again; the first failure is the one to report.
                _ = self.apply(&runner, Verb::Hold, &self.release).await;
                Err(failure)
            }
        }
    }

    fn effects(&self, effects: &mut Effects) {
        effects.mark_uncertain(Subject::Everything);
    }

    fn allowance(&self, timeout: Duration) -> Duration {
        self.timeout.map_or(Duration::from_secs(86_400), |own| {
            own.max(timeout) + Duration::from_secs(30)
        })
    }

    fn absorb(&mut self, later: &dyn Task) -> bool {
        let Some(later) = (later as &dyn Any).downcast_ref::<Self>() else {
            return false;
        };
        if (&self.manager, &self.index_url) != (&later.manager, &later.index_url) {
            return false;
        }
        self.timeout = self
            .timeout
            .zip(later.timeout)
            .map(|(own, other)| own.max(other));
        self.release.extend_from_slice(&later.release);
        self.remove.extend_from_slice(&later.remove);
        self.remove_alone.extend_from_slice(&later.remove_alone);
        self.install.extend_from_slice(&later.install);
        self.install_alone.extend_from_slice(&later.install_alone);
        self.reinstall.extend_from_slice(&later.reinstall);
        self.upgrade.extend_from_slice(&later.upgrade);
        self.purge.extend_from_slice(&later.purge);
        self.hold.extend_from_slice(&later.hold);
        true
    }
}
