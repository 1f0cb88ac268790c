//! The connections of one command: opened on first use, and all closed at its end.

use std::collections::{HashMap, HashSet};
use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use futures_util::StreamExt;
use futures_util::future::join_all;
use kst_core::{AbsPath, Diagnostic, Facts, HostName, locked};
use kst_host::{
    Access, AgentDirectory, Custody, ErrorKind, LoginSecrets, Password, Route, SshRoute, Sudo,
};
use kst_inventory::{Inventory, Transport};
use kst_system::controller;
use kst_system::facts::Detail;
use kst_world::{Failure, HostConnection, Shared};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;
use tokio::sync::OnceCell;

use super::flags::Globals;
use super::origin::operator;
use super::pool::Pool;
use crate::report::to_stderr;

pub type Gathered = Result<(Facts, Vec<Failure>), Failure>;

#[derive(Default)]
struct HostEntry {
    connection: OnceCell<Result<Arc<HostConnection>, Failure>>,
    lock: OnceCell<Result<(), Failure>>,
}

pub struct Connections {
    inventory: Arc<Inventory>,
    globals: Globals,
    /// In a pull: this machine, which is the only host that can be reached.
    own_name: Option<HostName>,
    password: Option<Password>,
    login_password: Option<Password>,
    agents: AgentDirectory,
    custody: Arc<Custody>,
    /// The hosts of which the user has been told that they get the shell back end.
    without_agent: Arc<Mutex<HashSet<HostName>>>,
    /// Connections that outlast this object.
    pool: Option<Arc<Pool>>,
    per_run: Arc<Shared>,
    hosts: Mutex<HashMap<HostName, Arc<HostEntry>>>,
}

impl Connections {
    /// Refuses what can be seen to be wrong with the route to any of the targets.
    pub fn new(
        inventory: Arc<Inventory>,
        globals: &Globals,
        targets: &[HostName],
    ) -> Result<Self, Vec<Diagnostic>> {
        let mut connections = Self {
            inventory,
            globals: globals.clone(),
            own_name: targets.first().filter(|_| globals.is_pull).cloned(),
            password: None,
            login_password: None,
            agents: globals.agents().map_err(|error| vec![error])?,
            custody: Arc::new(Custody::new(globals.keys_stay, |line| {
                to_stderr(&format!("note: {line}\n"))
            })),
            without_agent: Arc::default(),
            pool: None,
            per_run: Arc::default(),
            hosts: Mutex::default(),
        };
        controller::set_keyring(&connections.per_run, globals.keyring());
        let mut errors: indexmap::IndexSet<_> = targets
            .iter()
            .filter_map(|host| connections.route_to(host).err())
            .collect();
        if let Some(Err(error)) = globals
            .ssh_config
            .as_ref()
            .filter(|path| *path != "none")
            .map(std::fs::metadata)
        {
            errors.insert(Diagnostic::error(format!(
                "cannot read the file of `--ssh-config`: {error}"
            )));
        }
        if !errors.is_empty() {
            return Err(errors.into_iter().collect());
        }
        let ask = |is_wanted: bool, what: &str| {
            let unread = |error| {
                vec![Diagnostic::error(format!(
                    "cannot read the {what}: {error}"
                ))]
            };
            is_wanted
                .then(|| ask_password(what).map(Password::from).map_err(unread))
                .transpose()
        };
        connections.login_password = ask(globals.ask_password, "SSH password")?;
        connections.password = ask(globals.ask_sudo_password, "sudo password")?;
        Ok(connections)
    }

    /// For another run, which shares the pool's connections and remembers nothing else.
    pub fn over(&self, pool: &Arc<Pool>) -> Self {
        self.for_project(self.inventory.clone(), &self.globals, pool)
    }

