//! `user`: a local account.

use std::collections::BTreeSet;

use kst_core::AbsPath;
use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::{Type, Value};
use kst_resource::ownership::{Principal, id_type};
use kst_resource::{
    Attributes, Change, Claim, Decision, Diff, Footprint, HostPath, Invalid, Kind, Links, Resource,
    Restatement, Thing,
};
use kst_system::accounts::{
    AccountChange, Group, GroupOf, Lock, ProcessesOf, RemoveUser, Unlock, User, UserOf, WriteKeys,
    unassigned_id,
};
use kst_world::{Halt, View};

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Bounded,
};

/// Below the home.
const KEY_FILE: &str = ".ssh/authorized_keys";

fn schema() -> Schema {
    Schema::new("user", "A local account, without a password.")
        .named(Type::String, "The login name.")
        .optional("uid", id_type(), "Its number.")
        .optional(
            "gid",
            Type::union([Type::String, id_type()]),
            "Its primary group, by name or number. A new user gets the group of its own name.",
        )
        .optional(
            "system",
            Type::Bool,
            "True gives a new user a number from the system's range, and no home unless `home` names one.",
        )
        .optional("home", Type::Path, "Its home, which is made for a new user. Changing it moves nothing.")
        .optional("shell", Type::Path, "Its login shell.")
        .optional("groups", Type::list(Type::String), "All its other groups: it leaves those that are not listed.")
        .optional(
            "authorized_keys",
            Type::list(Type::String),
            "All the lines of its `~/.ssh/authorized_keys`: other keys are removed.",
        )
        .optional("remove_home", Type::Bool, "True removes the home and the mail of an absent user.")
        .optional(
            "force",
            Type::Bool,
            "True ends the sessions and other processes of an absent user. Without it, a user that has any is locked, \
             and its removal fails.",
        )
}

fn links(attributes: &Attributes, links: &mut Links) {
    let group = |name: String| Some(Thing::Named("group", name));
    let thing = Some(Thing::Named("user", attributes.name().into()));
    links.by_name(Claim::Owns, thing.clone());
    links.holds(thing, Restatement::removal(attributes, &[]));
    match attributes.known("gid") {
        Some(Principal::Name(name)) => links.by_attribute("gid", Claim::Uses, group(name)),
        Some(Principal::Id(_)) => {}
        None => {
            links.by_name(Claim::Uses, group(attributes.name().into()));
            links.by_name(Claim::Makes, group(attributes.name().into()));
        }
    }
    for name in attributes
        .known::<Vec<String>>("groups")
        .unwrap_or_default()
    {
        links.by_attribute("groups", Claim::Uses, group(name));
    }
    links.by_attribute("home", Claim::Makes, attributes.known::<AbsPath>("home"));
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let name = super::own_name(attributes)?;
    let groups = attributes.get::<Vec<String>>("groups")?;
    for group in groups.iter().flatten() {
        super::check_name(group, |message| attributes.invalid("groups", message))?;
    }
    Ok(Box::new(LocalUser {
        name,
        ensure: attributes.ensure(),
        uid: attributes.get("uid")?,
        gid: attributes.get("gid")?,
        system: attributes.get("system")?.unwrap_or(false),
        home: passwd_path(attributes, "home")?,
        shell: passwd_path(attributes, "shell")?,
        groups: groups.map(BTreeSet::from_iter),
        keys: keys(attributes)?,
        remove_home: attributes.get("remove_home")?.unwrap_or(false),
        force: attributes.get("force")?.unwrap_or(false),
    }))
}

fn passwd_path(attributes: &Attributes, name: &str) -> Result<Option<AbsPath>, Invalid> {
    let path = attributes.get::<AbsPath>(name)?;
    if path
        .as_ref()
        .is_some_and(|path| path.to_string().contains([':', '\n']))
    {
        let message =
            format!("`{name}` has a colon or a line break, which /etc/passwd cannot hold");
        return Err(attributes
            .invalid(name, message)
            .help("choose another path")
            .into());
    }
    Ok(path)
}

/// Each entry may be a whole `.pub` file.
fn keys(attributes: &Attributes) -> Result<Option<Vec<String>>, Invalid> {
    let Some(entries) = attributes.get::<Vec<String>>("authorized_keys")? else {
        return Ok(None);
    };
    let keys: Vec<_> = entries
        .iter()
        .flat_map(|entry| key_lines(entry))
        .map(String::from)
        .collect();
    if keys.iter().any(|key| key_data(key).is_none()) {
        let error = attributes.invalid(
            "authorized_keys",
            "`authorized_keys` has a line that is no public key",
        );
        let help =
            "give each key as in its `.pub` file, or read that file: `read(\"keys/ann.pub\")`";
        return Err(error.help(help).into());
    }
    Ok(Some(keys))
}

