//! `trust`: certificates in the operating system's trust store.

use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::{Type, Value};
use kst_core::{AbsPath, ResourceRef};
use kst_host::{Command, Content, Op, Reach};
use kst_pki::{Bundle, Certificate};
use kst_resource::managed_file::ManagedFile;
use kst_resource::ownership::Ownership;
use kst_resource::{
    Attributes, Change, Claim, Decision, Footprint, HostPath, Invalid, Kind, Later, Links,
    Resource, StoredDeclaration, Thing, Undo,
};
use kst_system::trust_store::Refresh;
use kst_world::{Halt, Record, View};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use super::exchange::{self, Pending, Planned};
use super::pem_file::put_whole;

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Bounded,
};

/// A dot ends the resource's part of a file's name.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
const LONGEST_PREFIX: usize = 220;

/// How one family of systems keeps its trust store.
struct Store {
    /// As `ID` or `ID_LIKE` of os-release.
    systems: &'static [&'static str],
    anchors: &'static str,
    extension: &'static str,
    /// The file that the refresh builds.
    bundle: &'static str,
    refresh: &'static [&'static str],
    /// What the refresh needs in order to notice a removal.
    after_removal: &'static [&'static str],
}

const DEBIAN: Store = Store {
    systems: &["debian", "ubuntu"],
    anchors: "/usr/local/share/ca-certificates",
    extension: "crt",
    bundle: "/etc/ssl/certs/ca-certificates.crt",
    refresh: &["update-ca-certificates"],
    after_removal: &["--fresh"],
};

const STORES: [Store; 6] = [
    DEBIAN,
    Store {
        systems: &["alpine"],
        after_removal: &[],
        ..DEBIAN
    },
    Store {
        systems: &["flatcar", "coreos"],
        anchors: "/etc/ssl/certs",
        extension: "pem",
        after_removal: &[],
        ..DEBIAN
    },
    Store {
        systems: &["suse", "opensuse", "sles"],
        anchors: "/etc/pki/trust/anchors",
        bundle: "/var/lib/ca-certificates/ca-bundle.pem",
        after_removal: &[],
        ..DEBIAN
    },
    Store {
        systems: &["rhel", "fedora", "centos"],
        anchors: "/etc/pki/ca-trust/source/anchors",
        extension: "crt",
        bundle: "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
        refresh: &["update-ca-trust", "extract"],
        after_removal: &[],
    },
    Store {
        systems: &["arch"],
        anchors: "/etc/ca-certificates/trust-source/anchors",
        extension: "crt",
        bundle: "/etc/ca-certificates/extracted/tls-ca-bundle.pem",
        refresh: &["update-ca-trust", "extract"],
        after_removal: &[],
    },
];

fn schema() -> Schema {
    Schema::new(
        "trust",
        "Certificates in the operating system's trust store, which is refreshed when they change.",
    )
    .optional(
        "ca",
        Type::reference("ca"),
        "The CA to trust, on any host. The store follows its rotations.",
    )
    .optional("pem", Type::String, "The certificates to trust, as text.")
    .exclusive(&["ca", "pem"])
}

fn links(attributes: &Attributes, links: &mut Links) {
    let anchor = Some(Thing::Named("trust anchor", attributes.name().to_owned()));
    links.by_name(Claim::Owns, anchor.clone());
    links.holds(anchor, StoredDeclaration::removal(attributes, &[]));
    links.by_name(
        Claim::Uses,
        Some(Thing::Named("package", "ca-certificates".into())),
    );
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let prefix = format!("kst-{}.", utf8_percent_encode(attributes.name(), ESCAPED));
    if prefix.len() > LONGEST_PREFIX {
        return Err(attributes
            .invalid_name("the name is too long for a file's name")
            .help("shorten it")
            .into());
    }
    let source = match (attributes.get("ca")?, attributes.later::<String>("pem")?) {
        _ if attributes.ensure() == Ensure::Absent => Source::Nothing,
        (Some(ca), _) => Source::Ca(ca),
        (None, Some(Later::Unknown)) => {
            Source::Given(Planned::Pending(Pending::Unsure("`pem` is known after converge".into())))
        }
        (None, Some(Later::Known(text))) => {
            Source::Given(Planned::Known(Bundle::from_pem(text).map_err(|error| {
                let error = attributes.invalid("pem", format!("`pem` cannot be trusted: {error}"));
                error.help("give the text from `-----BEGIN CERTIFICATE-----` on, such as `read(\"files/ca.crt\")`")
            })?))
        }
        (None, None) => {
            return Err(attributes.invalid_name("there is nothing to trust").help("add `ca = …` or `pem = …`").into());
        }
    };
    Ok(Box::new(Trust {
        prefix,
        source,
        timeout: attributes.timeout(),
    }))
}

struct Trust {
    /// Of the names of its files. Each certificate has its own, since some stores read only one from a file.
    prefix: String,
    source: Source,
    timeout: Option<std::time::Duration>,
}

enum Source {
    Ca(ResourceRef),
    Given(Planned<Bundle>),
    Nothing,
}

/// Written before the anchors change and removed after the refresh, so that a run that stops in between loses none.
#[derive(Serialize, Deserialize)]
struct PendingRefresh {}

