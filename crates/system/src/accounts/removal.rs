//! Removing a user. `userdel` refuses one that has processes, so the account is locked first.

use async_trait::async_trait;
use futures_util::future::join_all;
use kst_core::AbsPath;
use kst_host::{Command, Op, OutputSink};
use kst_world::{
    Effects, Failure, Fetched, HostConnection, Observation, Record, Subject, Task, Touched,
};
use serde::{Deserialize, Serialize};

use super::{AccountChange, User};
use crate::tool::printed_by;

/// Defines `processes`, which lists those of the uid `$1`. One with another root is a container's, which `userdel`
/// ignores too: there the number means somebody else.
const PROCESSES: &str = r#"uid=$1; cd /proc
processes() {
    for status in $(printf '%s\n' [0-9]*/status | xargs grep -sl "^Uid:[[:space:]]*$uid[[:space:]]"); do
        if [ "${status%/*}/root" -ef / ]; then echo "${status%/*}"; fi
    done
}"#;

/// Prints how many there are, and then the uid of each process from which the script descends.
const COUNT_AND_ANCESTORS: &str = r#"processes | wc -l; pid=$$
while [ "${pid:-0}" -gt 0 ]; do
    sed -n 's/^Uid:[[:space:]]*\([0-9]*\).*/\1/p' "$pid/status"; pid=$(sed -n 's/^PPid:[[:space:]]*//p' "$pid/status")
done; true"#;

const END_PROCESSES: &str = r#"for signal in TERM 0 0 0 0 KILL KILL KILL; do
    pids=$(processes); [ -n "$pids" ] || break
    kill -$signal $pids 2>/dev/null; sleep 1
done"#;

/// Both run as the user, in whose home a link may lead anywhere. `$1` is the home.
const REVOKE_KEYS: &str = r#"cd "$1/.ssh" || exit 0
for file in authorized_keys authorized_keys2; do [ ! -f $file ] || mv -f $file $file.revoked; done"#;
const RESTORE_KEYS: &str = r#"cd "$1/.ssh" || exit 0
for file in authorized_keys authorized_keys2; do [ -e $file ] || [ ! -f $file.revoked ] || mv $file.revoked $file; done"#;

/// What runs under a uid.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ProcessesOf(pub u32);

#[derive(Debug)]
pub struct Processes {
    pub any: bool,
    /// Whether this is the account that kst has logged in with, before any sudo.
    pub include_own_login: bool,
}

fn with_processes(script: &str, uid: u32) -> Command {
    Command::tool([
        "sh",
        "-c",
        &format!("{PROCESSES}\n{script}"),
        "sh",
        &uid.to_string(),
    ])
}

impl Observation for ProcessesOf {
    type Output = Processes;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Processes> {
        let ask = async |&Self(uid): &Self| {
            let output = connection
                .host
                .run(with_processes(COUNT_AND_ANCESTORS, uid), None)
                .await??;
            let text = printed_by("listing the processes", &output)?;
            let mut numbers = text
                .split_whitespace()
                .filter_map(|word| word.parse::<u32>().ok());
            let any = numbers.next() > Some(0);
            let login = numbers.rfind(|&ancestor| ancestor != 0).unwrap_or(0);
            Ok(Processes {
                any,
                include_own_login: login == uid,
            })
        };
        Ok(join_all(batch.iter().map(ask)).await)
    }

    /// They come and go by themselves, so [`RemoveUser`] does not rely on the count.
    fn is_stale(&self, _: &Touched) -> bool {
        false
    }
}

/// How an account was before kst locked it. On record until the user is gone, or is wanted again.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LoginLock {
    pub uid: u32,
    password_was_locked: bool,
    /// In days, as /etc/shadow has it; empty for never.
    expiry: String,
}

impl LoginLock {
    pub fn record(state_dir: &AbsPath, user: &str) -> Record<Self> {
        Record::new(state_dir, "locked-users", user)
    }

