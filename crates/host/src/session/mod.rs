//! A `sh` on the host, through ssh or on this machine, through sudo or not, and the start of a back end in it.
//! Knows nothing of what the back ends then say.

mod forward;
#[cfg(target_os = "linux")]
mod haste;
mod login;
mod remarks;
mod settings;
mod ssh;
mod start;

use std::convert::Infallible;
use std::io;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rustix::process::{Pid, Signal};
use tokio::io::BufReader;
use tokio::process::Child;
use tokio::sync::Mutex;
use tokio::time::timeout;

use remarks::Remarks;

pub use remarks::one_line;
use settings::Settings;
pub use start::{Started, without_comments};

use super::client::{Carrier, Reader, Writer};
use super::{Access, BackEnd, LinkError, Route, Sudo};
use kst_agent::janitor::{Duty, Isolation, Janitor};

/// How long a process that is ending anyway is waited for.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Session {
    process: Mutex<Process>,
    remarks: Remarks,
    /// `None` on this machine.
    master: Option<ssh::Master>,
    janitor: Arc<Janitor>,
    sudo: Sudo,
    heartbeat: Duration,
}

/// The streams of one `sh`.
pub struct Pipes {
    pub input: Writer,
    pub output: BufReader<Reader>,
    remarks: Remarks,
}

impl Session {
    fn open(
        route: &Route,
        access: &Access,
        settings: &Settings,
        heartbeat: Duration,
    ) -> Result<(Self, Pipes), LinkError> {
        let janitor = Janitor::shared().map_err(|error| cannot_start("/bin/sh", &error))?;
        let (master, command, apart) = match route {
            Route::Local => (None, Command::new("/bin/sh"), Isolation::Session),
            Route::Ssh(route) => {
                let master = ssh::Master::prepare(&janitor)?;
                let command = master.command(route, access, settings, heartbeat);
                (Some(master), command, ssh::apart())
            }
        };
        let (process, pipes) = Process::spawn(command, &janitor, apart)?;
        let (remarks, sudo) = (pipes.remarks.clone(), access.sudo.clone());
        Ok((
            Self {
                process: Mutex::new(process),
                remarks,
                master,
                janitor,
                sudo,
                heartbeat,
            },
            pipes,
        ))
    }

    /// Never ends. It is for as long as the first `sh` is awaited.
    async fn hasten_login(&self) -> Infallible {
        #[cfg(target_os = "linux")]
        {
            let ssh = self
                .process
                .lock()
                .await
                .pid()
                .filter(|_| self.master.is_some());
            if let Some(ssh) = ssh {
                haste::hasten(ssh).await;
            }
        }
        std::future::pending().await
    }

    /// One more `sh` like the first, which ends with its input.
    pub async fn another(&self) -> Result<Pipes, LinkError> {
        let mut pipes = match &self.master {
            Some(master) => master.another().await?,
            None => {
                let (mut process, pipes) =
                    Process::spawn(Command::new("/bin/sh"), &self.janitor, Isolation::Session)?;
                process.duty = None;
                pipes
            }
        };
        self.start(&mut pipes, BackEnd::Shell).await?;
        Ok(pipes)
    }
}

#[async_trait]
impl Carrier for Session {
    async fn last_words(&self) -> LinkError {
        let said = self.remarks.conclusion().await;
        LinkError(said.map_or("the connection was lost".into(), |said| {
            format!("the connection was lost: {said}")
        }))
    }

    async fn end(&self) {
        let mut process = self.process.lock().await;
        for signal in [Signal::TERM, Signal::KILL] {
            process.signal(signal);
            if timeout(PATIENCE, process.child.wait()).await.is_ok() {
                break;
            }
        }
        process.duty = None;
        self.master.iter().for_each(ssh::Master::remove_socket);
    }
}

/// Asked to end when dropped, for as long as it is on the janitor's list.
struct Process {
    child: Child,
    apart: Isolation,
    duty: Option<Duty>,
}

impl Process {
    fn spawn(
        mut command: Command,
        janitor: &Arc<Janitor>,
        apart: Isolation,
    ) -> Result<(Self, Pipes), LinkError> {
        let program = command.get_program().to_string_lossy().into_owned();
        let duty = Some(janitor.watch(&mut command, apart));
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = tokio::process::Command::from(command)
            .spawn()
            .map_err(|error| cannot_start(&program, &error))?;
        let pipes = match (child.stdin.take(), child.stdout.take(), child.stderr.take()) {
            (Some(input), Some(output), Some(errors)) => {
                Pipes::new(Box::new(input), Box::new(output), Box::new(errors))
            }
            _ => return Err(cannot_start(&program, &io::ErrorKind::BrokenPipe.into())),
        };
        Ok((Self { child, apart, duty }, pipes))
    }

    /// None once it has been reaped.
    fn pid(&self) -> Option<Pid> {
        Pid::from_raw(self.child.id()?.try_into().ok()?)
    }

    fn signal(&self, signal: Signal) {
        let Some(pid) = self.pid() else { return };
        let _ = match self.apart {
            Isolation::Session => rustix::process::kill_process_group(pid, signal),
            Isolation::Prompting => rustix::process::kill_process(pid, signal),
        };
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.duty.is_some() {
            self.signal(Signal::TERM);
        }
    }
}

impl Pipes {
    /// Standard error from now on.
    pub fn take_errors(&self) -> Reader {
        self.remarks.divert()
    }

    fn new(input: Writer, output: Reader, errors: Reader) -> Self {
        Self {
            input,
            output: BufReader::new(output),
            remarks: Remarks::gather(errors),
        }
    }
}

fn cannot_start(program: &str, error: &io::Error) -> LinkError {
    LinkError(match error.kind() {
        io::ErrorKind::NotFound => {
            format!("cannot start {program}: it is not installed, or not on PATH")
        }
        _ => format!("cannot start {program}: {error}"),
    })
}

/// `text` as one word of `sh`.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
