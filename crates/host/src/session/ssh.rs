//! The user's own ssh, as a master in the foreground.
//!
//! The master carries the first `sh` itself, so nothing waits for its socket and a run costs what `ssh HOST true` does.

use std::fs::{self, DirBuilder, File};
use std::hash::{BuildHasher, RandomState};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;

use kst_agent::cleanup::{Cleanup, CleanupGuard, Isolation};
use kst_agent::wire::MISSED_HEARTBEATS;
use kst_core::locked;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::askpass::Askpass;
use super::settings::{Settings, add_user_options};
use crate::{Access, LinkError, LoginSecrets, SshRoute};

/// Means the same to every login shell, csh and fish included. The real script comes on standard input.
const REMOTE_SHELL: &str = "exec /bin/sh";

/// A client of the master must name a destination, and ignores it.
const NO_DESTINATION: &str = "master.invalid";

/// In heartbeats.
const CONNECT_TIMEOUT: u32 = 4;
/// The timeout runs on while a proxy asks the user for a password. This is as long as sshd waits for one.
const PROMPTED_CONNECT_TIMEOUT: u32 = 24;
/// A socket's path has about a hundred bytes, and ssh adds to it.
const LONGEST_TEMPORARY_DIRECTORY: usize = 50;

/// Settings that are meant for logins and would break a session that carries data, with their harmless values.
const NEUTRAL: [(&str, &str); 4] = [
    ("remotecommand", "none"),
    ("forkafterauthentication", "no"),
    ("sessiontype", "default"),
    ("stdinnull", "no"),
];

/// The private directory of a master's socket.
pub struct Master {
    directory: PathBuf,
    guard: Mutex<Option<CleanupGuard>>,
    askpass: Option<Askpass>,
}

impl Master {
    pub fn prepare(cleanup: &Arc<Cleanup>) -> Result<Self, LinkError> {
        allow_many_files();
        let plain = |path: &String| {
            path.bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"/._-".contains(&byte))
        };
        let fits =
            |path: &String| path.starts_with('/') && path.len() <= LONGEST_TEMPORARY_DIRECTORY;
        let parent = std::env::var("TMPDIR")
            .ok()
            .filter(|path| plain(path) && fits(path) && Path::new(path).is_dir());
        let parent = parent.as_deref().unwrap_or("/tmp");
        let directory = format!("{parent}/kst-ssh.{:016x}", RandomState::new().hash_one(()));
        let guard = Mutex::new(Some(cleanup.remove(&directory)));
        match DirBuilder::new().mode(0o700).create(&directory) {
            Ok(()) => Ok(Self {
                directory: directory.into(),
                guard,
                askpass: None,
            }),
            Err(error) => Err(LinkError(format!(
                "cannot make a directory for ssh's socket in {parent}: {error}"
            ))),
        }
    }

    /// Exists from the moment the login has succeeded.
    pub fn socket(&self) -> PathBuf {
        self.directory.join("s")
    }

    pub fn remove_socket(&self) {
        if let Some(_guard) = locked(&self.guard).take() {
            let _ = fs::remove_dir_all(&self.directory);
        }
    }

    /// One more session of the same login.
    pub fn shell(&self) -> Command {
        let mut ssh = self.client();
        ssh.args(["-T", NO_DESTINATION, REMOTE_SHELL]);
        ssh
    }

    /// Carries one TCP stream.
    pub fn forwarding(&self, name: &str, port: u16) -> Command {
        let mut ssh = self.client();
        ssh.args(["-v", "-W", &format!("[{name}]:{port}"), NO_DESTINATION]);
        ssh
    }

    /// An ssh that works through the master. The proxy command keeps it from logging in anew if that is gone.
    fn client(&self) -> Command {
        let mut ssh = Command::new("ssh");
        ssh.args(["-F", "/dev/null", "-o", "ProxyCommand=false", "-S"])
            .arg(self.socket());
        ssh
    }

    pub fn command(
        &mut self,
        route: &SshRoute,
        access: &Access,
        settings: &Settings,
        heartbeat: Duration,
    ) -> Result<Command, LinkError> {
        let mut ssh = Command::new("ssh");
        if access.login != LoginSecrets::default() {
            let served = Askpass::serve(
                &mut ssh,
                &self.directory.join("a"),
                access.login.clone(),
                settings,
            );
            self.askpass = Some(
                served
                    .map_err(|error| LinkError(format!("cannot give ssh a password: {error}")))?,
            );
            ssh.args(["-o", "batchmode=no", "-o", "numberofpasswordprompts=1"]);
        }
        let mut set = |name: &str, value: &str| _ = ssh.arg("-o").arg(format!("{name}={value}"));
        set("controlmaster", "yes");
        set("controlpersist", "no");
        set("clearallforwardings", "yes");
        // An older ssh refuses settings that it does not know, and does not list them.
        NEUTRAL
            .iter()
            .filter(|(name, _)| settings.get(name).is_some())
            .for_each(|(name, value)| set(name, value));
        if matches!(settings.get("connecttimeout"), None | Some("none")) {
            let may_prompt =
                settings.proxy().is_some() && matches!(isolation(), Isolation::Prompting);
            let heartbeats = if may_prompt {
                PROMPTED_CONNECT_TIMEOUT
            } else {
                CONNECT_TIMEOUT
            };
            set(
                "connecttimeout",
                &(heartbeat * heartbeats).as_secs().max(1).to_string(),
            );
        }
        if matches!(settings.get("serveraliveinterval"), None | Some("0")) {
            set(
                "serveraliveinterval",
                &heartbeat.as_secs().max(1).to_string(),
            );
            set("serveralivecountmax", &MISSED_HEARTBEATS.to_string());
        }
        if matches!(settings.get("loglevel"), Some("SILENT" | "QUIET" | "FATAL")) {
            set("loglevel", "INFO");
        }
        add_user_options(&mut ssh, route, access);
        ssh.arg("-T")
            .arg("-S")
            .arg(self.socket())
            .args(["--", &route.destination, REMOTE_SHELL]);
        Ok(ssh)
    }
}

impl Drop for Master {
    fn drop(&mut self) {
        self.remove_socket();
    }
}

/// With a terminal, ssh stays near it to ask for passphrases. Without, its proxy commands can be ended along with it.
pub fn isolation() -> Isolation {
    if File::open("/dev/tty").is_ok() {
        Isolation::Prompting
    } else {
        Isolation::Session
    }
}

/// A connection takes four descriptors, and the usual soft limit is 1,024.
fn allow_many_files() {
    const ENOUGH: u64 = 10_240;
    static RAISE: Once = Once::new();
    RAISE.call_once(|| {
        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        let current = current.map(|current| current.max(maximum.unwrap_or(ENOUGH).min(ENOUGH)));
        let _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
    });
}
