//! Ends what this process started, however this process ends. The agent compiles this file too.
//!
//! The janitor is one `sh` that reads a list of duties from a pipe, and carries out those still listed when the pipe
//! closes. Unlike a parent-death signal, it reaches whole process groups, removes directories, does not depend on
//! which thread did the spawning, and exists on every Unix.

use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use kst_base::locked;

pub const SCRIPT: &str = include_str!("janitor.sh");

static SHARED: Mutex<Weak<Janitor>> = Mutex::new(Weak::new());

pub struct Janitor {
    child: Child,
    orders: ChildStdin,
    duties: AtomicU64,
}

/// Stays on the janitor's list until it is dropped.
pub struct Duty {
    janitor: Arc<Janitor>,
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

impl Janitor {
    /// The janitor of this process, which runs for as long as anyone holds it.
    pub fn shared() -> io::Result<Arc<Self>> {
        let mut shared = locked(&SHARED);
        if let Some(janitor) = shared.upgrade() {
            return Ok(janitor);
        }
        let mut child = Command::new("/bin/sh")
            .args(["-c", SCRIPT, "kst-janitor"])
            .current_dir("/")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let orders = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let janitor = Arc::new(Self {
            child,
            orders,
            duties: AtomicU64::new(0),
        });
        *shared = Arc::downgrade(&janitor);
        Ok(janitor)
    }

    /// Has the process that `command` spawns put itself on the list before it runs, so that none can slip through.
    pub fn watch(self: &Arc<Self>, command: &mut Command, apart: Isolation) -> Duty {
        let duty = self.duty();
        let (number, orders) = (duty.number, self.orders.as_raw_fd());
        let enlist = move || {
            let mut line = io::Cursor::new([0; 64]);
            // SAFETY: these calls are async-signal-safe, `line` outlives the write, and the duty keeps `orders` open.
            unsafe {
                let sign = match apart {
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
                    orders,
                    line.get_ref().as_ptr().cast(),
                    line.position() as usize,
                );
                libc::signal(libc::SIGPIPE, before);
            }
            Ok(())
        };
        // SAFETY: the closure neither allocates nor locks.
        unsafe { command.pre_exec(enlist) };
        duty
    }

    /// `directory` must not contain a line break.
    pub fn remove(self: &Arc<Self>, directory: &str) -> Duty {
        let duty = self.duty();
        self.order(&format!("{} remove {directory}\n", duty.number));
        duty
    }

    fn duty(self: &Arc<Self>) -> Duty {
        Duty {
            janitor: Arc::clone(self),
            number: self.duties.fetch_add(1, Ordering::Relaxed),
        }
    }

    /// One short write, so that orders from several threads do not mix. A dead janitor is no reason to stop working.
    fn order(&self, line: &str) {
        let _ = (&self.orders).write_all(line.as_bytes());
    }
}

impl Drop for Duty {
    fn drop(&mut self) {
        self.janitor.order(&format!("{} forget\n", self.number));
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
