//! A connection under test, a scratch directory behind it, and an independent way to look at that directory.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kst_core::AbsPath;
use kst_host::{
    Access, AgentDirectory, Answer, BackEnd, Command, Content, Expect, Host, HostError, LinkError,
    Op, Output, Permissions, Probe, Route, SshRoute, Stopped, Sudo,
};
use kst_testkit::lab::{self, Lab, Outcome};

use crate::machines::systems;

/// Runs each named `async fn(&Subject)` on every back end. Those after `as root` need the lab.
macro_rules! conformance {
    ($($name:ident),* $(,)?) => {
        conformance!(@each local Local [] $($name)*);
        conformance!(@each local_shell LocalShell [] $($name)*);
        conformance!(@lab $($name)*);
    };
    (as root: $($name:ident),* $(,)?) => {
        mod as_root {
            use super::*;
            conformance!(@lab $($name)*);
        }
    };
    (@lab $($name:ident)*) => {
        conformance!(@each agent Agent [ignore = "needs the lab: run tests/run"] $($name)*);
        conformance!(@each dash Dash [ignore = "needs the lab: run tests/run"] $($name)*);
        conformance!(@each busybox BusyBox [ignore = "needs the lab: run tests/run"] $($name)*);
        mod machines {
            use super::*;
            conformance!(@each aarch64 Aarch64 [ignore = "second tier: run tests/run machines"] $($name)*);
            conformance!(@each sudo_rs SudoRs [ignore = "second tier: run tests/run machines"] $($name)*);
            conformance!(@each sudo_rs_password SudoRsPassword [ignore = "second tier: run tests/run machines"] $($name)*);
            conformance!(@each uutils Uutils [ignore = "second tier: run tests/run machines"] $($name)*);
        }
    };
    (@each $module:ident $kind:ident $attribute:tt $($name:ident)*) => {
        mod $module {
            $(conformance!(@test $kind $attribute $name);)*
        }
    };
    (@test $kind:ident [$($attribute:meta)?] $name:ident) => {
        #[test]
        $(#[$attribute])?
        fn $name() {
            crate::host::subject::Subject::with(crate::host::subject::Kind::$kind, super::$name);
        }
    };
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Kind {
    Local,
    LocalShell,
    Agent,
    Dash,
    BusyBox,
    /// The agent for that processor, under emulation.
    Aarch64,
    /// The agent, through sudo-rs, with the coreutils that are written in Rust.
    SudoRs,
    /// The shell, through sudo-rs with a password.
    SudoRsPassword,
    /// The shell, with those coreutils.
    Uutils,
}

impl Kind {
    pub fn back_end(self) -> BackEnd {
        match self {
            Kind::Local | Kind::Agent | Kind::Aarch64 | Kind::SudoRs => BackEnd::Agent,
            _ => BackEnd::Shell,
        }
    }

    fn machine(self) -> Option<lab::Host> {
        let debian12 = || Lab::new().light_host("web1");
        Some(match self {
            Kind::Local | Kind::LocalShell => return None,
            Kind::Agent | Kind::Dash => debian12(),
            Kind::BusyBox => {
                let host = debian12();
                host.sh(ONLY_BUSYBOX);
                host
            }
            Kind::Aarch64 => systems::aarch64_host("web1"),
            Kind::SudoRs => systems::with_uutils(systems::sudo_rs_host("web1")),
            Kind::SudoRsPassword => systems::sudo_rs_host("web1"),
            Kind::Uutils => systems::with_uutils(Lab::debian13().light_host("web1")),
        })
    }
}

/// Leaves a host with BusyBox's sh and tools and without flock or getent. The tests keep the full ones in `/judge`.
const ONLY_BUSYBOX: &str =
    "mkdir /judge; cd /usr/bin; applets=$(busybox --list); tools=$(ls $applets 2>/dev/null || true)
    cp -L flock getent $tools /judge/; rm flock getent $tools; busybox --install -s /usr/bin";

pub struct Subject {
    pub kind: Kind,
    pub host: Arc<dyn Host>,
    pub dir: AbsPath,
    machine: Option<Arc<lab::Host>>,
}

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()
        .unwrap();
    runtime.block_on(async {
        tokio::time::timeout(Duration::from_secs(120), work)
            .await
            .expect("the test hangs")
    })
}

/// Runs `work` where ssh can reach the lab's hosts.
pub fn in_lab(lab: &Lab, work: impl AsyncFnOnce() + Send) {
    lab.within(|| block_on(work()));
}

pub fn route(destination: &str) -> Route {
    Route::Ssh(SshRoute {
        destination: destination.into(),
        options: Vec::new(),
    })
}

pub fn access(lab: &Lab, back_end: BackEnd) -> Access {
    Access {
        ssh_config: Some(lab.ssh_config()),
        back_end,
        ..Access::default()
    }
}

pub async fn soon(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(
            start.elapsed() < Duration::from_secs(90),
            "gave up waiting until {what}"
        );
        tokio::time::sleep(Duration::from_millis(30)).await;
    }
}

