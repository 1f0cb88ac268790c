//! What someone says about a path, before it is known where that path leads.

use std::fmt;
use std::sync::Arc;

use kst_core::{AbsPath, ResourceId};
use kst_host::Digest;

#[derive(Debug, Clone)]
pub struct PathClaim {
    /// As it is spelt.
    pub path: AbsPath,
    pub owner: Owner,
    pub role: Role,
    pub presence: Presence,
    pub at_link: AtLink,
}

impl PathClaim {
    /// A claim on a file that is to be there, and that may be reached through a symlink.
    pub fn new(path: AbsPath, owner: Owner, role: Role) -> Self {
        Self {
            path,
            owner,
            role,
            presence: Presence::Wanted,
            at_link: AtLink::Follow,
        }
    }

    /// By spelling.
    pub fn names(&self, path: &AbsPath) -> bool {
        self.path == *path
            || self.role == Role::Prefix && path.as_bytes().starts_with(self.path.as_bytes())
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Owner {
    /// Of the run's own states.
    Resource(ResourceId),
    /// Another project, by what its ledger says. States without a name share one ledger.
    Project(Option<Arc<str>>),
    /// A CA with a key that some project has had there, declared or not.
    Ca,
    /// The state directory.
    Kst,
}

/// Completes "… belongs to".
impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Resource(id) => write!(f, "{id}"),
            Self::Project(Some(name)) => write!(f, "the project {name:?}"),
            Self::Project(None) => f.write_str("states without a `project` line"),
            Self::Ca => f.write_str("a CA"),
            Self::Kst => f.write_str("kst's own records"),
        }
    }
}

impl Owner {
    /// How to make it give a path up.
    pub fn advice(&self) -> &'static str {
        match self {
            Self::Resource(_) => "remove that resource or declare it absent",
            Self::Project(_) => {
                "converge those states without it, or empty ones if they are no longer in use"
            }
            Self::Ca => "declare the `ca` absent",
            Self::Kst => "choose another `--state-dir`",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Role {
    /// It decides everything about the path, and so about what is below it.
    Whole,
    /// It edits the path, sets its permissions or brings it about.
    Part,
    /// As `Part`, for each file whose path starts with these bytes.
    Prefix,
    /// A tree or an archive puts it below `root`. That says nothing of what is in it.
    Member {
        root: AbsPath,
        content: Option<Digest>,
    },
    /// It keeps the path with all below it from a purge, and has no other say.
    Data,
    /// It only reads or refers to it.
    Used,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    /// Removing it would undo the owner's work.
    Wanted,
    /// It stays unless a resource says otherwise.
    Kept,
    Absent,
}

/// What the owner does with a symlink at the path itself.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum AtLink {
    Follow,
    Stop,
    /// The owner makes the path a link to this target. Other claims are resolved as they will be after that.
    Point(String),
}

/// How a path stands to the *other* resources of its host. The stronger say is the greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Management {
    None,
    /// One of them manages or edits something that is below it or is reached through it.
    Below,
    /// They only edit this very path or set its permissions, and leave the rest of its content open.
    Partly,
    /// One of them manages this very path.
    Itself,
}

impl Management {
    /// Whether another resource has a say in this very path.
    pub fn is_claimed(self) -> bool {
        self >= Self::Partly
    }
}
