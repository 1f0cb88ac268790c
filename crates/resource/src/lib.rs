//! What a kind of resource is, and what kinds share. A kind compares what is declared with what it sees and decides what must change.
//! It does no I/O, and does not know whether it is in a plan or a converge.

mod attributes;
pub mod cluster;
mod content_id;
mod decision;
mod file_edit;
mod from_value;
mod kind;
mod links;
pub mod managed_file;
pub mod ownership;
mod placed;
pub mod readiness;
mod registry;
mod resource;
mod stored_declaration;
mod turn_steps;
mod undo;

pub use attributes::{Attributes, Invalid, Later, has_secret_names};
pub use content_id::ContentId;
pub use decision::{Cause, Change, Decision, Diff, Turn};
pub use file_edit::FileEdit;
pub use from_value::FromValue;
pub use kind::{Footprint, Kind};
pub use links::{Claim, HostPath, Link, Links, Prunable, Removal, Thing};
pub use placed::{Placed, PlacedContents};
pub use registry::{DEFINED, Kinds};
pub use resource::{Resource, WasDeclared};
pub use stored_declaration::StoredDeclaration;
pub use turn_steps::{COVERS, TurnStep, TurnSteps};
pub use undo::{Undo, UndoCommand};

/// The folder of the state directory that has the stage of each CA's unfinished rotation.
pub const ROTATIONS: &str = "rotation";

/// The check of a service's whole configuration. A failure that starts with this name, in backquotes, has the engine
/// put back the files that the service reacts to.
pub const VALIDATE: &str = "validate";