/// The key itself, without its options, type and comment.
fn key_data(line: &str) -> Option<&str> {
    line.split_whitespace()
        .skip(1)
        .find(|word| word.starts_with("AAAA"))
}

fn key_lines(text: &str) -> impl Iterator<Item = &str> {
    text.trim_start_matches('\u{feff}')
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
}

struct LocalUser {
    name: String,
    ensure: Ensure,
    uid: Option<u32>,
    gid: Option<Principal>,
    system: bool,
    home: Option<AbsPath>,
    shell: Option<AbsPath>,
    groups: Option<BTreeSet<String>>,
    keys: Option<Vec<String>>,
    remove_home: bool,
    force: bool,
}

fn existing_group<'a>(view: &View<'a>, key: String) -> Result<&'a Group, Halt> {
    let missing = || {
        Halt::failed(format!(
            "there is no group `{key}` on this host; declare it with `group`"
        ))
    };
    view.observe(GroupOf(key.clone()))?
        .as_ref()
        .ok_or_else(missing)
}

impl LocalUser {
    /// The home that it gets if it is new.
    fn first_home(&self) -> AbsPath {
        self.home
            .clone()
            .unwrap_or_else(|| AbsPath::fixed("/home").join(&self.name))
    }

    /// Checks that all its groups exist, and gives the primary one if that is declared.
    fn primary_group<'a>(&self, view: &View<'a>) -> Result<Option<&'a Group>, Halt> {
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
    fn memberships(&self, view: &View) -> Result<Option<BTreeSet<String>>, Halt> {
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

    fn create(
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
        decision.change(Change::created());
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
                task.flag("--user-group").leaving_group(name, Some(group))
            }
        };
        // Where a resource makes the home, the plan can be sure of it.
        let wants_home =
            (!self.system || self.home.is_some()) && !view.management(&home).is_claimed();
        let task = if wants_home || self.keys.is_some() {
            task.flag("--create-home").reaching(home.clone())
        } else {
            task.flag("--no-create-home")
        };
        decision.task(
            task.flag_if(self.system, "--system")
                .leaving_user(name, Some(user)),
        );
        Ok(home)
    }

    fn remove(
        &self,
        view: &View,
        user: &User,
        is_locked: bool,
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        let name = &self.name;
        let (processes, passwd) = (
            view.observe(ProcessesOf(user.uid)),
            view.read(&AbsPath::fixed("/etc/passwd")),
        );
        let (processes, passwd) = (processes?, passwd?.unwrap_or_default());
        if user.uid == 0 {
            return Err(Halt::failed(format!(
                "`{name}` has root's uid, which always has processes; remove it by hand"
            )));
        }
        if processes.include_own_login {
            return Err(Halt::failed(format!(
                "kst is logged in as `{name}`; connect as another user to remove it"
            )));
        }
        let is_alias = |other: User| other.uid == user.uid && other.name != *name;
        let shares_uid = String::from_utf8_lossy(&passwd)
            .lines()
            .filter_map(User::parse)
            .any(is_alias);
        let mut change = Change::removed();
        if processes.any && self.force && !shares_uid {
            change = change.because("its processes are ended");
        } else if processes.any {
            let way_out = if shares_uid {
                "they may be another account's"
            } else {
                "`force = true` ends them"
            };
            decision.warn(format!(
                "`{name}` has processes; unless they end first, it is only locked and its removal fails ({way_out})"
            ));
        }
        let mut userdel = AccountChange::new("userdel", name)
            .leaving_user(name, None)
            .reaching_own_group();
        if self.remove_home {
            let home = AbsPath::root().join(&user.home);
            // The account must go even if its home cannot.
            match view.check_tree_removal(&home) {
                Ok(()) => userdel = userdel.flag("--remove").reaching(home),
                Err(Halt::Failed(failure)) => {
                    decision.warn(format!("the home stays: {}", failure.message))
                }
                Err(halt) => return Err(halt),
            }
        }
        decision.change(change);
        let record = Lock::record(view.state_dir(), name);
        decision.task(RemoveUser {
            user: user.clone(),
            record,
            is_locked,
            shares_uid,
            ends_processes: self.force,
            userdel,
        });
        Ok(())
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
            let to = primary
                .filter(|_| attribute == "gid")
                .map_or(to, |group| group.name.as_str().into());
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

    fn update(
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
                task.reaching(home.clone())
            };
            decision.task(task.leaving_user(&self.name, Some(user)));
        }
        home
    }

    /// Returns whether the user loses every key that it has.
    fn authorize(
        &self,
        view: &View,
        home: &AbsPath,
        keys: &[String],
        decision: &mut Decision,
    ) -> Result<bool, Halt> {
        let path = home.join(KEY_FILE);
        let old = view.read(&path)?.unwrap_or_default();
        let text = String::from_utf8_lossy(&old);
        let current: BTreeSet<_> = key_lines(&text).collect();
        if current != keys.iter().map(String::as_str).collect() {
            let content: String = keys.iter().map(|key| format!("{key}\n")).collect();
            let count = |keys: usize| i64::try_from(keys).unwrap_or(i64::MAX);
            let diff = Diff {
                path: Some(path.clone()),
                old: old.clone(),
                new: content.as_bytes().into(),
            };
            decision.change(
                Change::new("authorized_keys", count(current.len()), count(keys.len()))
                    .with_diff(Some(diff)),
            );
            decision.task(WriteKeys {
                user: self.name.clone(),
                path,
                content,
            });
        }
        let kept: BTreeSet<_> = keys.iter().filter_map(|line| key_data(line)).collect();
        Ok(!current.is_empty()
            && !current
                .into_iter()
                .filter_map(key_data)
                .any(|key| kept.contains(key)))
    }

    fn warn_of_lockout(
        &self,
        view: &View,
        user: &User,
        loses_keys: bool,
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        let refuses_logins = |shell: &str| shell.ends_with("/nologin") || shell.ends_with("/false");
        let loses_shell = !refuses_logins(&user.shell)
            && self
                .shell
                .as_ref()
                .is_some_and(|shell| refuses_logins(&shell.to_string()));
        if (loses_keys || loses_shell) && view.observe(ProcessesOf(user.uid))?.include_own_login {
            let loss = if loses_shell {
                "its shell"
            } else {
                "every key that it has now"
            };
            decision.warn(format!(
                "kst is logged in as `{}`, which loses {loss}; the next login may fail",
                self.name
            ));
        }
        Ok(())
    }
}

