//! What the engine must know of things in a cluster, which hosts and projects share.

mod declarers;
mod route;
mod things;

pub use declarers::{Declarer, Declarers};
pub use route::ClusterRoute;
pub use things::{ClusterThing, Locate, Located};