    /// None for a user that has no line in /etc/shadow, and so cannot be locked.
    async fn read(connection: &HostConnection, user: &User) -> Result<Option<Self>, Failure> {
        // No password's hash leaves the host.
        let command = Command::tool(["sed", "-E", r"s/^([^:]*:!?)[^:]*/\1/", "/etc/shadow"]);
        let output = connection.host.run(command, None).await??;
        let text = String::from_utf8_lossy(&output.stdout);
        Ok(text
            .lines()
            .find_map(|line| match line.split(':').collect::<Vec<_>>()[..] {
                [name, password, _, _, _, _, _, expiry, ..] if name == user.name => Some(Self {
                    uid: user.uid,
                    password_was_locked: password == "!",
                    expiry: expiry.into(),
                }),
                _ => None,
            }))
    }
}

/// A file that cannot be moved is no reason to stop: the account's expiry keeps its keys out as well.
async fn move_keys(connection: &HostConnection, user: &User, script: &str) -> Result<(), Failure> {
    let command = Command {
        user: Some(user.name.clone()),
        cwd: Some(AbsPath::root()),
        ..Command::tool(["sh", "-c", script, "sh", &user.home])
    };
    _ = connection.host.run(command, None).await?;
    Ok(())
}

fn key_directory(user: &User) -> Subject {
    Subject::Tree(AbsPath::root().join(&user.home).join(".ssh"))
}

pub struct RemoveUser {
    pub user: User,
    pub record: Record<LoginLock>,
    /// Whether an earlier run has left a [`LoginLock`].
    pub is_locked: bool,
    /// Whether another account has the same uid, and so the same processes and perhaps the same keys.
    pub shares_uid: bool,
    pub ends_processes: bool,
    pub userdel: AccountChange,
}

impl RemoveUser {
    /// Returns whether the account could be locked.
    async fn lock(
        &self,
        connection: &HostConnection,
        live: OutputSink<'_>,
    ) -> Result<bool, Failure> {
        let Self { user, .. } = self;
        let Some(before) = LoginLock::read(connection, user).await? else {
            return Ok(false);
        };
        if !self.is_locked {
            connection
                .apply(vec![self.record.write(&before), Op::Barrier])
                .await?;
        }
        if !self.shares_uid {
            move_keys(connection, user, REVOKE_KEYS).await?;
        }
        // With PAM, a locked password lets keys and certificates in. An expired account does not.
        AccountChange::new("usermod", &user.name)
            .flag("--lock")
            .flag("--expiredate=1")
            .perform(connection, live)
            .await?;
        Ok(true)
    }
}

#[async_trait]
impl Task for RemoveUser {
    async fn perform(
        &self,
        connection: &HostConnection,
        live: OutputSink<'_>,
    ) -> Result<(), Failure> {
        let Self { user, .. } = self;
        let is_locked = self.lock(connection, live).await?;
        if self.ends_processes && !self.shares_uid {
            connection
                .run(with_processes(END_PROCESSES, user.uid), None)
                .await?;
        }
        if let Err(mut failure) = self.userdel.perform(connection, live).await {
            if is_locked {
                failure.message = format!(
                    "`{}` is locked and cannot log in, but {}",
                    user.name, failure.message
                );
            }
            if failure.output.contains("currently") && !self.ends_processes {
                failure.message += "; end its processes, or set `force = true`";
            }
            return Err(failure);
        }
        connection.apply(vec![self.record.remove()]).await
    }

    fn effects(&self, effects: &mut Effects) {
        self.userdel.effects(effects);
        effects.refresh(Subject::Path(self.record.path.clone()));
        effects.refresh(key_directory(&self.user));
    }
}

/// Takes back the [`LoginLock`] of a user that is wanted again.
pub struct Unlock {
    pub user: User,
    pub before: LoginLock,
}

impl Unlock {
    fn usermod(&self) -> AccountChange {
        let usermod = AccountChange::new("usermod", &self.user.name)
            .option("--expiredate", Some(&self.before.expiry));
        usermod.flag_if(!self.before.password_was_locked, "--unlock")
    }
}

#[async_trait]
impl Task for Unlock {
    async fn perform(
        &self,
        connection: &HostConnection,
        live: OutputSink<'_>,
    ) -> Result<(), Failure> {
        self.usermod().perform(connection, live).await?;
        move_keys(connection, &self.user, RESTORE_KEYS).await
    }

    fn effects(&self, effects: &mut Effects) {
        self.usermod().effects(effects);
        effects.refresh(key_directory(&self.user));
    }
}
