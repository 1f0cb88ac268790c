//! Creating a user, and correcting its entry and its groups.

use std::collections::BTreeSet;

use kst_core::AbsPath;
use kst_core::catalog::Ensure;
use kst_core::value::Value;
use kst_resource::ownership::Principal;
use kst_resource::{Change, Decision};
use kst_system::accounts::{AccountChange, Group, GroupOf, User, unassigned_id};
use kst_world::{Failure, Halt, Touched, View};

use super::login::Login;

pub struct LocalUser {
    pub name: String,
    pub ensure: Ensure,
    pub uid: Option<u32>,
    pub gid: Option<Principal>,
    pub system: bool,
    pub home: Option<AbsPath>,
    pub shell: Option<AbsPath>,
    pub groups: Option<BTreeSet<String>>,
    pub keys: Option<Vec<String>>,
    pub login: Login,
    pub remove_home: bool,
    pub force: bool,
}

impl LocalUser {
    /// The home that it gets if it is new.
    pub fn first_home(&self) -> AbsPath {
        self.home
            .clone()
            .unwrap_or_else(|| default_home(&self.name))
    }

    /// Checks that all its groups exist, and gives the primary one if that is declared.
    pub fn primary_group(&self, view: &View) -> Result<Option<Group>, Halt> {
        let others: Vec<_> = self
            .groups
            .iter()
            .flatten()
            .map(|name| existing_group(view, name.clone()))
            .collect();
        let primary = self
            .gid
            .as_ref()
            .map(|group| existing_group(view, group.to_string()))
            .transpose();
        others
            .into_iter()
            .try_for_each(|other| other.map(drop))
            .and(primary)
    }

    /// From the file that `usermod` edits: memberships from a directory service are not kst's to manage.
    pub fn memberships(&self, view: &View) -> Result<Option<BTreeSet<String>>, Halt> {
        let Some(_) = self.groups else {
            return Ok(None);
        };
        let file = view
            .read(&AbsPath::fixed("/etc/group"))?
            .unwrap_or_default();
        let text = String::from_utf8_lossy(&file);
        let groups = text
            .lines()
            .filter_map(Group::parse)
            .filter(|group| group.members.contains(&self.name));
        // A group that is removed earlier in the run takes its memberships with it.
        let may_be_gone = view.expects(|planned| planned.anything());
        let if_it_remains = |Group { name, .. }| -> Result<Option<String>, Halt> {
            let is_gone = may_be_gone && view.observe(GroupOf(name.clone()))?.is_none();
            Ok((!is_gone).then_some(name))
        };
        // All are asked for before the first `?`, to share a round trip.
        let names: Vec<_> = groups.map(if_it_remains).collect();
        names
            .into_iter()
            .filter_map(Result::transpose)
            .collect::<Result<_, _>>()
            .map(Some)
    }

    pub fn create(
        &self,
        view: &View,
        declared: Option<&Group>,
        decision: &mut Decision,
    ) -> Result<AbsPath, Halt> {
        let (name, home) = (&self.name, self.first_home());
        let namesake = view.observe(GroupOf(name.clone()))?.as_ref();
        let user = User {
            name: name.clone(),
            uid: self.uid.unwrap_or_else(|| unassigned_id(name)),
            gid: declared
                .or(namesake)
                .map_or_else(|| unassigned_id(name), |group| group.gid),
            home: home.to_string(),
            shell: self
                .shell
                .as_ref()
                .map(AbsPath::to_string)
                .unwrap_or_default(),
        };
        decision.create();
        // No password fits `*`. The default, `!`, is a lock to an sshd without PAM, which then refuses keys too.
        let task = AccountChange::new("useradd", name).option("--password", Some("*"));
        let task = self.differences(None, declared, None, task, decision);
        let task = match (declared, namesake) {
            (Some(_), _) => task,
            (None, Some(namesake)) => task.option("--gid", Some(&namesake.name)),
            (None, None) => {
                let group = Group {
                    name: name.clone(),
                    gid: user.gid,
                    members: Vec::new(),
                };
                task.flag("--user-group").resulting_group(name, Some(group))
            }
        };
        // Where a resource makes the home, the plan can be sure of it.
        let wants_home =
            (!self.system || self.home.is_some()) && !view.management(&home).is_claimed();
        let task = if wants_home || self.keys.is_some() {
            task.flag("--create-home").touching(home.clone())
        } else {
            task.flag("--no-create-home")
        };
        decision.task(
            task.flag_if(self.system, "--system")
                .resulting_user(name, Some(user)),
        );
        Ok(home)
    }

