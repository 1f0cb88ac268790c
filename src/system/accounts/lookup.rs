//! Looking up users and groups through the host's name service.

use std::collections::HashMap;

use crate::base::AbsPath;
use crate::host::{Answer, Command, Probe};
use crate::system::tool::run_if_installed;
use crate::world::{Failure, Fetched, Observation, Site, Touched};

/// What a task that changes users or groups touches.
pub(super) const TOPIC: &str = "accounts";

/// A user, by name or by number.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct UserOf(pub String);

/// A group, by name or by number.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct GroupOf(pub String);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct User {
    pub name: String,
    pub uid: u32,
    pub gid: u32,
    pub home: String,
    pub shell: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Group {
    pub name: String,
    pub gid: u32,
    pub members: Vec<String>,
}

impl User {
    fn parse(line: &str) -> Option<Self> {
        let [name, _, uid, gid, _, home, shell] = line.split(':').collect::<Vec<_>>()[..] else { return None };
        Some(Self {
            name: name.into(),
            uid: uid.parse().ok()?,
            gid: gid.parse().ok()?,
            home: home.into(),
            shell: shell.into(),
        })
    }
}

impl Group {
    /// Reads a line of /etc/group.
    pub fn parse(line: &str) -> Option<Self> {
        let [name, _, gid, members] = line.split(':').collect::<Vec<_>>()[..] else { return None };
        Some(Self {
            name: name.into(),
            gid: gid.parse().ok()?,
            members: members.split_terminator(',').map(String::from).collect(),
        })
    }
}

impl Observation for UserOf {
    type Output = Option<User>;

    async fn fetch(batch: &[Self], site: &Site) -> Fetched<Option<User>> {
        let keys = batch.iter().map(|Self(key)| key.as_str()).collect();
        look_up(site, "passwd", keys, User::parse).await
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.thing(TOPIC, &self.0) || touched.path(&AbsPath::fixed("/etc/passwd"))
    }
}

impl Observation for GroupOf {
    type Output = Option<Group>;

    async fn fetch(batch: &[Self], site: &Site) -> Fetched<Option<Group>> {
        let keys = batch.iter().map(|Self(key)| key.as_str()).collect();
        look_up(site, "group", keys, Group::parse).await
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.thing(TOPIC, &self.0) || touched.path(&AbsPath::fixed("/etc/group"))
    }
}

/// Both databases have the name first and the number third.
async fn look_up<T>(site: &Site, database: &str, keys: Vec<&str>, parse: fn(&str) -> Option<T>) -> Fetched<Option<T>> {
    const SOME_KEY_MISSING: i32 = 2;
    let command = Command::tool(["getent", database]).args(keys.iter().copied().filter(|key| !key.starts_with('-')));
    let bytes = match run_if_installed(site, command).await? {
        Some(output) if matches!(output.code, 0 | SOME_KEY_MISSING) => output.stdout,
        Some(output) => return Err(Failure::exited("`getent`", &output)),
        None => read_database(site, database).await?,
    };
    let text = String::from_utf8_lossy(&bytes);
    let mut records = HashMap::new();
    for line in text.lines() {
        for key in line.split(':').step_by(2).take(2) {
            records.entry(key).or_insert(line);
        }
    }
    Ok(keys.iter().map(|key| Ok(records.get(key).and_then(|line| parse(line)))).collect())
}

/// A host without `getent` has no name service but its files.
async fn read_database(site: &Site, database: &str) -> Result<Vec<u8>, Failure> {
    let probe = Probe::Read { path: AbsPath::fixed("/etc").join(database), limit: 64 << 20 };
    match site.host.probe(vec![probe]).await?.pop().transpose()? {
        Some(Answer::Bytes(bytes)) => Ok(bytes),
        _ => Err(Failure::new(format!("cannot read /etc/{database}"))),
    }
}
