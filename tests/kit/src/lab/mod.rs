//! Real hosts and a real Kubernetes API on a network of their own. The lab knows nothing of kst.
//!
//! Any number of labs run side by side. A lab ends, with all that was started in it, when its last handle
//! ([`Lab`], [`Host`] or [`Cluster`]) is dropped or the process dies. Whatever goes wrong is a panic.
//!
//! ```ignore
//! let lab = Lab::new();
//! let web1 = lab.host("web1");
//! lab.command("ssh").arg("-F").arg(lab.ssh_config()).args(["web1", "touch /x"]).status().unwrap();
//! web1.sh("test -e /x");
//! ```

mod authority;
mod cache;
mod cluster;
mod directory;
mod guest;
mod guest_agent;
mod host;
mod keeper;
mod process;
mod relay;
mod servers;

use std::ffi::OsStr;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::AtomicU16;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use authority::{Authority, Credentials};
pub use cache::{part, program, programs};
pub use cluster::{Cluster, ClusterBuilder};
pub use guest::Guest;
pub use host::Host;
pub use process::{Outcome, eventually};
pub use relay::Lockstep;

use directory::Directory;
use host::Init;
use keeper::Keeper;

/// Where every host has etcd, helm and the Kubernetes programs. It is not on the host's `PATH`.
pub const HOST_PROGRAMS: &str = "/opt/lab/bin";

/// A private network, `10.77.0.0/16` and `fd77::/64`, with no way out.
#[derive(Clone)]
pub struct Lab {
    shared: Arc<Shared>,
}

struct Shared {
    keeper: Keeper,
    /// What the hosts boot from.
    root: PathBuf,
    directory: Mutex<Directory>,
    clusters: AtomicU16,
}

impl Lab {
    /// An empty lab. Its hosts run this machine's Debian, or Debian 13 if `$KST_LAB_DEBIAN13` is set.
    #[expect(clippy::new_without_default, reason = "starts processes")]
    pub fn new() -> Lab {
        match std::env::var_os("KST_LAB_DEBIAN13") {
            Some(_) => Lab::debian13(),
            None => Lab::booting(cache::locate().root.clone()),
        }
    }

    /// A lab whose hosts run Debian 13, with the packages of `packages/debian13.txt`.
    pub fn debian13() -> Lab {
        Lab::booting(cache::part("debian13"))
    }

    /// A lab for comparing tools. Its hosts also have those of `packages/peers*.txt`, which the first call installs,
    /// and keep their files on disk.
    pub fn with_peers() -> Lab {
        Lab::booting(cache::part("peers")).on_disk()
    }

    /// Has the hosts that are yet to boot keep their files on the disk of `/tmp`, so that a read and a sync cost what
    /// they really do.
    pub fn on_disk(self) -> Lab {
        Outcome::of(self.command("umount").arg(self.path().join("memory")), b"").unwrap();
        self
    }

    fn booting(root: PathBuf) -> Lab {
        let keeper = Keeper::start();
        let directory = Mutex::new(Directory::new(keeper.path()));
        Lab {
            shared: Arc::new(Shared {
                keeper,
                root,
                directory,
                clusters: AtomicU16::new(0),
            }),
        }
    }

    /// Boots a Debian host with systemd and sshd. `name` is its host name and its alias in [`Lab::ssh_config`].
    pub fn host(&self, name: &str) -> Host {
        let [host] = self.hosts([name]);
        host
    }

    /// Boots several hosts at the same time.
    pub fn hosts<const N: usize>(&self, names: [&str; N]) -> [Host; N] {
        let mut hosts = self.boot(Init::Systemd, &names).into_iter();
        names.map(|_| hosts.next().unwrap())
    }

    /// Like [`Lab::host`] without systemd: much cheaper, and enough for all but services.
    pub fn light_host(&self, name: &str) -> Host {
        self.boot(Init::Sshd, &[name]).remove(0)
    }

