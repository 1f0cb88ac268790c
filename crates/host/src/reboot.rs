//! A connection that outlasts a reboot of its host.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use kst_core::{AbsPath, Facts, duration, locked};
use tokio::sync::RwLock;
use tokio::time::{sleep, timeout};

use super::{
    Access, Account, Answer, Changes, Command, ErrorKind, Host, HostError, KeyRequest, LinkError,
    Op, Output, OutputSink, Probe, Replies, Reply, Route, Running, Stopped, Stream, Watched,
    back_end,
};

const BETWEEN_LOGINS: Duration = Duration::from_secs(2);
/// `reboot` itself may be ended by the SIGHUP or SIGTERM of the shutdown.
const REBOOT_HAS_BEGUN: [i32; 3] = [0, 129, 143];

pub struct Rebootable {
    route: Route,
    access: Access,
    /// Answers what does not change.
    first: Arc<dyn Host>,
    /// Locked during a reboot, so that the calls of other hosts wait for it instead of failing.
    current: RwLock<Arc<dyn Host>>,
    /// Each state directory with its holder, to be locked again after a reboot.
    locks: Mutex<Vec<(AbsPath, String)>>,
}

impl Rebootable {
    pub async fn connect(route: &Route, access: &Access) -> Result<Self, LinkError> {
        let first = back_end::start(route, access).await?;
        Ok(Self {
            route: route.clone(),
            access: access.clone(),
            current: RwLock::new(first.clone()),
            first,
            locks: Mutex::default(),
        })
    }

    async fn current(&self) -> Arc<dyn Host> {
        self.current.read().await.clone()
    }

    /// Logs in if the host has booted again. The error says what is still in the way.
    async fn log_in_after(&self, old_boot: &[u8]) -> Result<Arc<dyn Host>, String> {
        let host = back_end::start(&self.route, &self.access).await;
        let host = host.map_err(|error| error.0)?;
        let obstacle = match self.resume(&*host, old_boot).await {
            Ok(Ok(())) => return Ok(host),
            Ok(Err(error)) => error.message,
            Err(error) => error.0,
        };
        host.close().await;
        Err(obstacle)
    }

    async fn resume(&self, host: &dyn Host, old_boot: &[u8]) -> Reply<()> {
        match boot_id(host).await? {
            Ok(boot) if boot != old_boot => {}
            Ok(_) => {
                return Ok(Err(HostError::new(
                    ErrorKind::Other,
                    "it has not gone down",
                )));
            }
            Err(error) => return Ok(Err(error)),
        }
        // sshd is up before most services are. Without systemd there is nothing to ask.
        let booted = Command::tool(["systemctl", "is-system-running", "--wait"]);
        _ = host.run(booted, None).await?;
        let locks = locked(&self.locks).clone();
        for (state_dir, holder) in locks {
            if let Err(error) = host.lock(&state_dir, &holder).await? {
                return Ok(Err(error));
            }
        }
        Ok(Ok(()))
    }
}

async fn boot_id(host: &dyn Host) -> Reply<Vec<u8>> {
    let probe = Probe::Read {
        path: AbsPath::fixed("/proc/sys/kernel/random/boot_id"),
        limit: 64,
    };
    match host.probe(vec![probe]).await?.pop() {
        Some(Ok(Answer::Bytes(id))) => Ok(Ok(id)),
        Some(Err(error)) => Ok(Err(error)),
        _ => Err(LinkError::protocol()),
    }
}

/// A link that is lost meanwhile is no failure.
async fn begin_reboot(host: &dyn Host) -> Result<(), HostError> {
    let Ok(ended) = host.run(Command::tool(["reboot"]), None).await else {
        return Ok(());
    };
    let Output { code, stderr, .. } = ended?;
    if REBOOT_HAS_BEGUN.contains(&code) {
        return Ok(());
    }
    Err(HostError {
        output: String::from_utf8_lossy(&stderr).into_owned(),
        ..HostError::new(ErrorKind::Other, format!("`reboot` exited with {code}"))
    })
}

#[async_trait]
impl Host for Rebootable {
    fn account(&self) -> &Account {
        self.first.account()
    }

    fn most_jobs(&self) -> usize {
        self.first.most_jobs()
    }

    fn fallback_reason(&self) -> Option<&str> {
        self.first.fallback_reason()
    }

    async fn facts(&self) -> Reply<Facts> {
        self.current().await.facts().await
    }

    async fn lock(&self, state_dir: &AbsPath, holder: &str) -> Reply<()> {
        let taken = self.current().await.lock(state_dir, holder).await?;
        Ok(taken.inspect(|()| locked(&self.locks).push((state_dir.clone(), holder.into()))))
    }

    async fn unlock(&self) -> Reply<()> {
        locked(&self.locks).clear();
        self.current().await.unlock().await
    }

    async fn keys(&self, requests: Vec<KeyRequest>) -> Replies<Vec<u8>> {
        self.current().await.keys(requests).await
    }

    async fn serve(&self, port: u16, pages: Vec<(String, String)>) -> Reply<Running> {
        self.current().await.serve(port, pages).await
    }

    async fn watch(&self, watched: &[Watched]) -> Reply<Changes> {
        self.current().await.watch(watched).await
    }

    async fn probe(&self, probes: Vec<Probe>) -> Result<Vec<Result<Answer, HostError>>, LinkError> {
        self.current().await.probe(probes).await
    }

    async fn apply(&self, ops: Vec<Op>) -> Result<Result<(), Stopped>, LinkError> {
        self.current().await.apply(ops).await
    }

    async fn run(&self, command: Command, live: Option<OutputSink<'_>>) -> Reply<Output> {
        self.current().await.run(command, live).await
    }

    async fn connect(&self, name: &str, port: u16) -> Reply<Box<dyn Stream>> {
        self.current().await.connect(name, port).await
    }

    async fn reboot(&self, time_limit: Duration) -> Reply<()> {
        if self.route == Route::Local {
            return Ok(Err(HostError::cannot_reboot()));
        }
        let mut current = self.current.write().await;
        let old_boot = match boot_id(&**current).await? {
            Ok(id) => id,
            Err(error) => return Ok(Err(error)),
        };
        let mut obstacle = "`reboot` has not returned".to_owned();
        // The old connection stays until there is a new one, so a host that does not go down remains locked and usable.
        let reboot = async {
            begin_reboot(&**current).await?;
            obstacle = "it has not finished booting".to_owned();
            loop {
                sleep(BETWEEN_LOGINS).await;
                match self.log_in_after(&old_boot).await {
                    Ok(host) => return Ok(host),
                    Err(latest) => obstacle = latest,
                }
            }
        };
        let host = match timeout(time_limit, reboot).await {
            Ok(Ok(host)) => host,
            Ok(Err(error)) => return Ok(Err(error)),
            Err(_) => {
                let time_limit = duration::format(time_limit);
                let message = format!("the host did not come back within {time_limit}: {obstacle}");
                return Ok(Err(HostError::new(ErrorKind::TimedOut, message)));
            }
        };
        std::mem::replace(&mut *current, host).close().await;
        Ok(Ok(()))
    }

    async fn close(&self) {
        self.current().await.close().await;
    }
}
