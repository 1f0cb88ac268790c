//! Every managed certificate with its issuer and its end.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use kst_core::catalog::Ensure;
use kst_core::value::{Type, Value};
use kst_core::{HostName, ResourceId, counted, duration};
use kst_engine::Mode;
use kst_engine::graph::{Graph, Node, NodeId};
use kst_kinds::identity::key_files::KEY_CHECK;
use kst_pki::{Bundle, Certificate, Timestamp};
use kst_world::Failure;
use serde::Serialize;

use crate::cli::context::Context;
use crate::cli::exit::Exit;
use crate::cli::format::TextOrJson;
use crate::cli::project::Project;
use crate::cli::refusal::Refusal;
use crate::cli::session::Session;
use crate::report::{json, printable, printable_line, to_stderr, to_stdout};

const DAY_SECONDS: i64 = 86_400;

#[derive(Serialize)]
struct Listing {
    version: u32,
    /// The first to end comes first.
    certificates: Vec<Entry>,
    errors: Vec<Unread>,
}

#[derive(Serialize)]
struct Entry {
    host: String,
    id: String,
    kind: String,
    name: String,
    /// Null for one that is kept in a Secret.
    path: Option<String>,
    subject: String,
    issuer: String,
    dns: Vec<String>,
    ips: Vec<String>,
    uris: Vec<String>,
    algorithm: String,
    serial: String,
    fingerprint: String,
    not_before: String,
    not_after: String,
    /// Whole days; negative once it has expired.
    days_left: i64,
    status: Validity,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Validity {
    Valid,
    /// Within `--expires-within`.
    Expiring,
    Expired,
}

#[derive(Serialize)]
struct Unread {
    host: String,
    /// Null where the whole host could not be read.
    id: Option<String>,
    error: String,
}

pub fn run(
    context: &Context,
    targets: &[String],
    margin: Option<Duration>,
    format: TextOrJson,
) -> Result<Exit, Refusal> {
    let (project, targets) = Project::load(context, |inventory| inventory.select(targets))?;
    let session = Session::open(context, project, targets)?.with_probes_answered()?;
    let graph = &session.graph;
    let readings: Vec<_> = session
        .targets
        .iter()
        .map(|host| {
            (
                host.clone(),
                holders(graph, host)
                    .flat_map(|node| fields(graph, node))
                    .collect::<Vec<_>>(),
            )
        })
        .collect();
    let answers = session
        .network
        .wait(session.run(Mode::Plan, Arc::new(())).read(readings.clone()))?;

    let now = Timestamp::from(SystemTime::now());
    let mut listing = Listing {
        version: json::VERSION,
        certificates: Vec::new(),
        errors: Vec::new(),
    };
    for ((host, fields), answer) in readings.iter().zip(answers) {
        let mut unread = |node: Option<&Node>, failure: Failure| {
            let id = node.map(|node| node.id().to_string());
            listing.errors.push(Unread {
                host: host.to_string(),
                id,
                error: failure.message,
            });
        };
        let values = answer
            .map_err(|failure| unread(None, failure))
            .unwrap_or_default();
        let mut checked = Ok(Value::Null);
        for ((node, field), value) in fields.iter().zip(values) {
            if *field == KEY_CHECK {
                checked = value;
                continue;
            }
            let (node, value) = (
                &graph[*node],
                std::mem::replace(&mut checked, Ok(Value::Null)).and(value),
            );
            let parse = |value: Value| {
                Bundle::from_pem(value.as_str().unwrap_or_default())
                    .map_err(|error| Failure::new(error.to_string()))
            };
            if value == Ok(Value::Null) {
                continue;
            }
            match value.and_then(parse) {
                Ok(bundle) => {
                    listing
                        .certificates
                        .push(Entry::new(node, bundle.first(), now, margin))
                }
                Err(failure) => unread(Some(node), failure),
            }
        }
    }
    listing
        .certificates
        .sort_by(|one, other| one.not_after.cmp(&other.not_after));

    let ending = listing
        .certificates
        .iter()
        .filter(|entry| entry.status != Validity::Valid)
        .count();
    match format {
        TextOrJson::Json => json::print_document(&listing),
        TextOrJson::Text => listing.print(ending, margin),
    }
    Ok(match listing.errors.is_empty() {
        false => Exit::Failed,
        true if margin.is_some() && ending > 0 => Exit::Pending,
        true => Exit::Done,
    })
}

/// The check of the key comes first, where there is a key file.
fn fields(graph: &Graph, node: NodeId) -> impl Iterator<Item = (NodeId, &'static str)> + use<> {
    let check = graph[node]
        .declaration
        .attribute("key")
        .map(|_| (node, KEY_CHECK));
    check.into_iter().chain([(node, "pem")])
}

/// The resources of a host that have a certificate.
pub fn holders<'a>(graph: &'a Graph, host: &HostName) -> impl Iterator<Item = NodeId> + use<'a> {
    graph
        .hosts
        .get(host)
        .into_iter()
        .flat_map(|host| &host.order)
        .copied()
        .filter(|node| {
            let declaration = &graph[*node].declaration;
            (declaration.schema.field_named("not_after").is_some()
                || may_embed_unmanaged(graph, *node))
                && declaration.ensure == Ensure::Present
                && declaration.when != Value::Bool(false)
        })
}

