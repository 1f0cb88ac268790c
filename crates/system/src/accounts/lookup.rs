//! Looking up users and groups through the host's name service.

use std::collections::HashMap;

use kst_core::AbsPath;
use kst_host::{Answer, Command, Probe};
use kst_world::{Failure, Fetched, HostConnection, Observation, Touched};

use crate::tool::{printed_by, run_if_installed};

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
    /// Reads a line of /etc/passwd.
    pub fn parse(line: &str) -> Option<Self> {
        let [name, _, uid, gid, _, home, shell] = line.split(':').collect::<Vec<_>>()[..] else {
            return None;
        };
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
        let (name, gid, members) = match line.split(':').collect::<Vec<_>>()[..] {
            [name, _, gid, members] => (name, gid, members),
            // musl's `getent` leaves out an empty list of members.
            [name, _, gid] => (name, gid, ""),
            _ => return None,
        };
        Some(Self {
            name: name.into(),
            gid: gid.parse().ok()?,
            members: members.split_terminator(',').map(String::from).collect(),
        })
    }
}

impl Observation for UserOf {
    type Output = Option<User>;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Option<User>> {
        let keys = batch.iter().map(|Self(key)| key.as_str()).collect();
        look_up(connection, "passwd", keys, User::parse).await
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.thing(TOPIC, &self.0) || touched.path(&AbsPath::fixed("/etc/passwd"))
    }
}

impl Observation for GroupOf {
    type Output = Option<Group>;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Option<Group>> {
        let keys = batch.iter().map(|Self(key)| key.as_str()).collect();
        look_up(connection, "group", keys, Group::parse).await
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.thing(TOPIC, &self.0) || touched.path(&AbsPath::fixed("/etc/group"))
    }
}

async fn look_up<T>(
    connection: &HostConnection,
    database: &str,
    keys: Vec<&str>,
    parse: fn(&str) -> Option<T>,
) -> Fetched<Option<T>> {
    let text = match getent(connection, database, &keys).await? {
        Some(text) => text,
        None => String::from_utf8_lossy(&read_database(connection, database).await?).into_owned(),
    };
    let records = by_key(&text);
    Ok(keys
        .iter()
        .map(|key| Ok(records.get(key).and_then(|line| parse(line))))
        .collect())
}

/// Both databases have the name first and the number third.
fn by_key(text: &str) -> HashMap<&str, &str> {
    let mut records = HashMap::new();
    for line in text.lines() {
        for key in line.split(':').step_by(2).take(2) {
            records.entry(key).or_insert(line);
        }
    }
    records
}

/// The lines of those keys that exist; none if the host has no `getent`.
async fn getent(
    connection: &HostConnection,
    database: &str,
    keys: &[&str],
) -> Result<Option<String>, Failure> {
    const SOME_KEY_MISSING: i32 = 2;
    // musl's `getent` stops at the first unknown key. Root's number comes last to show whether this one went on.
    let keys: Vec<_> = keys
        .iter()
        .copied()
        .filter(|key| !key.starts_with('-'))
        .collect();
    let command = Command::tool(["getent", database])
        .args(keys.iter().copied())
        .args(["0"]);
    let Some(output) = run_if_installed(connection, command).await? else {
        return Ok(None);
    };
    if !matches!(output.code, 0 | SOME_KEY_MISSING) {
        return Err(Failure::exited("`getent`", &output));
    }
    let mut text = String::from_utf8_lossy(&output.stdout).into_owned();
    let (records, answered) = (by_key(&text), text.lines().count());
    let has_stopped = keys.iter().position(|key| !records.contains_key(key)) == Some(answered);
    if has_stopped && let Some(rest @ [_, ..]) = keys.get(answered + 1..) {
        let script = format!(
            r#"for key; do getent {database} "$key" || [ $? = {SOME_KEY_MISSING} ] || exit; done"#
        );
        let singly = Command::tool(["sh", "-c", &script, "sh"]).args(rest.iter().copied());
        text += &printed_by("`getent`", &connection.host.run(singly, None).await??)?;
    }
    Ok(Some(text))
}

/// A host without `getent` has no name service but its files.
async fn read_database(connection: &HostConnection, database: &str) -> Result<Vec<u8>, Failure> {
    let probe = Probe::Read {
        path: AbsPath::fixed("/etc").join(database),
        limit: 64 << 20,
    };
    match connection
        .host
        .probe(vec![probe])
        .await?
        .pop()
        .transpose()?
    {
        Some(Answer::Bytes(bytes)) => Ok(bytes),
        _ => Err(Failure::new(format!("cannot read /etc/{database}"))),
    }
}
