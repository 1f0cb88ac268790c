//! What a resource manages and relies on. Conflicts and evident edges follow from this.

use std::fmt;

use kst_core::AbsPath;
use kst_world::Lock;

use super::StoredDeclaration;
use crate::cluster::Locate;

/// Something real on a host or in a cluster, whatever the resource that manages it is called.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Thing {
    /// Also waits for the nearest managed directory above it.
    Path(AbsPath),
    /// A sort, such as `user`, `group` or `unit`, and a name. Both are shown in errors.
    Named(&'static str, String),
}

impl From<AbsPath> for Thing {
    fn from(path: AbsPath) -> Self {
        Self::Path(path)
    }
}

impl fmt::Display for Thing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => write!(f, "{path}"),
            Self::Named(sort, name) => write!(f, "{sort} {name}"),
        }
    }
}

/// How a resource stands to a thing. On one thing, `Uses` comes after all other claims, `Contributes` after the
/// rest, and `Holds` after `Makes`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Claim {
    /// It decides everything about the thing; any other claim but `Uses` is a conflict.
    Owns,
    /// As `Owns`, but others may make the same claim with the same text: they would write the same.
    Shares(String),
    /// It decides whether the thing exists and its permissions, and leaves the content to contributors.
    Holds,
    /// It changes a part, as others may: a line of a file, the files in a directory, the list of repositories.
    Contributes,
    /// It brings the thing about as a side effect. That orders those who use it, and is no claim against anyone.
    Makes,
    /// It only needs the thing.
    Uses,
}

#[derive(Debug, Clone)]
pub struct Link {
    pub thing: Thing,
    pub claim: Claim,
    /// The attribute that names the thing; none for the resource's name.
    pub attribute: Option<&'static str>,
}

/// See [`super::Resource::paths`].
#[derive(Debug, Clone)]
pub enum HostPath {
    /// A file, or a directory with all in it.
    Exact(AbsPath),
    /// What is not declared, and yet no stray, such as a home or the link that enables a unit. Of an absent
    /// resource, what it takes along unless someone else wants it.
    Data(AbsPath),
    /// Each file whose path starts with these bytes.
    Prefix(AbsPath),
    /// A symlink that it makes, with the target.
    Link(AbsPath, String),
}

/// A thing that a resource may bring into being, and that `--prune` may therefore take away.
#[derive(Debug, Clone)]
pub struct Prunable {
    /// While any resource has a link to this or holds it, it stays. Where in doubt, two spellings must be equal.
    pub thing: Thing,
    /// It also stays while a resource owns one of these.
    pub part_of: Vec<Thing>,
    pub removal: Removal,
}

#[derive(Debug, Clone)]
pub enum Removal {
    By(StoredDeclaration),
    /// It could take with it what kst did not make, as the text says.
    Refused(&'static str),
}

#[derive(Debug, Clone, Default)]
pub struct Links {
    pub things: Vec<Link>,
    /// A path that it owns, shares or holds needs no entry here, unless more than the path has to go.
    pub holdings: Vec<Prunable>,
    /// Attributes whose references it reacts to.
    pub triggers: Vec<&'static str>,
    /// Besides the paths that it claims, all that its changes can collide with. A resource that says so runs beside
    /// others; one that does not has the whole host, unless it only writes files.
    pub locks: Option<Vec<Lock>>,
    /// Set by a resource that keeps something in a cluster.
    pub locate: Option<Locate>,
    /// What it sets inside its things in a cluster, and another resource could hold by itself, such as a label.
    pub parts: Vec<Thing>,
}

impl Links {
    /// A claim on what the resource's name stands for. Nothing happens for `None`, which is what is not known yet.
    pub fn by_name(&mut self, claim: Claim, thing: Option<impl Into<Thing>>) {
        self.things.extend(thing.map(|thing| Link {
            thing: thing.into(),
            claim,
            attribute: None,
        }));
    }

    /// A claim on what an attribute stands for.
    pub fn by_attribute(
        &mut self,
        attribute: &'static str,
        claim: Claim,
        thing: Option<impl Into<Thing>>,
    ) {
        self.things.extend(thing.map(|thing| Link {
            thing: thing.into(),
            claim,
            attribute: Some(attribute),
        }));
    }

    /// Nothing happens unless both are known.
    pub fn holds(&mut self, thing: Option<impl Into<Thing>>, removal: Option<StoredDeclaration>) {
        self.holds_part(thing, Vec::new(), removal);
    }

    pub fn holds_part(
        &mut self,
        thing: Option<impl Into<Thing>>,
        part_of: Vec<Thing>,
        removal: Option<StoredDeclaration>,
    ) {
        let holding = |(thing, removal)| Prunable {
            thing,
            part_of,
            removal: Removal::By(removal),
        };
        self.holdings
            .extend(thing.map(Into::into).zip(removal).map(holding));
    }

    /// Adds to [`Self::locks`].
    pub fn lock(&mut self, locks: impl IntoIterator<Item = Lock>) {
        self.locks.get_or_insert_default().extend(locks);
    }

    /// A thing that is never pruned, for this reason.
    pub fn holds_for_good(&mut self, thing: Option<impl Into<Thing>>, reason: &'static str) {
        let holding = |thing| Prunable {
            thing,
            part_of: Vec::new(),
            removal: Removal::Refused(reason),
        };
        self.holdings.extend(thing.map(Into::into).map(holding));
    }

    /// A change to a resource named in this attribute is recorded on the host before it is made, and shows in
    /// [`kst_world::View::pending_triggers`] until this resource has succeeded.
    pub fn reacts_to(&mut self, attribute: &'static str) {
        self.triggers.push(attribute);
    }
}
