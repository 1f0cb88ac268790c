//! What a kind of resource is, and what kinds share. A kind compares what is declared with what it sees and decides what must change.
//! It does no I/O, and does not know whether it is in a plan or a converge.

mod attributes;
pub mod cluster;
mod content_id;
mod decision;
mod file_edit;
mod from_value;
mod links;
pub mod managed_file;
pub mod ownership;
mod placed;
pub mod readiness;
mod registry;
mod restatement;
mod undo;

pub use attributes::{Attributes, Invalid, Later};
pub use content_id::ContentId;
pub use decision::{Cause, Change, Decision, Diff, Turn};
pub use file_edit::FileEdit;
pub use from_value::FromValue;
pub use links::{Claim, Holding, HostPath, Link, Links, Removal, Thing};
pub use placed::{Placed, PlacedContents};
pub use registry::Kinds;
pub use restatement::Restatement;
pub use undo::{Undo, UndoCommand};

use kst_core::AbsPath;
use kst_core::catalog::Declaration;
use kst_core::schema::Schema;
use kst_core::value::{Type, Value};
use kst_host::Digest;
use kst_world::{Halt, View};

/// The folder of the state directory that has the stage of each CA's unfinished rotation.
pub const ROTATIONS: &str = "rotation";

/// What the rest of kst knows of a kind before it has a resource of it.
#[derive(Clone, Copy)]
pub struct Kind {
    pub schema: fn() -> Schema,
    /// States what the resource manages and what it relies on, from whichever attributes are known.
    pub links: fn(&Attributes, &mut Links),
    /// Checks all that the schema cannot. Runs before any host is touched, and again once late values are known.
    pub build: fn(&Attributes) -> Result<Box<dyn Resource>, Invalid>,
    pub footprint: Footprint,
}

/// What a change to a resource can reach.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Footprint {
    /// Only what it manages.
    Bounded,
    /// Anything on the host: where a plan cannot tell whether it changes, all that follows may change too.
    Unbounded,
    /// Nothing: it only reads or waits.
    ReadOnly,
}

pub trait Resource: Send + Sync {
    /// What must change. Called any number of times, also ahead of the resource's turn. After its actions have run it
    /// is called again, and the resource fails if anything still differs.
    fn decide(&self, view: &View) -> Result<Decision, Halt>;

    /// A field of [`kst_core::schema::FieldOrigin::Host`], or one that only other kinds ask for.
    fn field(&self, name: &str, _view: &View) -> Result<Value, Halt> {
        Err(Halt::failed(format!("this resource has no field `{name}`")))
    }

    /// Resources that are ready together and have the same key make their changes as one: writes to one path become
    /// one write, and tasks are offered to each other's [`kst_world::Task::absorb`].
    fn batch_key(&self) -> Option<String> {
        None
    }

    /// An edit leaves the new content of its file unknown. The engine works that out, for many edits at once.
    fn as_edit(&self) -> Option<&FileEdit> {
        None
    }

    /// The paths that it writes besides those in its [`Kind::links`], such as those that depend on the host.
    /// A purge spares only what is declared, so the engine warns of a resource that writes anything else.
    fn paths(&self, _view: &View) -> Result<Vec<HostPath>, Halt> {
        Ok(Vec::new())
    }

    /// The files, links and empty directories that it puts below the directory that it is named after, with
    /// the digest of each file where that is known.
    fn members(&self, _view: &View) -> Result<Vec<(AbsPath, Option<Digest>)>, Halt> {
        Ok(Vec::new())
    }

    /// Of an absent resource, the form that `--prune` uses if that must remove less: only what kst made, and only
    /// while it is as it was declared. Without `was_declared`, the ledger does not know what that was.
    fn for_pruning(&self, _was_declared: Option<WasDeclared>) -> Option<Box<dyn Resource>> {
        None
    }
}

/// Tells whether an attribute had this value when its resource last converged.
pub type WasDeclared = Box<dyn Fn(&str, &Value) -> bool + Send + Sync>;

/// Whether a secret says which thing a resource is about, and not only what that thing holds.
pub fn has_secret_names(declaration: &Declaration) -> bool {
    const NAMING: [&str; 9] = [
        "path",
        "key",
        "node",
        "object",
        "effect",
        "kubeconfig",
        "context",
        "port",
        "from",
    ];
    let is_path = |name| {
        let described = declaration.schema.attribute(name);
        described.is_some_and(|described| described.ty == Type::Path)
    };
    let mut secret = declaration
        .attributes
        .iter()
        .filter(|attribute| attribute.value.holds_secret());
    secret.any(|attribute| NAMING.contains(&attribute.name) || is_path(attribute.name))
}
