//! Ends what this process started, however this process ends.
//!
//! One `sh` reads a list of processes and directories from a pipe, and ends or removes those still listed when the pipe
//! closes. Unlike a parent-death signal, it reaches whole process groups, removes directories, does not depend on
//! which thread did the spawning, and exists on every Unix.

use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use kst_base::locked;

pub const SCRIPT: &str = include_str!("cleanup.sh");

static SHARED: Mutex<Weak<Cleanup>> = Mutex::new(Weak::new());

pub struct Cleanup {
    child: Child,
    input: ChildStdin,
    next_number: AtomicU64,
}

/// Keeps a process or a directory on the list until it is dropped.
pub struct CleanupGuard {
    cleanup: Arc<Cleanup>,
    number: u64,
}

/// How far a spawned program is kept from the terminal. Either way, Ctrl-C does not end it.
#[derive(Clone, Copy)]
pub enum Isolation {
    /// It leads a session of its own, and its whole group is ended.
    Session,
    /// It may still prompt on the terminal.
    Prompting,
}

impl Cleanup {
    /// The one of this process, which runs for as long as anyone holds it.
    pub fn shared() -> io::Result<Arc<Self>> {
        let mut shared = locked(&SHARED);
        if let Some(cleanup) = shared.upgrade() {
            return Ok(cleanup);
        }
        let mut child = Command::new("/bin/sh")
            .args(["-c", SCRIPT, "kst-cleanup"])
            .current_dir("/")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let input = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let cleanup = Arc::new(Self {
            child,
            input,
            next_number: AtomicU64::new(0),
        });
        *shared = Arc::downgrade(&cleanup);
        Ok(cleanup)
    }

    /// Has the process that `command` spawns put itself on the list before it runs, so that none can slip through.
    pub fn watch(self: &Arc<Self>, command: &mut Command, isolation: Isolation) -> CleanupGuard {
        let guard = self.guard();
        let (number, input) = (guard.number, self.input.as_raw_fd());
        let register = move || {
            let mut line = io::Cursor::new([0; 64]);
            // SAFETY: these calls are async-signal-safe, `line` outlives the write, and the guard keeps `input` open.
            unsafe {
                let sign = match isolation {
                    Isolation::Session => {
                        libc::setsid();
                        // kst may have been started in the background or under nohup, which a command must not inherit.
                        for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
                            libc::signal(signal, libc::SIG_DFL);
                        }
                        "-"
                    }
                    Isolation::Prompting => {
                        libc::signal(libc::SIGINT, libc::SIG_IGN);
                        ""
                    }
                };
                writeln!(line, "{number} end {sign}{}", libc::getpid())?;
                let before = libc::signal(libc::SIGPIPE, libc::SIG_IGN);
                libc::write(
                    input,
                    line.get_ref().as_ptr().cast(),
                    line.position() as usize,
                );
                libc::signal(libc::SIGPIPE, before);
            }
            Ok(())
        };
        // SAFETY: the closure neither allocates nor locks.
        unsafe { command.pre_exec(register) };
        guard
    }

    /// `directory` must not contain a line break.
    pub fn remove(self: &Arc<Self>, directory: &str) -> CleanupGuard {
        let guard = self.guard();
        self.send(&format!("{} remove {directory}\n", guard.number));
        guard
    }

    fn guard(self: &Arc<Self>) -> CleanupGuard {
        CleanupGuard {
            cleanup: Arc::clone(self),
            number: self.next_number.fetch_add(1, Ordering::Relaxed),
        }
    }

    /// One short write, so that lines from several threads do not mix. Work goes on if the `sh` has died.
    fn send(&self, line: &str) {
        let _ = (&self.input).write_all(line.as_bytes());
    }
}

impl Drop for CleanupGuard {
    fn drop(&mut self) {
        self.cleanup.send(&format!("{} forget\n", self.number));
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
