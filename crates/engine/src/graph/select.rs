//! `--only` and `--skip`.

use foldhash::HashSet;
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

pub struct Selection {
    choices: Vec<Choice>,
    /// What was asked for, which may name more once probes have answered.
    only: Option<Vec<ResourceRef>>,
    skip: Vec<ResourceRef>,
    /// The ids of `--only`, which need not be declared.
    named: Vec<ResourceId>,
}

impl Selection {
    pub fn all(graph: &Graph) -> Self {
        Self::choose(graph, None, Vec::new())
    }

    /// These resources, what they need, and all of each turn that covers one of them.
    pub fn only(graph: &Graph, nodes: Vec<NodeId>) -> Self {
        Self::choose(
            graph,
            Some(
                nodes
                    .into_iter()
                    .map(|node| graph[node].reference())
                    .collect(),
            ),
            Vec::new(),
        )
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
            let found = ids.iter().filter_map(|id| {
                graph
                    .references(targets, id)
                    .map_err(|error| unknown.push(error))
                    .ok()
            });
            found.flatten().collect()
        };
        Self {
            named: only
                .iter()
                .filter_map(|text| graph.parse_id(text).ok())
                .collect(),
            ..Self::choose(graph, (!only.is_empty()).then(|| named(only)), named(skip))
        }
    }

    /// The same request, in another graph.
    pub fn within(&self, graph: &Graph) -> Self {
        Self {
            named: self.named.clone(),
            ..Self::choose(graph, self.only.clone(), self.skip.clone())
        }
    }

    /// Whether a prune may take the leftover with this id.
    pub fn covers_leftover(&self, id: &ResourceId) -> bool {
        self.only.is_none() || self.named.contains(id)
    }

    /// Without `only`, all.
    pub fn choose(graph: &Graph, only: Option<Vec<ResourceRef>>, skip: Vec<ResourceRef>) -> Self {
        let mut choices = vec![
            if only.is_some() {
                Choice::Omit
            } else {
                Choice::Run
            };
            graph.node_count()
        ];
        let mut open: Vec<_> = only
            .iter()
            .flatten()
            .filter_map(|it| graph.expand(it))
            .flatten()
            .collect();
        let hosts: HashSet<_> = open.iter().map(|node| &graph[*node].host).collect();
        // Assertions hold whatever is selected.
        open.extend(
            hosts
                .iter()
                .flat_map(|host| &graph.hosts[*host].order)
                .filter(|node| graph[**node].is_assertion()),
        );
        while let Some(node) = open.pop() {
            if std::mem::replace(&mut choices[node.index()], Choice::Run) == Choice::Omit {
                open.extend(graph.earlier(node).map(|(earlier, _)| earlier));
                open.extend(graph.turns_covering(node));
            }
        }
        for reference in &skip {
            for node in graph.expand(reference).unwrap_or_default() {
                let is_meant = !graph[node].is_waiting() || *graph[node].id() == reference.id;
                if is_meant && choices[node.index()] == Choice::Run {
                    choices[node.index()] = Choice::Skip;
                }
            }
        }
        Self {
            choices,
            only,
            skip,
            named: Vec::new(),
        }
    }

    /// Whether `--skip` names this very resource, which need not be declared yet.
    pub fn skips(&self, resource: &ResourceRef) -> bool {
        self.skip.contains(resource)
    }

    pub fn of(&self, node: NodeId) -> Choice {
        self.choices[node.index()]
    }
}

impl Graph {
    /// The resources that an id from the command line stands for on these hosts: `file[/etc/motd]`, quoted or not.
    pub fn named(&self, hosts: &[HostName], text: &str) -> Result<Vec<NodeId>, Diagnostic> {
        let references = self.references(hosts, text)?;
        Ok(references
            .iter()
            .filter_map(|it| self.expand(it))
            .flatten()
            .collect())
    }

    pub fn parse_id(&self, text: &str) -> Result<ResourceId, Diagnostic> {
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
        Ok(match AbsPath::new(name) {
            Ok(path) if is_path => ResourceId::new(kind, path.to_string()),
            _ => ResourceId::new(kind, name),
        })
    }

    fn references(&self, hosts: &[HostName], text: &str) -> Result<Vec<ResourceRef>, Diagnostic> {
        let id = self.parse_id(text)?;
        let on_each = hosts.iter().map(|host| ResourceRef {
            id: id.clone(),
            host: host.clone(),
        });
        Some(Vec::from_iter(
            on_each.filter(|it| self.expand(it).is_some()),
        ))
        .filter(|found| !found.is_empty())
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