fn normal(path: &str) -> Value {
    AbsPath::new(path).map_or_else(|_| path.into(), |path| path.to_string().into())
}

impl Resource for LocalUser {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let mut decision = Decision::default();
        let record = Lock::record(view.state_dir(), &self.name);
        let (current, lock) = (view.observe(UserOf(self.name.clone())), record.read(view));
        if self.ensure == Ensure::Absent {
            match (current?, lock?) {
                (Some(user), lock) => {
                    self.remove(
                        view,
                        user,
                        lock.is_some_and(|lock| lock.uid == user.uid),
                        &mut decision,
                    )?;
                }
                (None, Some(_)) => decision.op(record.remove()),
                (None, None) => {}
            }
            return Ok(decision);
        }
        let (primary, memberships) = (self.primary_group(view), self.memberships(view));
        if self.keys.is_some() && matches!(current, Err(Halt::Need)) {
            // A guess at the home saves a round trip when it is right.
            _ = view.read(&self.first_home().join(KEY_FILE));
        }
        let current = current?;
        if let Some(before) = lock? {
            if let Some(user) = current.as_ref().filter(|user| user.uid == before.uid) {
                decision.change(
                    Change::new("locked", true, false)
                        .because("kst locked it in order to remove it"),
                );
                decision.task(Unlock {
                    user: user.clone(),
                    before,
                });
            }
            decision.op(record.remove());
        }
        let home = match current {
            Some(user) => self.update(user, primary?, memberships?.as_ref(), &mut decision),
            None => self.create(view, primary?, &mut decision)?,
        };
        let loses_keys = match &self.keys {
            Some(keys) => self.authorize(view, &home, keys, &mut decision)?,
            None => false,
        };
        if let Some(user) = current {
            self.warn_of_lockout(view, user, loses_keys, &mut decision)?;
        }
        Ok(decision)
    }

    fn paths(&self, view: &View) -> Result<Vec<HostPath>, Halt> {
        let home = match (&self.home, view.observe(UserOf(self.name.clone()))?) {
            (None, Some(user)) => AbsPath::root().join(&user.home),
            _ => self.first_home(),
        };
        let keys = self
            .keys
            .as_ref()
            .map(|_| HostPath::Exact(home.join(KEY_FILE)));
        Ok(keys.into_iter().chain([HostPath::Data(home)]).collect())
    }
}