    /// The same, after the project has been loaded again. Passwords are not asked for twice.
    pub fn for_project(
        &self,
        inventory: Arc<Inventory>,
        globals: &Globals,
        pool: &Arc<Pool>,
    ) -> Self {
        let per_run = Arc::default();
        controller::set_keyring(&per_run, globals.keyring());
        Self {
            inventory,
            globals: globals.clone(),
            own_name: self.own_name.clone(),
            password: self.password.clone(),
            login_password: self.login_password.clone(),
            agents: self.agents.clone(),
            custody: self.custody.clone(),
            without_agent: self.without_agent.clone(),
            pool: Some(pool.clone()),
            per_run,
            hosts: Mutex::default(),
        }
    }

    pub fn is_alone(&self) -> bool {
        self.own_name.is_some()
    }

    fn route_to(&self, host: &HostName) -> Result<(Route, Access, Option<AbsPath>), Diagnostic> {
        let (connection, globals) = (self.inventory.connection(host)?, &self.globals);
        let route = match connection.transport {
            _ if self.own_name.as_ref() == Some(host) => Route::Local,
            _ if self.is_alone() => return Err(Diagnostic::error("a pull reaches no other host")),
            Transport::Local => Route::Local,
            Transport::Ssh {
                destination,
                options,
            } => Route::Ssh(SshRoute {
                destination,
                options,
            }),
        };
        let sudo_user = globals.sudo_user.clone().or(connection.sudo_user);
        let or_asked =
            |secret: Option<String>| secret.map(Password::from).or(self.login_password.clone());
        let login = LoginSecrets {
            password: or_asked(connection.password),
            passphrase: or_asked(connection.passphrase),
        };
        let sudo = match connection
            .sudo_password
            .map(Password::from)
            .or_else(|| self.password.clone())
        {
            _ if self.is_alone() && sudo_user.is_none() => Sudo::No,
            _ if connection.uses_doas || globals.doas => Sudo::Doas,
            _ if !(connection.escalate
                || globals.sudo
                || globals.ask_sudo_password
                || sudo_user.is_some()) =>
            {
                Sudo::No
            }
            Some(password) => Sudo::Password(password),
            None => Sudo::Passwordless,
        };
        let absolute = |given: &PathBuf| {
            let path = match std::path::absolute(given) {
                Ok(here) if route == Route::Local => here,
                _ => given.clone(),
            };
            AbsPath::new(&path)
                .map_err(|error| Diagnostic::error(format!("`--state-dir` is wrong: {error}")))
        };
        let state_dir = globals.state_dir.as_ref().map(absolute).transpose()?;
        Ok((
            route,
            Access {
                ssh_config: globals.ssh_config.clone(),
                login,
                sudo,
                sudo_user,
                back_end: globals.back_end,
                agents: self.agents.clone(),
                custody: self.custody.clone(),
            },
            state_dir,
        ))
    }

    fn entry(&self, host: &HostName) -> Arc<HostEntry> {
        locked(&self.hosts).entry(host.clone()).or_default().clone()
    }

    /// A host that could not be reached is not tried again.
    pub async fn connection(&self, host: &HostName) -> Result<Arc<HostConnection>, Failure> {
        self.entry(host)
            .connection
            .get_or_init(|| self.open(host, self.pool.as_deref()))
            .await
            .clone()
    }

    /// A connection that is the caller's to close.
    pub async fn connect(&self, host: &HostName) -> Result<Arc<HostConnection>, Failure> {
        self.open(host, None).await
    }

    async fn open(
        &self,
        name: &HostName,
        pool: Option<&Pool>,
    ) -> Result<Arc<HostConnection>, Failure> {
        let (route, access, state_dir) = self
            .route_to(name)
            .map_err(|error| Failure::new(&error.message))?;
        let host = match pool {
            Some(pool) => pool.connect(name, route, &access).await?,
            None => kst_host::connect(&route, &access).await?,
        };
        if let Some(reason) = host.fallback_reason()
            && locked(&self.without_agent).insert(name.clone())
        {
            to_stderr(&format!(
                "note: {name} gets the slower shell back end: {reason}\n"
            ));
        }
        let state_dir = state_dir.unwrap_or_else(|| host.account().state_dir.clone());
        Ok(Arc::new(HostConnection {
            host,
            state_dir,
            per_host: Shared::default(),
            per_run: self.per_run.clone(),
        }))
    }