pub fn path(text: &str) -> AbsPath {
    AbsPath::new(text).unwrap()
}

pub fn shell(script: &str) -> Command {
    Command::new(["sh", "-c", script])
}

pub fn mode(mode: u32) -> Permissions {
    Permissions {
        mode: Some(mode),
        ..Permissions::default()
    }
}

/// A write, to be refined.
pub struct Write {
    pub path: AbsPath,
    pub content: Content,
    pub permissions: Permissions,
    pub expect: Expect,
    pub validate: Option<Command>,
}

impl Write {
    pub fn new(path: AbsPath, content: impl AsRef<[u8]>) -> Self {
        let permissions = Permissions::default();
        Self {
            path,
            content: Content::bytes(content),
            permissions,
            expect: Expect::Anything,
            validate: None,
        }
    }

    pub fn op(self) -> Op {
        let Self {
            path,
            content,
            permissions,
            expect,
            validate,
        } = self;
        Op::Write {
            path,
            content,
            permissions,
            expect,
            validate,
        }
    }
}

impl Subject {
    pub fn with(kind: Kind, test: impl AsyncFnOnce(&Subject) + Send) {
        let scratch = tempfile::tempdir().unwrap();
        let machine = kind.machine().map(Arc::new);
        let dir = match &machine {
            None => AbsPath::new(scratch.path().canonicalize().unwrap()).unwrap(),
            Some(machine) => path(
                machine
                    .sh("mkdir -m 755 /srv/scratch; echo /srv/scratch")
                    .trim(),
            ),
        };
        let work = async || {
            let host = connect(kind, machine.as_deref()).await.unwrap();
            let subject = Subject {
                kind,
                host,
                dir,
                machine: machine.clone(),
            };
            test(&subject).await;
            subject.host.close().await;
        };
        match &machine {
            None => block_on(work()),
            Some(machine) => in_lab(machine.lab(), work),
        }
    }

    pub async fn second_connection(&self) -> Arc<dyn Host> {
        connect(self.kind, self.machine.as_deref()).await.unwrap()
    }

    pub fn at(&self, name: &str) -> AbsPath {
        self.dir.join(name)
    }

    /// Runs a script in the scratch directory, without kst.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.try_sh(script).unwrap()
    }

    pub fn try_sh(&self, script: &str) -> Outcome {
        let script = format!("umask 022; PATH=/judge:$PATH; cd {}; {script}", self.dir);
        match &self.machine {
            Some(machine) => Outcome::of(machine.command("dash").args(["-ec", &script]), b""),
            None => Outcome::of(std::process::Command::new("sh").args(["-ec", &script]), b""),
        }
    }

    /// Whether the process whose id is in that file still runs.
    pub fn is_running(&self, pid_file: &str) -> bool {
        self.try_sh(&format!(
            "grep -q '^State:.[^Z]' /proc/$(cat {pid_file})/status"
        ))
        .success()
    }

    pub async fn until_written(&self, file: &str) {
        soon(&format!("{file} is written"), || {
            self.try_sh(&format!("test -s {file}")).success()
        })
        .await;
    }

    pub async fn probe(&self, probe: Probe) -> Result<Answer, HostError> {
        self.host.probe(vec![probe]).await.unwrap().remove(0)
    }

    pub async fn apply(&self, ops: impl IntoIterator<Item = Op>) -> Result<(), Stopped> {
        self.host.apply(ops.into_iter().collect()).await.unwrap()
    }

    pub async fn write(&self, write: Write) -> Result<(), HostError> {
        self.apply([write.op()])
            .await
            .map_err(|stopped| stopped.error)
    }

    pub fn here(&self, command: Command) -> Command {
        Command {
            cwd: Some(self.dir.clone()),
            ..command
        }
    }

    pub async fn run(&self, command: Command) -> Result<Output, HostError> {
        self.host.run(command, None).await.unwrap()
    }
}

async fn connect(kind: Kind, machine: Option<&lab::Host>) -> Result<Arc<dyn Host>, LinkError> {
    let back_end = kind.back_end();
    let Some(machine) = machine else {
        let access = Access {
            back_end,
            ..Access::default()
        };
        return kst_host::connect(&Route::Local, &access).await;
    };
    let (user, sudo) = match kind {
        Kind::SudoRs => ("deploy", Sudo::Passwordless),
        Kind::SudoRsPassword => ("asked", Sudo::Password(systems::PASSWORD.into())),
        _ => ("root", Sudo::No),
    };
    let agents = (kind == Kind::Aarch64).then(|| systems::agents().to_owned());
    let access = Access {
        sudo,
        agents: AgentDirectory::new(agents),
        ..access(machine.lab(), back_end)
    };
    kst_host::connect(&route(&format!("{user}@{}", machine.name())), &access).await
}
