//! Running a command in a session of its own, which is ended whole on a timeout or a cancellation.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{self, Child, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use kst_base::{AbsPath, locked};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, geteuid, kill_process_group};

use super::call::Call;
use super::failure::{Attempt, Outcome, cancelled};
use crate::cleanup::{Cleanup, CleanupGuard, Isolation};
use crate::wire::CHUNK_BYTES;
use crate::{Channel, Command, ErrorKind, HostError, convention};

/// How often a silent command is checked for its timeout and for cancellation.
const POLL_INTERVAL: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 50_000_000,
};
/// Between asking a command to end and killing it.
const GRACE: Duration = Duration::from_secs(3);
/// How long output is awaited from what a finished command left running.
const LINGER: Duration = Duration::from_millis(200);

pub struct User {
    pub name: String,
    pub uid: u32,
    pub gid: u32,
    pub groups: Vec<u32>,
    pub home: String,
}

pub struct Launcher {
    home: AbsPath,
    cleanup: Mutex<Option<Arc<Cleanup>>>,
}

impl Launcher {
    pub fn new(home: AbsPath) -> Self {
        Self {
            home,
            cleanup: Mutex::default(),
        }
    }

    pub fn stop_cleanup(&self) {
        locked(&self.cleanup).take();
    }

    /// Returns the exit code. `user` is the account that the command names.
    pub fn run(
        &self,
        command: &Command,
        user: Option<User>,
        call: &Call,
        mut sink: impl FnMut(Channel, &[u8]),
    ) -> Outcome<i32> {
        let program = command.argv.first().ok_or_else(HostError::empty_command)?;
        let subject = format!("`{program}`");
        let mut prepared = self.prepare(program, command, user)?;
        let mut running = self.spawn(&mut prepared).trying("run", &subject)?;
        let mut pipes = Pipes::of(&mut running.child, &command.stdin).trying("run", &subject)?;
        let started = Instant::now();
        while pipes.alive.is_some() {
            let expired = command
                .timeout
                .filter(|timeout| started.elapsed() >= *timeout);
            if expired.is_some() || call.is_cancelled() {
                running.signal(Signal::TERM);
                let asked = Instant::now();
                while (pipes.alive.is_some() || pipes.has_output()) && asked.elapsed() < GRACE {
                    pipes.pump(&mut sink).trying("run", &subject)?;
                }
                return Err(expired
                    .map_or_else(cancelled, |timeout| HostError::timed_out(program, timeout)));
            }
            pipes.pump(&mut sink).trying("run", &subject)?;
        }
        pipes.drain(&mut sink).trying("run", &subject)?;
        running.finish().trying("run", &subject)
    }

    fn prepare(
        &self,
        program: &str,
        command: &Command,
        user: Option<User>,
    ) -> Outcome<process::Command> {
        let mut prepared = process::Command::new(program);
        prepared
            .args(command.argv.iter().skip(1))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        prepared.env(
            "PATH",
            convention::search_path(&std::env::var("PATH").unwrap_or_default()),
        );
        let mut home = self.home.as_path().to_owned();
        if let Some(user) = user {
            prepared.envs([
                ("HOME", &user.home),
                ("USER", &user.name),
                ("LOGNAME", &user.name),
            ]);
            home = user.home.clone().into();
            if user.uid != geteuid().as_raw() {
                if !geteuid().is_root() {
                    let name = command.user.as_ref().unwrap_or(&user.name);
                    return Err(HostError::cannot(
                        ErrorKind::PermissionDenied,
                        "run a command as",
                        name,
                        "only root can; use --sudo",
                    ));
                }
                become_user(&mut prepared, user);
            }
        }
        match &command.cwd {
            Some(cwd) => {
                std::fs::metadata(cwd.as_path().join("."))
                    .trying("enter", cwd)
                    .map_err(|error| HostError {
                        kind: ErrorKind::Other,
                        ..error
                    })?;
                prepared.current_dir(cwd)
            }
            None => prepared.current_dir(if home.is_dir() { &home } else { Path::new("/") }),
        };
        prepared
            .env_remove("PWD")
            .env_remove("OLDPWD")
            .envs(command.env.iter().map(|(name, value)| (name, value)));
        Ok(prepared)
    }

    fn spawn(&self, prepared: &mut process::Command) -> io::Result<Running> {
        if is_surely_missing(prepared) {
            return Err(rustix::io::Errno::NOENT.into());
        }
        let cleanup = Cleanup::shared()?;
        let guard = locked(&self.cleanup)
            .insert(cleanup)
            .watch(prepared, Isolation::Session);
        let started = Instant::now();
        loop {
            match prepared.spawn() {
                // Another thread's child may briefly hold a program open that was just written.
                Err(error)
                    if error.kind() == io::ErrorKind::ExecutableFileBusy
                        && started.elapsed() < GRACE =>
                {
                    thread::sleep(Duration::from_millis(10));
                }
                child => {
                    return Ok(Running {
                        child: child?,
                        reaped: false,
                        _guard: guard,
                    });
                }
            }
        }
    }
}

/// Many queries are for a program that may not be installed, and looking costs far less than a fork.
fn is_surely_missing(prepared: &process::Command) -> bool {
    let program = prepared.get_program();
    let search_path = prepared
        .get_envs()
        .find(|(name, _)| *name == "PATH")
        .and_then(|(_, value)| value);
    let lacks_it = |directory: PathBuf| {
        directory.is_absolute() && matches!(directory.join(program).try_exists(), Ok(false))
    };
    !program.as_encoded_bytes().contains(&b'/')
        && search_path.is_some_and(|path| std::env::split_paths(path).all(lacks_it))
}

