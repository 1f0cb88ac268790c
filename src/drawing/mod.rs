//! The graph for people to look at. Shows ids, places and edges, and no attribute's value.
//!
//! A [`Picture`] is the part of the graph to show; each format is a function of it.

pub mod dot;
mod mark;
pub mod mermaid;
pub mod page;
mod picture;
pub mod tree;
pub mod why;

pub use picture::{Picture, around};

use kst_core::SourceMap;
use kst_core::value::Value;
use kst_engine::graph::{Edge, Graph, NodeId, Origin};
use kst_resource::Thing;

use crate::report::printable;

/// Graphviz and Mermaid refuse very long labels.
const LONGEST_LABEL: usize = 200;

/// One edge in words, and where it is written.
#[derive(PartialEq, Eq, Hash, serde::Serialize)]
struct Reason {
    place: String,
    text: String,
}

impl Reason {
    fn new(graph: &Graph, sources: &SourceMap, (from, to, edge): (NodeId, NodeId, &Edge)) -> Self {
        let ends = [&graph[from], &graph[to]];
        let crosses = ends[0].host != ends[1].host;
        let [from, to] = ends.map(|end| {
            if crosses {
                end.reference().to_string()
            } else {
                end.id().to_string()
            }
        });
        let mut edge = edge.clone();
        if matches!(&edge.origin, Origin::Evident(thing) if ends.iter().any(|end| end.names_in_secret(thing)))
        {
            edge.origin = Origin::Evident(Thing::Named("something", Value::HIDDEN.into()));
        }
        Self {
            place: sources.locate(edge.span),
            text: edge.describe(&from, &to),
        }
    }
}

/// One line of bounded length.
fn label(text: &str) -> String {
    let line = printable(text);
    if line.chars().count() > LONGEST_LABEL {
        format!("{line:.LONGEST_LABEL$}…")
    } else {
        line.into_owned()
    }
}
