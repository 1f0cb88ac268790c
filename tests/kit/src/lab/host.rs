//! One host of a lab, and the test's own way into it, which uses neither SSH nor kst.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::net::{Ipv4Addr, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use super::{HOST_PROGRAMS, Lab, Outcome, cache, directory, eventually};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Init {
    Systemd,
    Sshd,
}

/// A Debian host with its own disk, processes, address and sshd. It runs for as long as its lab.
pub struct Host {
    lab: Lab,
    init: Init,
    name: String,
    number: u16,
    own: PathBuf,
    running: Option<Running>,
}

struct Running {
    parent: Child,
    init: libc::pid_t,
}

impl Host {
    pub(super) fn new(lab: &Lab, init: Init, name: &str, number: u16) -> Host {
        Host {
            lab: lab.clone(),
            init,
            name: name.to_owned(),
            number,
            own: lab.directory().own(number),
            running: None,
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The first host of a lab is 10.77.0.11 and fd77::11, the next one 12, and so on.
    pub fn address(&self) -> Ipv4Addr {
        directory::address(self.number)
    }

    pub fn lab(&self) -> &Lab {
        &self.lab
    }

    /// Runs `script` as root with `sh -e` and returns its output; panics, with all it printed, if it fails.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.try_sh(script).unwrap()
    }

    /// Like [`Host::sh`], for a script that may fail.
    pub fn try_sh(&self, script: &str) -> Outcome {
        Outcome::of(self.command("sh").args(["-ec", script]), b"")
    }

    /// A program of the host, run as root in `/`. Killing the child does not end the program; the host's end does.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.lab.command("nsenter");
        command
            .args(["--all", "--target", &self.pid().to_string(), "--"])
            .arg(program)
            .env_clear()
            .env(
                "PATH",
                "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
            )
            .env("HOME", "/root")
            .env("LANG", "C.UTF-8")
            .env("DEBIAN_FRONTEND", "noninteractive");
        command
    }

    /// Writes a file, making its directory if need be.
    #[track_caller]
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let script = r#"umask 022; mkdir -p -- "${1%/*}/"; cat >"$1""#;
        Outcome::of(
            self.command("sh").args(["-ec", script, "-", path]),
            content.as_ref(),
        )
        .unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        String::from_utf8(self.read_bytes(path)).expect("the file is not UTF-8")
    }

    #[track_caller]
    pub fn read_bytes(&self, path: &str) -> Vec<u8> {
        let output = self.command("cat").args(["--", path]).output().unwrap();
        assert!(
            output.status.success(),
            "{}: {}",
            self.name,
            String::from_utf8_lossy(&output.stderr)
        );
        output.stdout
    }

    /// Whether anything is at `path`, even a dangling link.
    pub fn exists(&self, path: &str) -> bool {
        let script = r#"test -e "$1" || test -L "$1""#;
        Outcome::of(self.command("sh").args(["-c", script, "-", path]), b"").success()
    }

    /// Where the test itself can open an absolute path of the host, until a reboot. Absolute links lead astray there.
    pub fn path(&self, path: &str) -> PathBuf {
        format!("/proc/{}/root{path}", self.pid()).into()
    }

    /// Puts one of [`HOST_PROGRAMS`] on the host's `PATH`.
    pub fn add_program(&self, name: &str) {
        self.sh(&format!(
            "test -x {HOST_PROGRAMS}/{name}; ln -sf {HOST_PROGRAMS}/{name} /usr/local/bin/"
        ));
    }

    /// Cuts the power and boots again from the same disk.
    pub fn reboot(&mut self) {
        self.power_off();
        self.power_on();
    }

    /// Ends every process at once, as a power cut would.
    pub fn power_off(&mut self) {
        let Some(mut running) = self.running.take() else {
            return;
        };
        let _ = fs::remove_file(self.own.join("root"));
        if let Ok(None) = running.parent.try_wait() {
            // SAFETY: the call takes no pointer. The id is still the init's, because its parent waits for it.
            unsafe { libc::kill(running.init, libc::SIGKILL) };
            running.parent.wait().unwrap();
        }
    }

    /// Boots a host that is off, and waits until it is up.
    pub fn power_on(&mut self) {
        assert!(self.running.is_none(), "{} is already running", self.name);
        let (cache, log) = (cache::locate(), self.own.join("log"));
        let init = match self.init {
            Init::Systemd => "systemd",
            Init::Sshd => "sshd",
        };
        let mut parent = (self.lab.command(cache::script("boot")))
            .args([init, &self.name, &self.number.to_string()])
            .env("LAB_DIRECTORY", self.lab.path())
            .env("LAB_CGROUP", self.lab.shared.keeper.cgroup())
            .env("LAB_ROOT", &self.lab.shared.root)
            .env("LAB_PROGRAMS", &cache.programs)
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(File::create(&log).unwrap())
            .spawn()
            .unwrap();
        let fail = || -> ! {
            panic!(
                "{} did not boot:\n{}",
                self.name,
                fs::read_to_string(&log).unwrap()
            )
        };

        let mut line = String::new();
        BufReader::new(parent.stdout.take().unwrap())
            .read_line(&mut line)
            .unwrap();
        let Ok(init) = line.trim().parse() else {
            fail()
        };
        std::os::unix::fs::symlink(format!("/proc/{init}/root"), self.own.join("root")).unwrap();

        let sshd = (self.address(), 22).into();
        eventually("sshd listens", || {
            if parent.try_wait().unwrap().is_some() {
                fail();
            }
            self.lab
                .within(|| TcpStream::connect_timeout(&sshd, Duration::from_millis(200)).is_ok())
        });
        self.running = Some(Running { parent, init });
        if self.init == Init::Systemd {
            // A unit that a test left failing makes the system "degraded", which is booted too.
            self.sh("systemctl is-system-running --wait | grep -E 'running|degraded'");
        }
    }

    fn pid(&self) -> libc::pid_t {
        let running = self.running.as_ref();
        running
            .unwrap_or_else(|| panic!("{} is off", self.name))
            .init
    }
}