    /// Light hosts named `node001`, `node002` and so on.
    pub fn light_hosts(&self, count: usize) -> Vec<Host> {
        let names: Vec<String> = (1..=count).map(|n| format!("node{n:03}")).collect();
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        self.boot(Init::Sshd, &names)
    }

    /// Starts a virtual machine with Debian's kernel, a disk of its own, and a blank second one, `/dev/vdb`.
    pub fn guest(&self, name: &str) -> Guest {
        Guest::resume(self, name, cache::part("guest"))
    }

    /// The same, with room for a control plane, and with the packages of `packages/node.txt` to install.
    pub fn node_guest(&self, name: &str) -> Guest {
        Guest::resume(self, name, cache::part("node-guest"))
    }

    /// The same, with SELinux enforcing Debian's policy.
    pub fn selinux_guest(&self, name: &str) -> Guest {
        Guest::resume(self, name, cache::part("selinux-guest"))
    }

    fn boot(&self, init: Init, names: &[&str]) -> Vec<Host> {
        let numbers = self.directory().add(names);
        let mut hosts: Vec<Host> = (names.iter().zip(numbers))
            .map(|(name, number)| Host::new(self, init, name, number))
            .collect();
        // A few at a time: a hundred at once would only starve each other.
        for some in hosts.chunks_mut(8) {
            std::thread::scope(|scope| {
                for host in some {
                    scope.spawn(|| host.power_on());
                }
            });
        }
        hosts
    }

    /// Starts etcd and kube-apiserver with a new CA; [`Cluster::builder`] has the choices.
    pub fn cluster(&self) -> Cluster {
        Cluster::builder().start(self)
    }

    /// A command of this machine that runs on the lab's network, resolves its names, and ends with the lab.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        self.enter(&mut command);
        command
    }

    /// Makes an existing command behave like one from [`Lab::command`].
    pub fn enter<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        self.shared.keeper.enter(command)
    }

    /// Runs `script` with the real ssh, as `target` (`web1`, `deploy@web1`).
    pub fn ssh(&self, target: &str, script: &str) -> Outcome {
        let mut ssh = self.command("ssh");
        ssh.arg("-F").arg(self.ssh_config());
        Outcome::of(ssh.args(["--", target, script]), b"")
    }

    /// Runs `work` on a thread inside the lab's network. Sockets that it opens stay in that network, as do the
    /// threads and processes that it starts. Host names do not resolve there: use addresses.
    pub fn within<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        std::thread::scope(|scope| {
            let thread = scope.spawn(|| {
                self.shared.keeper.join_network();
                work()
            });
            thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// A listener on a free port of [`Lab::address`], which hosts can reach.
    pub fn listen(&self) -> TcpListener {
        self.within(|| TcpListener::bind((self.address(), 0)).unwrap())
    }

    /// The address of the test itself. Hosts know it as `lab`, and route through it by default.
    pub fn address(&self) -> Ipv4Addr {
        directory::address(1)
    }

    /// A private directory that goes with the lab.
    pub fn path(&self) -> &Path {
        self.shared.keeper.path()
    }

    /// For `ssh -F` and `kst --ssh-config`: logs in as root unless told otherwise, and checks host keys strictly.
    pub fn ssh_config(&self) -> PathBuf {
        self.path().join("ssh_config")
    }

    /// The private key that opens every account of every host.
    pub fn ssh_key(&self) -> PathBuf {
        self.path().join("id_ed25519")
    }

    /// Each host's key, under its name and its address.
    pub fn known_hosts(&self) -> PathBuf {
        self.path().join("known_hosts")
    }

    /// Puts `Host` blocks at the top of [`Lab::ssh_config`], where they win over the lab's own settings.
    pub fn configure_ssh(&self, blocks: &str) {
        self.directory().configure_ssh(blocks);
    }

    fn directory(&self) -> MutexGuard<'_, Directory> {
        (self.shared.directory.lock()).unwrap_or_else(PoisonError::into_inner)
    }
}
