//! The primitives as POSIX sh and common tools, for hosts where the agent cannot run. Decisions are made here, and the
//! functions in `scripts/` only carry them out. Knows nothing of how a shell is reached.

mod apply;
mod control;
mod facts;
mod keys;
mod paths;
mod probe;
mod record;
mod run;
mod script;
mod worker;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use control::ControlShell;
use kst_agent::convention::{self, IN_PLACE_DIRECTORY, LOCK_FILE, LOCK_HEADER};
use kst_core::{AbsPath, Facts};
use script::Line;
use tokio::sync::Mutex;
use worker::{Broken, Pool};

use super::session::{Pipes, Session, forward, one_line};
use super::{
    Account, Answer, Command, ErrorKind, Host, HostError, KeyRequest, LinkError, Op, Output,
    OutputSink, Probe, Replies, Reply, Stopped, Stream,
};

/// The descriptors that `sh` has left for locks.
const LOCK_DESCRIPTORS: [&str; 4] = ["6", "7", "8", "9"];
/// The control shell's code for a lock that another holds.
const TAKEN: i32 = 10;

pub struct Shell {
    session: Arc<Session>,
    control: ControlShell,
    pool: Pool,
    account: Account,
    locked: Mutex<Vec<AbsPath>>,
    /// Whether there may be something in [`keys::DIRECTORY`].
    has_used_keys: AtomicBool,
    fallback_reason: Option<String>,
}

impl Shell {
    pub async fn start(
        session: Arc<Session>,
        pipes: Pipes,
        heartbeat: Duration,
        fallback_reason: Option<String>,
    ) -> Result<Self, LinkError> {
        let nonce = record::nonce();
        let control = ControlShell::start(Arc::clone(&session), pipes, &nonce, heartbeat);
        let record = control.ask(Line::new("ask check_host")).await?;
        let printed = String::from_utf8_lossy(&record.printed);
        let lacking = || {
            LinkError(format!(
                "the shell back end needs {}",
                one_line(&record.stderr)
            ))
        };
        let [uid, gid, home, state, kubeconfig, path, ""] =
            printed.split('\0').collect::<Vec<_>>()[..]
        else {
            return Err(lacking());
        };
        let variables = [
            ("HOME", home),
            ("XDG_STATE_HOME", state),
            ("KUBECONFIG", kubeconfig),
        ];
        let variable = |wanted: &str| {
            variables
                .iter()
                .find(|(name, _)| *name == wanted)
                .map(|(_, value)| (*value).into())
        };
        let (uid, gid) = uid.parse().ok().zip(gid.parse().ok()).ok_or_else(lacking)?;
        let (account, search_path) = (
            convention::account(uid, gid, variable),
            convention::search_path(path),
        );
        let pool = Pool::new(Arc::clone(&session), control.clone(), nonce, search_path);
        Ok(Self {
            session,
            control,
            pool,
            account,
            locked: Mutex::default(),
            has_used_keys: AtomicBool::new(false),
            fallback_reason,
        })
    }

    /// Gives up on `work` when the link fails, and blames the link rather than a shell that went with it.
    async fn guarded<T>(
        &self,
        work: impl Future<Output = Result<T, Broken>>,
    ) -> Result<T, LinkError> {
        // A lock that is being taken comes first.
        drop(self.locked.lock().await);
        let broken = tokio::select! {
            biased;
            error = self.control.failure() => return Err(error),
            done = work => match done {
                Ok(value) => return Ok(value),
                Err(broken) => broken,
            },
        };
        self.control.ask(Line::new("heartbeat")).await?;
        Err(match broken {
            Broken::Link(error) => error,
            Broken::Shell => LinkError("a shell on the host ended unexpectedly".into()),
        })
    }

    async fn state_dir(&self) -> AbsPath {
        self.locked
            .lock()
            .await
            .first()
            .unwrap_or(&self.account.state_dir)
            .clone()
    }
}

