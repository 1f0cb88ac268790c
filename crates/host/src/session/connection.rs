//! One login, and the shells that run in it.

use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use kst_agent::cleanup::{Cleanup, Isolation};
use kst_agent::wire::MISSED_HEARTBEATS;
use tokio::sync::Mutex;
use tokio::time::{MissedTickBehavior, interval, sleep};

use super::process::{Pipes, Process, cannot_start};
use super::settings::Settings;
use super::ssh::{self, Master};
use super::start::{Started, Startup};
use super::stderr::Stderr;
use crate::transport::Transport;
use crate::{Access, BackEnd, LinkError, Route};

/// In heartbeats: how long a host that has let kst in may say nothing. An upload has to fit in it.
const LONGEST_SILENCE: u32 = 4 * MISSED_HEARTBEATS;

/// What ssh says when sshd has as many sessions as `MaxSessions` allows.
const TOO_MANY_SESSIONS: &str = "Session open refused by peer";
/// A session that has just ended counts for one more round trip, so a refused one is tried again after each of these.
const RETRY_PAUSES: [Duration; 3] = [
    Duration::from_millis(50),
    Duration::from_millis(250),
    Duration::from_secs(1),
];

pub struct Session {
    process: Mutex<Process>,
    pub(super) stderr: Stderr,
    /// `None` on this machine.
    pub(super) master: Option<Master>,
    pub(super) cleanup: Arc<Cleanup>,
    startup: Startup,
}

impl Session {
    pub(super) fn open(
        route: &Route,
        access: &Access,
        settings: &Settings,
        heartbeat: Duration,
    ) -> Result<(Self, Pipes), LinkError> {
        let cleanup = Cleanup::shared().map_err(|error| cannot_start("/bin/sh", &error))?;
        let (master, command, isolation) = match route {
            Route::Local => (None, Command::new("/bin/sh"), Isolation::Session),
            Route::Ssh(route) => {
                let mut master = Master::prepare(&cleanup)?;
                let command = master.command(route, access, settings, heartbeat)?;
                (Some(master), command, ssh::isolation())
            }
        };
        let (process, pipes) = Process::spawn(command, &cleanup, isolation)?;
        let startup = Startup {
            sudo: access.sudo.clone(),
            sudo_user: access.sudo_user.clone(),
            agents: access.agents.clone(),
            heartbeat,
        };
        Ok((
            Self {
                process: Mutex::new(process),
                stderr: pipes.stderr.clone(),
                master,
                cleanup,
                startup,
            },
            pipes,
        ))
    }

    pub(super) async fn start(
        &self,
        pipes: &mut Pipes,
        back_end: BackEnd,
    ) -> Result<Started, LinkError> {
        tokio::select! {
            started = self.startup.run(pipes, back_end) => started,
            error = self.stalled() => Err(error),
        }
    }

    /// One more `sh` like the first, which ends with its input.
    pub async fn new_shell(&self) -> Result<Pipes, LinkError> {
        let mut pauses = RETRY_PAUSES.into_iter();
        loop {
            let mut pipes = self.spawn_shell()?;
            let Err(error) = self.start(&mut pipes, BackEnd::Shell).await else {
                return Ok(pipes);
            };
            if !pipes.stderr.contains(TOO_MANY_SESSIONS) {
                return Err(error);
            }
            let Some(pause) = pauses.next() else {
                return Err(LinkError("ssh cannot open another session, which the shell back end needs: sshd refuses it; raise `MaxSessions`".into()));
            };
            sleep(pause).await;
        }
    }

    fn spawn_shell(&self) -> Result<Pipes, LinkError> {
        let command = self
            .master
            .as_ref()
            .map_or_else(|| Command::new("/bin/sh"), Master::shell);
        let (process, pipes) = Process::spawn(command, &self.cleanup, Isolation::Session)?;
        if self.master.is_some() {
            // A daemon that a command leaves behind would keep the session open.
            return Ok(pipes.owning(process));
        }
        process.detach();
        Ok(pipes)
    }

    /// Until the login has succeeded, ssh keeps the time, since it may be waiting for the user.
    async fn stalled(&self) -> LinkError {
        let mut ticks = interval(self.startup.heartbeat);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut silent = 0;
        while silent <= LONGEST_SILENCE {
            ticks.tick().await;
            silent += u32::from(
                self.master
                    .as_ref()
                    .is_none_or(|master| master.socket().exists()),
            );
        }
        let waited = self.startup.heartbeat * LONGEST_SILENCE;
        LinkError(format!(
            "no shell started within {waited:?} of the login; is a start-up file waiting for input?"
        ))
    }
}

#[async_trait]
impl Transport for Session {
    async fn close_reason(&self) -> LinkError {
        LinkError(match self.stderr.final_reason().await {
            Some(reason) => format!("the connection was lost: {reason}"),
            None => "the connection was lost".into(),
        })
    }

    async fn end(&self) {
        self.process.lock().await.end().await;
        if let Some(master) = &self.master {
            master.remove_socket();
        }
    }
}
