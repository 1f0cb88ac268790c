//! `--only` and `--skip`.

use kst_core::value::Type;
use kst_core::{AbsPath, Diagnostic, HostName, ResourceId, ResourceRef, nearest};

use super::{Graph, NodeId};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    Run,
    /// Named by `--skip`: reported as skipped, as are its dependents.
    Skip,
    /// Outside `--only`: not reported.
    Omit,
}

pub struct Selection(Vec<Choice>);

impl Selection {
    pub fn all(graph: &Graph) -> Self {
        Self(vec![Choice::Run; graph.node_count()])
    }

    /// These resources, what they need, and all of each turn that covers one of them.
    pub fn only(graph: &Graph, mut open: Vec<NodeId>) -> Self {
        let mut choices = vec![Choice::Omit; graph.node_count()];
        while let Some(node) = open.pop() {
            if std::mem::replace(&mut choices[node.index()], Choice::Run) == Choice::Omit {
                open.extend(graph.earlier(node).map(|(earlier, _)| earlier));
                open.extend(graph.turns_covering(node));
            }
        }
        Self(choices)
    }

    /// `only` keeps these resources and what they need; when it is empty, all. An id that no target declares selects
    /// nothing, and is an error in `unknown`.
    pub fn new(
        graph: &Graph,
        targets: &[HostName],
        only: &[String],
        skip: &[String],
        unknown: &mut Vec<Diagnostic>,
    ) -> Self {
        let mut named = |ids: &[String]| -> Vec<_> {
            ids.iter()
                .filter_map(|id| {
                    graph
                        .named(targets, id)
                        .map_err(|error| unknown.push(error))
                        .ok()
                })
                .flatten()
                .collect()
        };
        let Self(mut choices) = if only.is_empty() {
            Self::all(graph)
        } else {
            Self::only(graph, named(only))
        };
        for node in named(skip) {
            if choices[node.index()] == Choice::Run {
                choices[node.index()] = Choice::Skip;
            }
        }
        Self(choices)
    }

    pub fn of(&self, node: NodeId) -> Choice {
        self.0[node.index()]
    }
}

impl Graph {
    /// The resources that an id from the command line stands for on these hosts: `file[/etc/motd]`, quoted or not.
    pub fn named(&self, hosts: &[HostName], text: &str) -> Result<Vec<NodeId>, Diagnostic> {
        let malformed = || {
            Diagnostic::error(format!("`{text}` is not a resource's id"))
                .help("write it as in a plan: `'file[/etc/motd]'`")
        };
        let (kind, name) = text
            .strip_suffix(']')
            .and_then(|text| text.split_once('['))
            .ok_or_else(malformed)?;
        let name = name
            .strip_prefix('"')
            .and_then(|name| name.strip_suffix('"'))
            .unwrap_or(name);
        let is_path = self
            .kinds
            .schema(kind)
            .is_some_and(|schema| schema.name == Type::Path);
        let id = match AbsPath::new(name) {
            Ok(path) if is_path => ResourceId::new(kind, path.to_string()),
            _ => ResourceId::new(kind, name),
        };
        let on_each = hosts.iter().filter_map(|host| {
            self.expand(&ResourceRef {
                id: id.clone(),
                host: host.clone(),
            })
        });
        on_each
            .reduce(|all, more| [all, more].concat())
            .ok_or_else(|| {
                let ids: Vec<_> = self
                    .nodes()
                    .map(|node| self[node].id().to_string())
                    .collect();
                let near = nearest(&id.to_string(), ids.iter().map(String::as_str));
                let help = near.map_or("`kst graph TARGET` lists every id".into(), |near| {
                    format!("did you mean `{near}`?")
                });
                Diagnostic::error(format!("no target declares {id}")).help(help)
            })
    }
}
