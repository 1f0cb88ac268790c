//! Changing users and groups with the shadow utilities, or else with BusyBox's commands.

use std::any::Any;

use async_trait::async_trait;
use kst_core::AbsPath;
use kst_host::{Command, Digest, OutputSink};
use kst_world::{Effects, Failure, HostConnection, Lock, Subject, Task};

use super::lookup::{Group, GroupOf, TOPIC, User, UserOf};
use crate::tool::printed_by;

/// What the shadow utilities write.
const DATABASES: [&str; 6] = [
    "/etc/passwd",
    "/etc/group",
    "/etc/shadow",
    "/etc/gshadow",
    "/etc/subuid",
    "/etc/subgid",
];
/// What they only read.
const SETTINGS: [&str; 4] = [
    "/etc/skel",
    "/etc/login.defs",
    "/etc/default/useradd",
    "/etc/nsswitch.conf",
];
/// Keeps a script far below the limit on one argument.
const MOST_IN_ONE_SCRIPT: usize = 100;
const COMMAND_NOT_FOUND: i32 = 127;
const FOR_BUSYBOX: &str = include_str!("busybox.sh");

/// What every change to a user or a group holds.
pub fn locks() -> impl Iterator<Item = Lock> {
    let files = DATABASES.into_iter().chain(SETTINGS);
    files
        .map(|file| Lock::Path(AbsPath::fixed(file)))
        .chain([Lock::Accounts])
}

/// Stands for the number that the host is going to choose. It is far above those that hosts give out.
pub fn unassigned_id(name: &str) -> u32 {
    let [a, b, c, ..] = Digest::of(name).0;
    u32::from_be_bytes([0xfe, a, b, c])
}

/// One run of `useradd`, `groupdel` or their like.
pub struct AccountChange {
    program: &'static str,
    options: Vec<String>,
    name: String,
    users: Vec<(String, Option<User>)>,
    groups: Vec<(String, Option<Group>)>,
    uncertain: Vec<Subject>,
}

impl AccountChange {
    pub fn new(program: &'static str, name: &str) -> Self {
        Self {
            program,
            options: Vec::new(),
            name: name.into(),
            users: Vec::new(),
            groups: Vec::new(),
            uncertain: Vec::new(),
        }
    }

    pub fn flag(mut self, flag: &str) -> Self {
        self.options.push(flag.into());
        self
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
    pub fn resulting_user(mut self, name: &str, user: Option<User>) -> Self {
        self.users.push((name.into(), user));
        self
    }

    pub fn resulting_group(mut self, name: &str, group: Option<Group>) -> Self {
        self.groups.push((name.into(), group));
        self
    }

    /// It creates, removes or hands over files in this directory.
    pub fn touching(mut self, home: AbsPath) -> Self {
        self.uncertain.push(Subject::Tree(home));
        self
    }

    /// Whether the group of the user's name goes too is up to the host's settings.
    pub fn touching_own_group(mut self) -> Self {
        self.uncertain
            .push(Subject::Thing(TOPIC, self.name.clone()));
        self
    }

    pub fn touching_all_users(mut self) -> Self {
        self.uncertain.push(Subject::Topic(TOPIC));
        self
    }

    /// A line of a script that ends the script if it fails, and else ends its output with a NUL.
    fn script_line(&self) -> Result<String, Failure> {
        let words = self
            .options
            .iter()
            .map(String::as_str)
            .chain(["--", &self.name]);
        let arguments = shlex::try_join(words).map_err(|error| Failure::new(error.to_string()))?;
        Ok(format!(
            "{} {arguments} 2>&1 || exit; printf '\\0'\n",
            self.program
        ))
    }

    fn failure(&self, code: i32, output: &str) -> Failure {
        let program = self.program;
        if code == COMMAND_NOT_FOUND {
            return Failure::new(format!(
                "`{program}` is missing; install the package `shadow` or `passwd` first"
            ));
        }
        Failure::new(format!("`{program}` exited with {code}")).quoting(output)
    }

    /// Makes the changes in one round trip, up to the first that fails. Gives a result for each that was tried.
    async fn run_all(
        changes: &[&Self],
        connection: &HostConnection,
    ) -> Result<Vec<Result<(), Failure>>, Failure> {
        let lines = changes
            .iter()
            .map(|change| change.script_line())
            .collect::<Result<String, _>>()?;
        let script = format!(
            "if ! command -v useradd >/dev/null && readlink \"$(command -v adduser)\" | grep -q busybox; then\n{FOR_BUSYBOX}fi\n{lines}"
        );
        tracing::info!("running {} commands that change accounts", changes.len());
        let output = connection
            .host
            .run(Command::tool(["sh", "-c", &script]), None)
            .await??;
        let text = String::from_utf8_lossy(&output.stdout);
        let succeeded = text.matches('\0').count().min(changes.len());
        let mut results = vec![Ok(()); succeeded];
        if let Some(failed) = changes.get(succeeded) {
            let said = text.rsplit('\0').next().unwrap_or_default();
            results.push(Err(failed.failure(output.code, said)));
        }
        Ok(results)
    }
}

#[async_trait]
impl Task for AccountChange {
    async fn perform(&self, connection: &HostConnection, _: OutputSink<'_>) -> Result<(), Failure> {
        Self::run_all(&[self], connection)
            .await?
            .into_iter()
            .collect()
    }

    async fn perform_with(
        &self,
        following: &[&dyn Task],
        connection: &HostConnection,
        _: OutputSink<'_>,
    ) -> Vec<Result<(), Failure>> {
        let following = following
            .iter()
            .map_while(|task| (*task as &dyn Any).downcast_ref::<Self>());
        let changes: Vec<_> = [self]
            .into_iter()
            .chain(following)
            .take(MOST_IN_ONE_SCRIPT)
            .collect();
        Self::run_all(&changes, connection)
            .await
            .unwrap_or_else(|failure| vec![Err(failure)])
    }

    fn effects(&self, effects: &mut Effects) {
        effects.refresh(Subject::Topic(TOPIC));
        for file in DATABASES {
            effects.refresh(Subject::Path(AbsPath::fixed(file)));
        }
        self.uncertain
            .iter()
            .cloned()
            .for_each(|subject| effects.mark_uncertain(subject));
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

/// Sets the password field of `/etc/shadow`. `usermod` would take it as an argument, which others can see.
pub struct SetPassword {
    pub user: String,
    pub field: String,
}

#[async_trait]
impl Task for SetPassword {
    async fn perform(&self, connection: &HostConnection, _: OutputSink<'_>) -> Result<(), Failure> {
        let command = Command {
            stdin: format!("{}:{}\n", self.user, self.field).into(),
            ..Command::tool(["chpasswd", "-e"])
        };
        printed_by("`chpasswd`", &connection.host.run(command, None).await??).map(drop)
    }

    fn effects(&self, effects: &mut Effects) {
        effects.refresh(Subject::Path(AbsPath::fixed("/etc/shadow")));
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
            .for_each(|directory| effects.mark_uncertain(Subject::Tree(directory)));
    }
}
