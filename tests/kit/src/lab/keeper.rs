//! The process that holds a lab's namespaces and clears up after it.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use super::cache;

pub(super) struct Keeper {
    process: Child,
    path: PathBuf,
    cgroup: PathBuf,
    entrance: Arc<Entrance>,
}

struct Entrance {
    network: File,
    mounts: File,
    members: File,
}

impl Keeper {
    pub fn start() -> Keeper {
        // In a group of its own, it survives the signal that ends the tests, and can still clear up.
        let mut process = Command::new("unshare")
            .args(["--net", "--mount", "--propagation", "slave"])
            .arg(cache::script("keeper"))
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("the lab needs unshare");
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut line = || {
            PathBuf::from(
                lines
                    .next()
                    .expect("the lab did not start: it needs root")
                    .unwrap(),
            )
        };
        let (path, cgroup) = (line(), line());
        let namespace = |name| File::open(format!("/proc/{}/ns/{name}", process.id())).unwrap();
        let entrance = Arc::new(Entrance {
            network: namespace("net"),
            mounts: namespace("mnt"),
            members: File::create(cgroup.join("cgroup.procs")).unwrap(),
        });
        Keeper {
            process,
            path,
            cgroup,
            entrance,
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn cgroup(&self) -> &Path {
        &self.cgroup
    }

    pub fn enter<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let entrance = Arc::clone(&self.entrance);
        // SAFETY: between fork and exec, `pass` only makes system calls and does not allocate.
        unsafe { command.pre_exec(move || entrance.pass()) }
    }

    /// Moves the calling thread to the lab's network.
    pub fn join_network(&self) {
        join(&self.entrance.network).unwrap();
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        // Waiting closes its standard input first, which tells it to clear up.
        let _ = self.process.wait();
    }
}

impl Entrance {
    fn pass(&self) -> io::Result<()> {
        io::Write::write_all(&mut &self.members, b"0")?;
        join(&self.network)?;
        // Changing the mount namespace forgets the working directory.
        let mut directory = [0; libc::PATH_MAX as usize];
        // SAFETY: the buffer is as long as the call is told.
        if unsafe { libc::getcwd(directory.as_mut_ptr(), directory.len()) }.is_null() {
            return Err(io::Error::last_os_error());
        }
        join(&self.mounts)?;
        // SAFETY: getcwd left a terminated string in the buffer.
        checked(unsafe { libc::chdir(directory.as_ptr()) })
    }
}

fn join(namespace: &File) -> io::Result<()> {
    // SAFETY: the call takes an open descriptor and no pointer.
    checked(unsafe { libc::setns(namespace.as_raw_fd(), 0) })
}

fn checked(result: libc::c_int) -> io::Result<()> {
    match result {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