fn become_user(prepared: &mut process::Command, user: User) {
    for name in [
        "MAIL",
        "XDG_RUNTIME_DIR",
        "XDG_STATE_HOME",
        "XDG_CACHE_HOME",
        "DBUS_SESSION_BUS_ADDRESS",
    ] {
        prepared.env_remove(name);
    }
    let switch = move || {
        // SAFETY: the pointer and the length are those of one vector.
        let switched = unsafe {
            libc::setgroups(user.groups.len(), user.groups.as_ptr()) == 0
                && libc::setgid(user.gid) == 0
                && libc::setuid(user.uid) == 0
        };
        if switched {
            Ok(())
        } else {
            Err(io::Error::last_os_error())
        }
    };
    // SAFETY: the closure neither allocates nor locks.
    unsafe { prepared.pre_exec(switch) };
}

/// Kills its group when dropped unfinished. The leader is reaped only then, so its id cannot have been reused.
struct Running {
    child: Child,
    reaped: bool,
    _guard: CleanupGuard,
}

impl Running {
    fn signal(&self, signal: Signal) {
        let _ = kill_process_group(Pid::from_child(&self.child), signal);
    }

    /// What a command leaves running on purpose stays.
    fn finish(&mut self) -> io::Result<i32> {
        self.reaped = true;
        let status = self.child.wait()?;
        Ok(status
            .code()
            .unwrap_or_else(|| 128 + status.signal().unwrap_or(0)))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if !self.reaped {
            self.signal(Signal::KILL);
            let _ = self.child.wait();
        }
    }
}

/// A command's pipes, each `None` once it has closed.
struct Pipes<'a> {
    stdin: Option<File>,
    unsent: &'a [u8],
    outputs: [(Channel, Option<File>); 2],
    /// Closes when the command itself exits, whoever still holds the others.
    alive: Option<File>,
    buffer: Vec<u8>,
}

impl<'a> Pipes<'a> {
    fn of(child: &mut Child, input: &'a [u8]) -> io::Result<Self> {
        fn unblocked(pipe: Option<impl Into<OwnedFd>>) -> io::Result<Option<File>> {
            let Some(pipe) = pipe.map(Into::into) else {
                return Ok(None);
            };
            rustix::io::ioctl_fionbio(&pipe, true)?;
            Ok(Some(pipe.into()))
        }
        let (alive, held) = io::pipe()?;
        let pid = Pid::from_child(child);
        thread::Builder::new().spawn(move || {
            let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            let _ =
                rustix::io::retry_on_intr(|| rustix::process::waitid(WaitId::Pid(pid), options));
            drop(held);
        })?;
        if input.is_empty() {
            child.stdin = None;
        }
        Ok(Self {
            stdin: unblocked(child.stdin.take())?,
            unsent: input,
            outputs: [
                (Channel::Stdout, unblocked(child.stdout.take())?),
                (Channel::Stderr, unblocked(child.stderr.take())?),
            ],
            alive: unblocked(Some(alive))?,
            buffer: vec![0; CHUNK_BYTES],
        })
    }

    fn has_output(&self) -> bool {
        self.outputs.iter().any(|(_, pipe)| pipe.is_some())
    }

    /// Waits briefly for any pipe, then moves what can be moved.
    fn pump(&mut self, sink: &mut impl FnMut(Channel, &[u8])) -> io::Result<()> {
        let readers = self
            .outputs
            .iter()
            .map(|(_, pipe)| pipe)
            .chain([&self.alive])
            .flatten();
        let mut watched: Vec<PollFd> = (readers.map(|pipe| PollFd::new(pipe, PollFlags::IN)))
            .chain(
                self.stdin
                    .iter()
                    .map(|pipe| PollFd::new(pipe, PollFlags::OUT)),
            )
            .collect();
        rustix::io::retry_on_intr(|| poll(&mut watched, Some(&POLL_INTERVAL)))?;

        if let Some(pipe) = &mut self.stdin {
            match pipe.write(self.unsent) {
                Ok(length) if length < self.unsent.len() => self.unsent = &self.unsent[length..],
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                _ => self.stdin = None,
            }
        }
        read_some(&mut self.alive, &mut self.buffer);
        for (channel, pipe) in &mut self.outputs {
            let bytes = read_some(pipe, &mut self.buffer);
            if !bytes.is_empty() {
                sink(*channel, bytes);
            }
        }
        Ok(())
    }

    /// Takes all that the command wrote, without waiting on a daemon that inherited its pipes.
    fn drain(&mut self, sink: &mut impl FnMut(Channel, &[u8])) -> io::Result<()> {
        // Enough rounds to empty the largest pipe, however slow the sink is.
        const ROUNDS: usize = (1 << 20) / CHUNK_BYTES;
        let exited = Instant::now();
        let mut rounds = 0;
        while self.has_output() {
            let mut quiet = true;
            self.pump(&mut |channel, bytes| {
                quiet = false;
                sink(channel, bytes);
            })?;
            rounds += 1;
            if exited.elapsed() >= LINGER && (quiet || rounds > ROUNDS) {
                break;
            }
        }
        Ok(())
    }
}

fn read_some<'b>(pipe: &mut Option<File>, buffer: &'b mut [u8]) -> &'b [u8] {
    match pipe.as_mut().map(|pipe| pipe.read(buffer)) {
        Some(Ok(length @ 1..)) => return &buffer[..length],
        Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => {}
        _ => *pipe = None,
    }
    &[]
}
