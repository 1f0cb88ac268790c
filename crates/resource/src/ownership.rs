//! The attributes `owner`, `group` and `mode`, which many kinds share.

use kst_core::schema::Schema;
use kst_core::value::{Type, Value};
use kst_core::{ModeSpec, ModeTarget};
use kst_host::{Permissions, Stat};
use kst_system::accounts::{GroupOf, UserOf, unassigned_id};
use kst_world::{Failure, Halt, Touched, View};

use super::{Attributes, Change, Claim, FromValue, Invalid, Links, Thing};

/// To chown, the one above it means "leave as it is".
const HIGHEST_ID: u32 = u32::MAX - 1;

/// The number of a user or a group.
pub fn id_type() -> Type {
    Type::Int {
        min: 0,
        max: HIGHEST_ID.into(),
    }
}

/// A user or a group.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Principal {
    Id(u32),
    Name(String),
}

impl std::fmt::Display for Principal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Id(id) => id.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

impl FromValue for Principal {
    fn from_value(value: &Value) -> Result<Self, String> {
        let text = value
            .as_int()
            .map_or_else(|| String::from_value(value), |id| Ok(id.to_string()))?;
        match text.parse::<u32>() {
            Ok(id) if id <= HIGHEST_ID => Ok(Self::Id(id)),
            Err(_)
                if !text.is_empty()
                    && !text.starts_with('-')
                    && !text.contains([':', '\n', '\0']) =>
            {
                Ok(Self::Name(text))
            }
            _ => Err(
                "give one name or one number; `owner` and `group` are separate attributes".into(),
            ),
        }
    }
}

#[derive(Debug, Clone, Copy)]
enum Role {
    Owner,
    Group,
}

impl Role {
    fn attribute(self) -> &'static str {
        match self {
            Self::Owner => "owner",
            Self::Group => "group",
        }
    }

    fn sort(self) -> &'static str {
        match self {
            Self::Owner => "user",
            Self::Group => "group",
        }
    }

    /// The name and number of an account, by either.
    fn look_up<'a>(self, view: &View<'a>, key: String) -> Result<Option<(&'a str, u32)>, Halt> {
        Ok(match self {
            Self::Owner => view
                .observe(UserOf(key))?
                .as_ref()
                .map(|user| (user.name.as_str(), user.uid)),
            Self::Group => view
                .observe(GroupOf(key))?
                .as_ref()
                .map(|group| (group.name.as_str(), group.gid)),
        })
    }

    fn id(self, view: &View, principal: Option<&Principal>) -> Result<Option<u32>, Halt> {
        match principal {
            None => Ok(None),
            Some(Principal::Id(id)) => Ok(Some(*id)),
            Some(Principal::Name(name)) if name == "root" => Ok(Some(0)),
            Some(Principal::Name(name)) => match self.look_up(view, name.clone())? {
                Some((_, id)) => Ok(Some(id)),
                // A package or a command that comes first may make it.
                None if view.expects(Touched::everything) => Ok(Some(unassigned_id(name))),
                None => {
                    let sort = self.sort();
                    let message = format!(
                        "there is no {sort} `{name}` on this host; declare it with `{sort} \"{name}\" {{ }}`"
                    );
                    Err(Failure::missing(message).into())
                }
            },
        }
    }

    fn change(self, view: &View, from: Option<u32>, to: &Principal) -> Result<Change, Halt> {
        let from = match from {
            Some(id) => self
                .look_up(view, id.to_string())?
                .map_or_else(|| id.to_string(), |(name, _)| name.into())
                .into(),
            None => Value::Null,
        };
        let change = Change::new(self.attribute(), from, to.to_string());
        if let Principal::Name(name) = to
            && name != "root"
            && self.look_up(view, name.clone())?.is_none()
        {
            return Ok(change.because(format!(
                "an earlier change has to make this {}",
                self.sort()
            )));
        }
        Ok(change)
    }
}

/// What is not given is not managed.
#[derive(Debug, Clone, Default)]
pub struct Ownership {
    pub owner: Option<Principal>,
    pub group: Option<Principal>,
    pub mode: Option<ModeSpec>,
}

impl Ownership {
    /// Adds `owner` and `group`. A kind that takes `mode` documents that itself.
    pub fn attributes(schema: Schema) -> Schema {
        let principal = || Type::union([Type::String, id_type()]);
        let schema = schema.optional("owner", principal(), "The owning user, by name or number.");
        schema.optional("group", principal(), "The owning group, by name or number.")
    }

    pub fn links(attributes: &Attributes, links: &mut Links) {
        for role in [Role::Owner, Role::Group] {
            if let Some(Principal::Name(name)) = attributes.known(role.attribute()) {
                links.by_attribute(
                    role.attribute(),
                    Claim::Uses,
                    Some(Thing::Named(role.sort(), name)),
                );
            }
        }
    }

    pub fn read(attributes: &Attributes) -> Result<Self, Invalid> {
        Ok(Self {
            owner: attributes.get("owner")?,
            group: attributes.get("group")?,
            mode: attributes.get("mode")?,
        })
    }

    pub fn with_mode(self, mode: u32) -> Self {
        Self {
            mode: Some(ModeSpec::exact(mode)),
            ..self
        }
    }

    /// The numbers of the owner and the group. Call it before the first `?`, so that it shares the round trip.
    pub fn ids(&self, view: &View) -> Result<Permissions, Halt> {
        let (uid, gid) = (
            Role::Owner.id(view, self.owner.as_ref()),
            Role::Group.id(view, self.group.as_ref()),
        );
        Ok(Permissions {
            uid: uid?,
            gid: gid?,
            mode: None,
        })
    }

    /// The permissions that a thing must have, given those it has; `current` is none for a new one.
    pub fn wanted(
        &self,
        view: &View,
        current: Option<&Stat>,
        target: ModeTarget,
    ) -> Result<Permissions, Halt> {
        let fresh = if target == ModeTarget::Directory {
            0o755
        } else {
            0o644
        };
        let mode = self
            .mode
            .as_ref()
            .map(|mode| mode.apply(current.map_or(fresh, |stat| stat.mode), target));
        Ok(Permissions {
            mode,
            ..self.ids(view)?
        })
    }

    /// How `wanted` differs from `current`. For a new thing, all that is given.
    pub fn changes(
        &self,
        view: &View,
        current: Option<&Stat>,
        wanted: Permissions,
    ) -> Result<Vec<Change>, Halt> {
        let (uid, gid, mode) = (
            current.map(|stat| stat.uid),
            current.map(|stat| stat.gid),
            current.map(|stat| stat.mode),
        );
        let mut changes = Vec::new();
        if wanted.uid != uid
            && let Some(owner) = &self.owner
        {
            changes.push(Role::Owner.change(view, uid, owner));
        }
        if wanted.gid != gid
            && let Some(group) = &self.group
        {
            changes.push(Role::Group.change(view, gid, group));
        }
        if wanted.mode.is_some() && wanted.mode != mode {
            let octal =
                |mode: Option<u32>| mode.map_or(Value::Null, |mode| format!("{mode:04o}").into());
            changes.push(Ok(Change::new("mode", octal(mode), octal(wanted.mode))));
        }
        changes.into_iter().collect()
    }
}
