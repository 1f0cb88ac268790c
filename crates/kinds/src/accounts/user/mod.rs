//! `user`: a local account.

mod account;
mod keys;
mod login;
mod removal;

use std::collections::BTreeSet;

use kst_core::AbsPath;
use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::Type;
use kst_resource::ownership::{Principal, id_type};
use kst_resource::{
    Attributes, Change, Claim, Decision, Footprint, HostPath, Invalid, Kind, Links, Resource,
    StoredDeclaration, Thing,
};
use kst_system::accounts::{self, LoginLock, ProcessesOf, Unlock, User, UserOf};
use kst_world::{Halt, Lock, View};

use super::name::{check_name, own_name};
use account::{LocalUser, default_home};
use keys::KEY_FILE;
use login::Login;

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Bounded,
};

fn schema() -> Schema {
    Schema::new("user", "A local account.")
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
        .optional("comment", Type::String, "Its full name, or other text for people.")
        .optional("password", Type::Secret, "The hash of its password, as `password_hash` makes it, or `\"*\"` for none.")
        .optional("locked", Type::Bool, "Whether its password is locked. That need not stop a login with a key.")
        .optional("expires", Type::String, "The day from which no login succeeds, such as `\"2030-12-31\"`, or `\"never\"`.")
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
    links.holds(thing, StoredDeclaration::removal(attributes, &[]));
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
    // A removal keeps its place in the file, as does a home that is not known yet.
    if attributes.ensure() == Ensure::Present
        && let Ok(home) = attributes.get("home")
    {
        let home = home.unwrap_or_else(|| default_home(attributes.name()));
        links.lock(accounts::locks().chain([Lock::Path(home)]));
    }
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let name = own_name(attributes)?;
    let groups = attributes.get::<Vec<String>>("groups")?;
    for group in groups.iter().flatten() {
        check_name(group, |message| attributes.invalid("groups", message))?;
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
        keys: keys::read(attributes)?,
        login: Login::read(attributes)?,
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

impl Resource for LocalUser {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let mut decision = Decision::default();
        let record = LoginLock::record(view.state_dir(), &self.name);
        let (current, lock) = (view.observe(UserOf(self.name.clone())), record.read(view));
        if self.ensure == Ensure::Absent {
            match (current?, lock?) {
                (Some(user), lock) => {
                    removal::remove(
                        self,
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
        let files = self.login.files(view);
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
            Some(user) => self.update(
                user,
                primary?.as_ref(),
                memberships?.as_ref(),
                &mut decision,
            ),
            None => self.create(view, primary?.as_ref(), &mut decision)?,
        };
        self.login.update(&self.name, &files?, &mut decision);
        let loses_keys = match &self.keys {
            Some(keys) => keys::authorize(&self.name, view, &home, keys, &mut decision)?,
            None => false,
        };
        if let Some(user) = current {
            warn_of_lockout(self, view, user, loses_keys, &mut decision)?;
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

fn warn_of_lockout(
    declared: &LocalUser,
    view: &View,
    user: &User,
    loses_keys: bool,
    decision: &mut Decision,
) -> Result<(), Halt> {
    let refuses_logins = |shell: &str| shell.ends_with("/nologin") || shell.ends_with("/false");
    let loses_shell = !refuses_logins(&user.shell)
        && declared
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
            declared.name
        ));
    }
    Ok(())
}
