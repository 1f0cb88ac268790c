//! What kst knows of one host, and what that will be once the planned changes are made. Knows no kind of resource.
//!
//! A resource reads a [`View`], which does no I/O. Asking it for something that has not been observed records the
//! need and halts the resource; the engine fetches the needs of all resources in one batch and asks again. So a
//! resource should ask for everything it can *before* its first `?`: each further step costs a round trip.

mod answer;
mod cache;
mod connection;
mod documents;
mod effects;
mod examination;
mod failure;
mod files;
mod forecast;
mod lock;
mod masked;
mod observation;
mod overlay;
mod owners;
mod probes;
mod record;
mod task;
mod touched;
mod view;
mod world;

pub use cache::Needs;
pub use connection::{HostConnection, Shared};
pub use documents::Documents;
pub use effects::Effects;
pub use failure::{Failure, FailureKind, Fetched, Halt};
pub use files::Resolved;
pub use lock::Lock;
pub use masked::KEY_HANDLE;
pub use observation::Observation;
pub use owners::{
    AtLink, Index, Management, Owner, Owners, OwnersBelow, PathClaim, Place, Presence, Role,
};
pub use probes::MOUNTS;
pub use record::{Record, Stored, write_private};
pub use task::{Action, Task};
pub use touched::{Subject, Touched};
pub use view::{Copied, Entropy, Neighbours, NoNeighbours, Purpose, View, random_salt};
pub use world::{Lacking, World};
