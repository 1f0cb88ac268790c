//! Changing users and groups with the shadow utilities.

use async_trait::async_trait;
use kst_core::AbsPath;
use kst_host::{Command, Digest, OutputSink};
use kst_world::{Effects, Failure, HostConnection, Subject, Task};

use super::lookup::{Group, GroupOf, TOPIC, User, UserOf};
use crate::tool::{printed_by, run_if_installed};

/// Stands in a plan for the number that the host is going to choose. It is far above those that hosts give out.
pub fn unassigned_id(name: &str) -> u32 {
    let [a, b, c, ..] = Digest::of(name).0;
    u32::from_be_bytes([0xfe, a, b, c])
}

/// One run of `useradd`, `groupdel` or their like.
pub struct AccountChange {
    command: Command,
    name: String,
    users: Vec<(String, Option<User>)>,
    groups: Vec<(String, Option<Group>)>,
    unsettled: Vec<Subject>,
}

impl AccountChange {
    pub fn new(program: &str, name: &str) -> Self {
        Self {
            command: Command::tool([program]),
            name: name.into(),
            users: Vec::new(),
            groups: Vec::new(),
            unsettled: Vec::new(),
        }
    }

    pub fn flag(self, flag: &str) -> Self {
        Self {
            command: self.command.args([flag]),
            ..self
        }
    }

    pub fn flag_if(self, is_wanted: bool, flag: &str) -> Self {
        if is_wanted { self.flag(flag) } else { self }
    }

    pub fn option(self, option: &str, value: Option<impl ToString>) -> Self {
        match value {
            Some(value) => self.flag(option).flag(&value.to_string()),
            None => self,
        }
    }

    /// What the user will be afterwards.
    pub fn leaving_user(mut self, name: &str, user: Option<User>) -> Self {
        self.users.push((name.into(), user));
        self
    }

    pub fn leaving_group(mut self, name: &str, group: Option<Group>) -> Self {
        self.groups.push((name.into(), group));
        self
    }

    /// It creates, removes or hands over files in this directory.
    pub fn reaching(mut self, home: AbsPath) -> Self {
        self.unsettled.push(Subject::Tree(home));
        self
    }

    /// Whether the group of the user's name goes too is up to the host's settings.
    pub fn reaching_own_group(mut self) -> Self {
        self.unsettled
            .push(Subject::Thing(TOPIC, self.name.clone()));
        self
    }

    pub fn reaching_all_users(mut self) -> Self {
        self.unsettled.push(Subject::Topic(TOPIC));
        self
    }
}

#[async_trait]
impl Task for AccountChange {
    async fn perform(&self, connection: &HostConnection, _: OutputSink<'_>) -> Result<(), Failure> {
        let program = format!("`{}`", self.command.argv.first().map_or("", String::as_str));
        let missing = || {
            Failure::new(format!(
                "{program} is missing; install the package `shadow` or `passwd` first"
            ))
        };
        let output =
            run_if_installed(connection, self.command.clone().args(["--", &self.name])).await?;
        printed_by(&program, &output.ok_or_else(missing)?).map(drop)
    }

    fn effects(&self, effects: &mut Effects) {
        effects.refresh(Subject::Topic(TOPIC));
        for file in [
            "/etc/passwd",
            "/etc/group",
            "/etc/shadow",
            "/etc/gshadow",
            "/etc/subuid",
            "/etc/subgid",
        ] {
            effects.refresh(Subject::Path(AbsPath::fixed(file)));
        }
        self.unsettled
            .iter()
            .cloned()
            .for_each(|subject| effects.unsettle(subject));
        for (name, user) in &self.users {
            for key in user
                .iter()
                .map(|user| user.uid.to_string())
                .chain([name.clone()])
            {
                effects.assume(UserOf(key), user.clone());
            }
        }
        for (name, group) in &self.groups {
            for key in group
                .iter()
                .map(|group| group.gid.to_string())
                .chain([name.clone()])
            {
                effects.assume(GroupOf(key), group.clone());
            }
        }
    }
}

/// Writes a user's keys as that user, so that no link in their home can lead kst to a file that is not theirs.
pub struct WriteKeys {
    pub user: String,
    pub path: AbsPath,
    pub content: String,
}

#[async_trait]
impl Task for WriteKeys {
    async fn perform(&self, connection: &HostConnection, _: OutputSink<'_>) -> Result<(), Failure> {
        // The size shows whether all the text arrived: input that is cut off also just ends.
        const SCRIPT: &str = r#"umask 077; mkdir -p "${1%/*}"; rm -f "$1.kst"; cat > "$1.kst"
            test $(wc -c < "$1.kst") = "$2"; sync "$1.kst" 2>/dev/null || sync; mv -f "$1.kst" "$1""#;
        let argv = [
            "sh",
            "-ec",
            SCRIPT,
            "sh",
            &self.path.to_string(),
            &self.content.len().to_string(),
        ]
        .map(String::from);
        let command = Command {
            user: Some(self.user.clone()),
            cwd: Some(AbsPath::root()),
            stdin: self.content.clone().into(),
            ..Command::tool(argv)
        };
        printed_by(
            &format!("writing {}", self.path),
            &connection.host.run(command, None).await??,
        )
        .map(drop)
    }

    fn effects(&self, effects: &mut Effects) {
        self.path
            .parent()
            .into_iter()
            .for_each(|directory| effects.unsettle(Subject::Tree(directory)));
    }
}