    /// Reports each declared attribute that differs, and adds its option to the command.
    fn differences(
        &self,
        current: Option<&User>,
        primary: Option<&Group>,
        memberships: Option<&BTreeSet<String>>,
        mut task: AccountChange,
        decision: &mut Decision,
    ) -> AccountChange {
        let number = |id: u32| Value::Int(id.into());
        let path = |path: &AbsPath| Value::from(path.to_string());
        let list = |names: &BTreeSet<String>| names.iter().map(String::as_str).collect::<Value>();
        let compared = [
            (
                "uid",
                "--uid",
                current.map(|user| number(user.uid)),
                self.uid.map(number),
            ),
            (
                "gid",
                "--gid",
                current.map(|user| number(user.gid)),
                primary.map(|group| number(group.gid)),
            ),
            (
                "home",
                "-d",
                current.map(|user| normal(&user.home)),
                self.home.as_ref().map(path),
            ),
            (
                "shell",
                "--shell",
                current.map(|user| normal(&user.shell)),
                self.shell.as_ref().map(path),
            ),
            (
                "groups",
                "--groups",
                memberships.map(list),
                self.groups.as_ref().map(list),
            ),
        ];
        for (attribute, option, from, to) in compared {
            let Some(to) = to.filter(|to| from.as_ref() != Some(to)) else {
                continue;
            };
            // A group that is only planned has no number yet.
            let to = match primary {
                Some(group) if attribute == "gid" => group.name.as_str().into(),
                _ => to,
            };
            let argument = match &to {
                Value::Int(id) => id.to_string(),
                Value::List(names) => names
                    .iter()
                    .filter_map(Value::as_str)
                    .collect::<Vec<_>>()
                    .join(","),
                text => text.as_str().unwrap_or_default().to_owned(),
            };
            task = task.option(option, Some(argument));
            decision.change(Change::new(attribute, from.unwrap_or(Value::Null), to));
        }
        task
    }

    pub fn update(
        &self,
        current: &User,
        primary: Option<&Group>,
        memberships: Option<&BTreeSet<String>>,
        decision: &mut Decision,
    ) -> AbsPath {
        let earlier_changes = decision.changes.len();
        let task = self.differences(
            Some(current),
            primary,
            memberships,
            AccountChange::new("usermod", &self.name),
            decision,
        );
        let home = self
            .home
            .clone()
            .unwrap_or_else(|| AbsPath::root().join(&current.home));
        let user = User {
            uid: self.uid.unwrap_or(current.uid),
            gid: primary.map_or(current.gid, |group| group.gid),
            home: home.to_string(),
            ..current.clone()
        };
        if decision.changes.len() > earlier_changes {
            // usermod hands the files in the home over to the new numbers.
            let task = if (user.uid, user.gid) == (current.uid, current.gid) {
                task
            } else {
                task.touching(home.clone())
            };
            decision.task(task.resulting_user(&self.name, Some(user)));
        }
        home
    }
}

pub fn default_home(user: &str) -> AbsPath {
    AbsPath::fixed("/home").join(user)
}

fn existing_group(view: &View, key: String) -> Result<Group, Halt> {
    match view.observe(GroupOf(key.clone()))? {
        Some(group) => Ok(group.clone()),
        // A package or a command that comes first may make it.
        None if view.expects(Touched::everything) => Ok(Group {
            gid: unassigned_id(&key),
            name: key,
            members: Vec::new(),
        }),
        None => {
            let message =
                format!("there is no group `{key}` on this host; declare it with `group`");
            Err(Failure::missing(message).into())
        }
    }
}

fn normal(path: &str) -> Value {
    AbsPath::new(path).map_or_else(|_| path.into(), |path| path.to_string().into())
}
