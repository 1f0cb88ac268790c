//! From the catalogs of all hosts to one graph without cycles, and an order. Knows no host.
//!
//! Each source of edges is one pass: [`declared`], then [`evident`].

mod build;
mod claims;
mod conflict;
mod cycle;
mod declared;
mod edge;
mod evident;
mod host_graph;
mod node;
mod node_builder;
mod prepared;
mod select;
mod structure;
mod turns;

pub use edge::{Edge, NodeId, Origin, Step, Trigger};
pub use host_graph::HostGraph;
pub use node::Node;
pub use node_builder::NodeBuilder;
pub use prepared::Prepared;
pub use select::{Choice, Selection};
pub use structure::Graph;