/// Whether it is a kubeconfig whose certificate, if it has one, is no other resource's.
fn may_embed_unmanaged(graph: &Graph, node: NodeId) -> bool {
    let Node {
        declaration, host, ..
    } = &graph[node];
    let embedded = ResourceId::new("kubeconfig_cert", &*declaration.id.name);
    &*declaration.id.kind == "kubeconfig"
        && declaration.attribute("client").is_none()
        && graph.hosts[host].find(&embedded).is_none()
}

impl Entry {
    fn new(
        node: &Node,
        certificate: &Certificate,
        now: Timestamp,
        margin: Option<Duration>,
    ) -> Self {
        let (names, end) = (&certificate.identity.names, certificate.not_after);
        let path = node
            .declaration
            .attribute("cert")
            .map(|attribute| &attribute.value);
        Self {
            host: node.host.to_string(),
            id: node.id().to_string(),
            kind: node.id().kind.to_string(),
            name: node.id().name.to_string(),
            path: path
                .filter(|path| !path.holds_secret())
                .and_then(Value::as_str)
                .or((node.declaration.schema.name == Type::Path).then_some(&node.id().name))
                .map(str::to_owned),
            subject: certificate.subject().to_string(),
            issuer: certificate.issuer.to_string(),
            dns: names.dns.clone(),
            ips: names.ips.iter().map(ToString::to_string).collect(),
            uris: names.uris.clone(),
            algorithm: certificate.public_key.description().to_owned(),
            serial: hex::encode(&certificate.serial),
            fingerprint: certificate.fingerprint(),
            not_before: certificate.not_before.to_string(),
            not_after: end.to_string(),
            days_left: (end.unix() - now.unix()).div_euclid(DAY_SECONDS),
            status: match margin {
                _ if end <= now => Validity::Expired,
                Some(margin) if end <= now.plus(margin) => Validity::Expiring,
                _ => Validity::Valid,
            },
        }
    }

    fn row(&self) -> [String; 6] {
        let left = match self.status {
            Validity::Valid => format!("{}d", self.days_left),
            Validity::Expiring => format!("{}d, expiring", self.days_left),
            Validity::Expired => "expired".to_owned(),
        };
        [
            &self.host,
            &self.id,
            &self.subject,
            &self.issuer,
            &self.not_after,
            &left,
        ]
        .map(|cell| printable(cell).into_owned())
    }
}

impl Listing {
    fn print(&self, ending: usize, margin: Option<Duration>) {
        let mut text = String::new();
        if !self.certificates.is_empty() {
            let header =
                ["HOST", "RESOURCE", "SUBJECT", "ISSUER", "EXPIRES", "LEFT"].map(String::from);
            let rows: Vec<_> = std::iter::once(header)
                .chain(self.certificates.iter().map(Entry::row))
                .collect();
            let widths = rows.iter().fold([0; 6], |widths, row| {
                std::array::from_fn(|at| widths[at].max(row[at].chars().count()))
            });
            for row in &rows {
                // Not `{:width$}`, which panics past 65,535.
                let padded = row.iter().zip(widths).map(|(cell, width)| {
                    cell.clone() + &" ".repeat(width + 2 - cell.chars().count())
                });
                text += padded.collect::<String>().trim_end();
                text.push('\n');
            }
        }
        text += &counted(self.certificates.len(), "certificate");
        match margin {
            Some(margin) => {
                text += &format!(", {ending} ending within {}", duration::format(margin))
            }
            None if ending > 0 => text += &format!(", {ending} expired"),
            None => {}
        }
        to_stdout(&(text + "\n"));
        for Unread { host, id, error } in &self.errors {
            let what = id
                .as_ref()
                .map_or_else(|| host.clone(), |id| format!("{id} at {host}"));
            to_stderr(&printable_line(&format!("{what}: {error}")));
        }
    }
}
