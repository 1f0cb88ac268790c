//! One declared thing on one host.

use kst_core::AbsPath;
use kst_core::value::Value;
use kst_host::Digest;
use kst_world::{Halt, Task, View};

use crate::{Decision, FileEdit, HostPath, TurnSteps};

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

    /// Whether a resource that misses a unit, an account or a file waits for this one, which may bring it.
    fn installs_packages(&self) -> bool {
        false
    }

    /// What may make a missing thing appear. A converge runs it once, and then decides again.
    fn rescan(&self, _view: &View) -> Option<Box<dyn Task>> {
        None
    }

    /// An edit leaves the new content of its file unknown. The engine works that out, for many edits at once.
    fn as_edit(&self) -> Option<&FileEdit> {
        None
    }

    /// The engine runs the steps of a rolling turn, since they may be for other hosts.
    fn as_turn(&self) -> Option<&TurnSteps> {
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