impl Resource for Trust {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let wanted = match &self.source {
            Source::Ca(ca) => Some(exchange::bundle(view, ca, "ca_pem")),
            Source::Given(bundle) => Some(Ok(bundle.clone())),
            Source::Nothing => None,
        };
        let store = store(view)?;
        let anchors = AbsPath::fixed(store.anchors);
        let record = Record::<PendingRefresh>::new(view.state_dir(), "trust", &self.prefix);
        let (listing, is_pending) = (view.walk(&anchors, Reach::Children), record.read(view));
        let (listing, is_pending, wanted) = (listing?, is_pending?.is_some(), wanted.transpose()?);
        let stem = anchors.join(&self.prefix);
        let found: Vec<_> = listing
            .iter()
            .map(|listed| &listed.path)
            .filter(|path| path.as_bytes().starts_with(stem.as_bytes()))
            .collect();

        let path_for =
            |id: &str| anchors.join(format!("{}{id:.16}.{}", self.prefix, store.extension));
        let files: Vec<(AbsPath, Option<&Certificate>)> = match &wanted {
            None => Vec::new(),
            Some(Planned::Known(bundle)) => bundle
                .iter()
                .map(|one| (path_for(&one.fingerprint()), Some(one)))
                .collect(),
            Some(Planned::Pending(Pending::Unsure(reason))) if !found.is_empty() => {
                return Err(Halt::Unknown(reason.clone()));
            }
            Some(Planned::Pending(_)) => vec![(path_for("new"), None)],
        };
        let mut edits = Decision::default();
        let written: Vec<_> = files
            .iter()
            .map(|(path, certificate)| put(view, path, *certificate, &mut edits))
            .collect();
        written.into_iter().collect::<Result<(), _>>()?;
        for path in found
            .iter()
            .filter(|path| files.iter().all(|(kept, _)| kept != **path))
        {
            edits.change(Change::new("anchor", path.to_string(), Value::Null));
            edits.op(Op::Remove {
                path: (*path).clone(),
            });
        }
        if edits.changes.is_empty() && !is_pending {
            return Ok(edits);
        }

        let mut decision = Decision::default();
        match (found.is_empty(), files.is_empty()) {
            _ if edits.changes.is_empty() => decision.change(
                Change::new("store", "stale", "refreshed")
                    .because("an earlier run stopped before the refresh"),
            ),
            (true, _) => decision.change(Change::created()),
            (_, true) => decision.change(Change::removed()),
            _ => {}
        }
        let only_adds = !is_pending
            && edits
                .changes
                .iter()
                .all(|change| change.from == Value::Null);
        let command = Command::tool(
            store
                .refresh
                .iter()
                .chain(if only_adds {
                    &[][..]
                } else {
                    store.after_removal
                })
                .copied(),
        );
        decision.changes.extend(edits.changes);
        decision.op(record.write(&PendingRefresh {}));
        decision.op(Op::Barrier);
        decision.actions.extend(edits.actions);
        decision.task(Refresh {
            command: Command {
                timeout: self.timeout,
                ..command
            },
            bundle: AbsPath::fixed(store.bundle),
        });
        let afresh = Command::tool(store.refresh.iter().chain(store.after_removal).copied());
        decision
            .undo
            .push(Undo::command("refresh the trust store", afresh));
        decision.op(record.remove());
        Ok(decision)
    }

    fn paths(&self, view: &View) -> Result<Vec<HostPath>, Halt> {
        Ok(vec![HostPath::Prefix(
            AbsPath::fixed(store(view)?.anchors).join(&self.prefix),
        )])
    }
}

fn put(
    view: &View,
    path: &AbsPath,
    certificate: Option<&Certificate>,
    decision: &mut Decision,
) -> Result<(), Halt> {
    let file = ManagedFile::new(path.clone(), Ownership::default().with_mode(0o644));
    let (held, text) = (
        file.read_masked(view)?,
        certificate.map(Certificate::to_pem),
    );
    if held.is_some() && held.as_deref() == text.as_deref().map(str::as_bytes) {
        return put_whole(&file, view, None, decision);
    }
    let to = certificate.map_or(Value::unknown(Type::String), |certificate| {
        certificate.subject().to_string().into()
    });
    decision.change(Change::new(
        "anchor",
        held.map_or(Value::Null, |_| "something else".into()),
        to,
    ));
    put_whole(
        &file,
        view,
        Some(text.map_or(Content::Unknown, Content::bytes)),
        decision,
    )
}

fn store(view: &View) -> Result<&'static Store, Halt> {
    let [usual, fallback] =
        ["/etc/os-release", "/usr/lib/os-release"].map(|path| view.read(&AbsPath::fixed(path)));
    let release = usual?.or(fallback?).unwrap_or_default();
    let release = String::from_utf8_lossy(&release);
    let value = |key| {
        release
            .lines()
            .filter_map(move |line| line.strip_prefix(key))
    };
    let mut systems = value("ID=")
        .chain(value("ID_LIKE="))
        .flat_map(|ids| ids.split([' ', '"', '\'']));
    systems.find_map(|system| STORES.iter().find(|store| store.systems.contains(&system))).ok_or_else(|| {
        Halt::failed(
            "kst knows the trust stores of Debian, Red Hat, SUSE, Alpine, Arch and Flatcar, and /etc/os-release names \
             none of them; use a `file` and an `exec` here",
        )
    })
}
