//! A child of the controller that carries a session: `ssh`, or `sh` itself.

use std::io;
use std::pin::Pin;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::task::{Context, Poll};

use kst_agent::cleanup::{Cleanup, CleanupGuard, Isolation};
use rustix::process::{Pid, Signal};
use tokio::io::{AsyncRead, BufReader, ReadBuf};
use tokio::process::Child;
use tokio::time::timeout;

use super::stderr::{EXIT_TIMEOUT, Stderr};
use crate::LinkError;
use crate::transport::{Reader, Writer};

/// Asked to end when it is dropped.
pub struct Process {
    child: Child,
    isolation: Isolation,
    /// None once it has ended, or is left to end by itself.
    guard: Option<CleanupGuard>,
}

/// The streams of one process.
pub struct Pipes {
    pub input: Writer,
    pub output: BufReader<Reader>,
    pub(super) stderr: Stderr,
}

impl Process {
    pub fn spawn(
        mut command: Command,
        cleanup: &Arc<Cleanup>,
        isolation: Isolation,
    ) -> Result<(Self, Pipes), LinkError> {
        let program = command.get_program().to_string_lossy().into_owned();
        let guard = Some(cleanup.watch(&mut command, isolation));
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = tokio::process::Command::from(command)
            .spawn()
            .map_err(|error| cannot_start(&program, &error))?;
        let (Some(input), Some(output), Some(errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(cannot_start(&program, &io::ErrorKind::BrokenPipe.into()));
        };
        let pipes = Pipes {
            input: Box::new(input),
            output: BufReader::new(Box::new(output)),
            stderr: Stderr::collect(Box::new(errors)),
        };
        Ok((
            Self {
                child,
                isolation,
                guard,
            },
            pipes,
        ))
    }

    /// Leaves it to end with its input.
    pub fn detach(mut self) {
        self.guard = None;
    }

    pub async fn end(&mut self) {
        for signal in [Signal::TERM, Signal::KILL] {
            self.signal(signal);
            if timeout(EXIT_TIMEOUT, self.child.wait()).await.is_ok() {
                break;
            }
        }
        self.guard = None;
    }

    fn signal(&self, signal: Signal) {
        // It has no id once it has been reaped.
        let Some(pid) = self
            .child
            .id()
            .and_then(|id| Pid::from_raw(id.try_into().ok()?))
        else {
            return;
        };
        let _ = match self.isolation {
            Isolation::Session => rustix::process::kill_process_group(pid, signal),
            Isolation::Prompting => rustix::process::kill_process(pid, signal),
        };
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.guard.is_some() {
            self.signal(Signal::TERM);
        }
    }
}

impl Pipes {
    /// Standard error from now on.
    pub fn take_errors(&self) -> Reader {
        self.stderr.divert()
    }

    /// Has the process end when its output is dropped.
    pub(super) fn owning(self, process: Process) -> Self {
        let output = OwnedOutput {
            output: self.output,
            _process: process,
        };
        Self {
            output: BufReader::new(Box::new(output)),
            ..self
        }
    }
}

struct OwnedOutput {
    output: BufReader<Reader>,
    _process: Process,
}

impl AsyncRead for OwnedOutput {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.output).poll_read(context, buffer)
    }
}

pub fn cannot_start(program: &str, error: &io::Error) -> LinkError {
    LinkError(match error.kind() {
        io::ErrorKind::NotFound => {
            format!("cannot start {program}: it is not installed, or not on PATH")
        }
        _ => format!("cannot start {program}: {error}"),
    })
}