#[async_trait]
impl Host for Shell {
    fn account(&self) -> &Account {
        &self.account
    }

    fn most_jobs(&self) -> usize {
        // One shell stays free for the queries that come between jobs.
        worker::FOR_COMMANDS - 1
    }

    fn fallback_reason(&self) -> Option<&str> {
        self.fallback_reason.as_deref()
    }

    async fn facts(&self) -> Reply<Facts> {
        self.guarded(facts::gather(&self.pool)).await
    }

    async fn lock(&self, state_dir: &AbsPath, holder: &str) -> Reply<()> {
        let mut locked = self.locked.lock().await;
        if locked.contains(state_dir) {
            return Ok(Ok(()));
        }
        let Some(descriptor) = LOCK_DESCRIPTORS.get(locked.len()) else {
            return Ok(Err(HostError::cannot(
                ErrorKind::Unsupported,
                "lock",
                state_dir,
                "too many locks are held",
            )));
        };
        let line = Line::new("lock")
            .word(descriptor)
            .path(state_dir)
            .path(&state_dir.join(LOCK_FILE));
        let line = line.word(format!("{LOCK_HEADER}{}\n", holder.replace('\0', "")));
        let record = self
            .control
            .ask(line.path(&state_dir.join(IN_PLACE_DIRECTORY)))
            .await?;
        Ok(match record.code {
            TAKEN => Err(HostError::busy(
                state_dir,
                &String::from_utf8_lossy(&record.printed),
            )),
            _ => record
                .trying("lock", state_dir)
                .map(|_| locked.push(state_dir.clone())),
        })
    }

    async fn unlock(&self) -> Reply<()> {
        for (state_dir, descriptor) in self.locked.lock().await.drain(..).zip(LOCK_DESCRIPTORS) {
            let [lock, new_keys] = [LOCK_FILE, keys::DIRECTORY].map(|name| state_dir.join(name));
            self.control
                .ask(
                    Line::new("unlock")
                        .word(descriptor)
                        .path(&lock)
                        .path(&new_keys),
                )
                .await?;
        }
        Ok(Ok(()))
    }

    async fn keys(&self, requests: Vec<KeyRequest>) -> Replies<Vec<u8>> {
        let state_dir = self.state_dir().await;
        let only_reads = requests
            .iter()
            .all(|request| matches!(request, KeyRequest::Read { .. }));
        self.has_used_keys.fetch_or(!only_reads, Ordering::Relaxed);
        self.guarded(keys::answer(&self.pool, &state_dir, &requests))
            .await
    }

    async fn probe(&self, probes: Vec<Probe>) -> Result<Vec<Result<Answer, HostError>>, LinkError> {
        self.guarded(probe::answer(&self.pool, &probes)).await
    }

    async fn apply(&self, ops: Vec<Op>) -> Result<Result<(), Stopped>, LinkError> {
        let state_dir = self.state_dir().await;
        self.has_used_keys
            .fetch_or(apply::has_keys(&ops), Ordering::Relaxed);
        self.guarded(apply::batch(&self.pool, state_dir, ops)).await
    }

    async fn run(&self, command: Command, live: Option<OutputSink<'_>>) -> Reply<Output> {
        self.guarded(run::command(&self.pool, &command, live)).await
    }

    async fn connect(&self, name: &str, port: u16) -> Reply<Box<dyn Stream>> {
        let opened = self
            .guarded(async { Ok(forward(&self.session, name, port).await?) })
            .await?;
        let subject = format!("{name} port {port}");
        Ok(opened.map_err(|reason| {
            HostError::cannot(ErrorKind::Unreachable, "connect to", subject, reason)
        }))
    }

    async fn close(&self) {
        if self.has_used_keys.load(Ordering::Relaxed) {
            _ = self.unlock().await;
        }
        self.pool.close_idle();
        self.control.close().await;
    }
}