    pub fn is_local(&self, host: &HostName) -> bool {
        self.route_to(host)
            .is_ok_and(|(route, ..)| route == Route::Local)
    }

    /// The failure is transient if another run has it.
    pub async fn lock(&self, host: &HostName) -> Result<(), Failure> {
        let take = async || {
            let connection = self.connection(host).await?;
            tracing::info!(%host, "taking the lock");
            let taken = connection
                .host
                .lock(&connection.state_dir, &holder())
                .await?;
            taken.map_err(|error| match error.kind {
                ErrorKind::Busy => Failure::transient(error.message),
                _ => error.into(),
            })
        };
        self.entry(host).lock.get_or_init(take).await.clone()
    }

    pub async fn unreachable(&self, hosts: &[HostName]) -> HashSet<HostName> {
        let fails = async |host: &HostName| self.connection(host).await.err().map(|_| host.clone());
        futures_util::stream::iter(hosts)
            .map(fails)
            .buffer_unordered(self.globals.jobs.get())
            .filter_map(std::future::ready)
            .collect()
            .await
    }

    /// The facts of one host, and why any of the `details` is missing from them.
    async fn facts_of(&self, host: &HostName, details: &[&Detail]) -> Gathered {
        let connection = self.connection(host).await?;
        let gathering = join_all(details.iter().map(|detail| detail.gather(&connection)));
        let (facts, values) = tokio::join!(connection.host.facts(), gathering);
        let (mut facts, mut failures) = (facts??, Vec::new());
        for (detail, value) in details.iter().zip(values) {
            match value {
                Ok(value) => facts.details.push((detail.name.into(), value.to_string())),
                Err(failure) => failures.push(failure),
            }
        }
        Ok((facts, failures))
    }

    pub async fn facts(
        &self,
        hosts: Vec<HostName>,
        details: &[&Detail],
    ) -> Vec<(HostName, Gathered)> {
        let gather = async |host: HostName| {
            tracing::info!(%host, "gathering facts");
            let facts = self.facts_of(&host, details).await;
            (host, facts)
        };
        let mut gathered: HashMap<_, _> = futures_util::stream::iter(hosts.clone())
            .map(gather)
            .buffer_unordered(self.globals.jobs.get())
            .collect()
            .await;
        hosts
            .iter()
            .filter_map(|host| gathered.remove_entry(host))
            .collect()
    }

    pub async fn close(&self, host: &HostName) {
        let entry = self.entry(host);
        let Some(Ok(connection)) = entry.connection.get() else {
            return;
        };
        locked(&self.hosts).remove(host);
        if !self
            .pool
            .as_ref()
            .is_some_and(|pool| pool.keeps(host, &connection.host))
        {
            connection.host.close().await;
        } else if entry.lock.initialized() {
            // It fails only with the link, and then the lock is free too.
            _ = connection.host.unlock().await;
        }
    }

    pub async fn close_all(&self) {
        let hosts: Vec<_> = locked(&self.hosts).keys().cloned().collect();
        join_all(hosts.iter().map(|host| self.close(host))).await;
    }
}

fn ask_password(what: &str) -> std::io::Result<String> {
    if std::io::stdin().is_terminal() {
        return rpassword::prompt_password(format!("{what}: "));
    }
    std::io::stdin()
        .lines()
        .next()
        .unwrap_or_else(|| Err(std::io::Error::other("standard input is empty")))
}

/// What the next run is told if it finds the lock taken.
fn holder() -> String {
    let since = OffsetDateTime::now_utc()
        .truncate_to_second()
        .format(&Rfc3339)
        .unwrap_or_default();
    format!(
        "{}, process {}, since {since}",
        operator(),
        std::process::id()
    )
}
