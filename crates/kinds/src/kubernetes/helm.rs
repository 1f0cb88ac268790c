//! `helm`: a release of a chart.

use std::time::Duration;

use kst_core::AbsPath;
use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::{Type, Value};
use kst_host::{Digest, FileKind, Reach};
use kst_resource::cluster::ClusterThing;
use kst_resource::{
    Attributes, Change, Claim, Decision, Footprint, Invalid, Kind, Links, Resource,
    StoredDeclaration, Thing,
};
use kst_system::kubernetes::helm::{Deployment, Helm, HelmAction, Release, ReleaseAt};
use kst_system::kubernetes::names;
use kst_world::{Halt, View};
use serde_json::{Value as Json, json};
use url::Url;

use super::cluster::{Cluster, Session, checked, namespace};
use super::cluster::{locate, unnamed};
use super::difference::{Shown, differences, null_differences};

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Unbounded,
};

/// As helm has it.
const USUAL_TIMEOUT: Duration = Duration::from_secs(300);
/// The description of a revision that kst made starts with this, and ends with the chart's origin.
const SIGNATURE: &str = "kst: chart ";

fn schema() -> Schema {
    Schema::new(
        "helm",
        "A Helm release, upgraded only when its chart or values differ. The host needs the helm program.",
    ).in_cluster()
    .named(Type::String, "The name of the release.")
    .including(Cluster::attributes)
    .needed(
        "chart",
        Type::String,
        "A directory or archive on the host, `repository/name`, a name in `repository`, an `oci://` reference or \
             the URL of an archive.",
    )
    .optional("repository", Type::Url, "The chart repository, which then need not be added to helm.")
    .optional("version", Type::String, "The exact version of the chart. Without it, a release keeps the one it has.")
    .optional("namespace", Type::String, "Created if it is missing. The default is that of the context.").recordable()
    .optional(
        "values",
        Type::map(Type::Any),
        "All the values that are given to the chart, on helm's standard input. Null deletes one of its defaults.",
    )
    .optional("wait", Type::Bool, "True has helm wait until the objects are ready, or gone.")
}

fn links(attributes: &Attributes, links: &mut Links) {
    Cluster::links(attributes, links);
    links.locate = Some(|attributes, view| locate(attributes, view, things));
    let release = Thing::Named("helm release", attributes.name().into());
    links.holds(
        Some(release),
        StoredDeclaration::removal(attributes, &["kubeconfig", "context", "namespace"]),
    );
    links.by_attribute("chart", Claim::Uses, attributes.known::<AbsPath>("chart"));
    links.by_attribute(
        "namespace",
        Claim::Uses,
        attributes
            .known::<String>("namespace")
            .as_deref()
            .map(namespace),
    );
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    names::release(attributes.name()).map_err(|rule| {
        attributes
            .invalid_name(format!("{:?} cannot name a release", attributes.name()))
            .help(rule)
    })?;
    let namespace = checked(attributes, "namespace", "namespace", names::namespace)?;
    let present = attributes.ensure() == Ensure::Present;
    Ok(Box::new(HelmRelease {
        wanted: present.then(|| Wanted::read(attributes)).transpose()?,
        name: attributes.name().to_owned(),
        namespace,
        wait: attributes.get("wait")?.unwrap_or(false),
        timeout: attributes.timeout().unwrap_or(USUAL_TIMEOUT),
        cluster: Cluster::read(attributes)?,
    }))
}

fn things(attributes: &Attributes, session: &Session) -> Result<Vec<ClusterThing>, Halt> {
    let namespace = attributes.get("namespace").map_err(unnamed)?;
    Ok(vec![ClusterThing::release(release_at(
        session,
        namespace,
        attributes.name(),
    ))])
}

fn release_at(session: &Session, namespace: Option<String>, name: &str) -> ReleaseAt {
    let namespace = namespace.unwrap_or_else(|| session.access.namespace.clone());
    ReleaseAt {
        access: session.access.clone(),
        namespace,
        name: name.to_owned(),
    }
}

struct HelmRelease {
    cluster: Cluster,
    name: String,
    namespace: Option<String>,
    /// None if it is to be absent.
    wanted: Option<Wanted>,
    wait: bool,
    timeout: Duration,
}

struct Wanted {
    chart: Chart,
    version: Option<String>,
    values: Option<Json>,
    shown: Shown,
}

enum Chart {
    /// Known by its content.
    Local(AbsPath),
    /// Known by its URL.
    Archive(String),
    /// Known by its name and version.
    Named {
        reference: String,
        repository: Option<String>,
    },
}

impl Wanted {
    fn read(attributes: &Attributes) -> Result<Self, Invalid> {
        let (chart, version) = (
            Chart::read(attributes)?,
            checked(attributes, "version", "version", exact_version)?,
        );
        let values = attributes
            .get::<Value>("values")?
            .as_ref()
            .map(kst_data::json::to_serde)
            .transpose()
            .map_err(|error| {
                let error = attributes.invalid(
                    "values",
                    format!("the values cannot be given to helm: {error}"),
                );
                error.help("use only strings, numbers, bools, lists and maps")
            })?;
        let shown = if attributes.is_secret("values") {
            Shown::Hidden
        } else {
            Shown::Openly
        };
        Ok(Self {
            chart,
            version,
            values,
            shown,
        })
    }

    fn deployment(&self, release: Option<&Release>, origin: &str) -> Deployment {
        let deployed = release.map(|release| &release.chart.metadata);
        let same_chart = deployed.filter(|chart| self.chart.name() == Some(&chart.name));
        Deployment {
            chart: self.chart.reference(),
            repository: if let Chart::Named { repository, .. } = &self.chart {
                repository.clone()
            } else {
                None
            },
            added_repository: self.chart.added_repository().map(str::to_owned),
            version: self
                .version
                .clone()
                .or(same_chart.map(|chart| chart.version.clone())),
            values: self.values.clone(),
            description: format!("{SIGNATURE}{origin}"),
        }
    }

    fn differences(&self, release: &Release, origin: &str) -> Vec<Change> {
        let (mut changes, deployed) = (Vec::new(), &release.chart.metadata);
        if release.info.status != "deployed" {
            changes.push(Change::new(
                "status",
                release.info.status.as_str(),
                "deployed",
            ));
        }
        match (
            self.chart.name(),
            release.info.description.strip_prefix(SIGNATURE),
        ) {
            (Some(name), _) if name == deployed.name => {}
            (Some(name), _) => changes.push(Change::new("chart", deployed.name.as_str(), name)),
            (None, Some(recorded)) if recorded == origin => {}
            (None, Some(recorded)) => changes.push(Change::new("chart", recorded, origin)),
            (None, None) => {
                let change = Change::new("chart", Value::Null, origin);
                changes.push(
                    change.because("the latest revision is not a finished one that kst made"),
                );
            }
        }
        let bare = |version: &str| {
            version
                .trim_start_matches('v')
                .split('+')
                .next()
                .map(str::to_owned)
        };
        if let Some(version) = self
            .version
            .as_deref()
            .filter(|version| bare(version) != bare(&deployed.version))
        {
            changes.push(Change::new("version", deployed.version.as_str(), version));
        }
        if let Some(values) = &self.values {
            let given = if release.config.is_null() {
                &json!({})
            } else {
                &release.config
            };
            changes.extend(differences("values", given, values, self.shown));
            // To helm, null deletes one of the chart's defaults.
            null_differences("values", Some(given), Some(values), &mut changes);
        }
        changes
    }
}

/// A range would never equal what is deployed.
fn exact_version(text: &str) -> names::Validity {
    let numbers = text
        .trim_start_matches('v')
        .split(['-', '+'])
        .next()
        .unwrap_or_default()
        .split('.');
    let numbers: Vec<_> = numbers.map(str::parse::<u64>).collect();
    let is_exact =
        numbers.len() == 3 && numbers.iter().all(Result::is_ok) && !text.contains([' ', ',', '|']);
    if is_exact {
        Ok(())
    } else {
        Err("give one version in full, such as `\"1.4.2\"`, not a range")
    }
}

impl Chart {
    fn read(attributes: &Attributes) -> Result<Self, Invalid> {
        let (reference, repository) = (
            attributes.require::<String>("chart")?,
            attributes.get::<String>("repository")?,
        );
        for (attribute, text) in [
            ("chart", Some(&reference)),
            ("repository", repository.as_ref()),
        ] {
            let has_password = text
                .and_then(|text| Url::parse(text).ok())
                .is_some_and(|url| url.password().is_some());
            if has_password || attributes.is_secret(attribute) {
                let error = attributes.invalid(
                    attribute,
                    format!("`{attribute}` would show a secret in helm's arguments"),
                );
                return Err(error
                    .help("log in on the host with `helm repo add` or `helm registry login`")
                    .into());
            }
        }
        let mistake =
            |message: &str, fix: &str| Err(attributes.invalid("chart", message).help(fix).into());
        match (reference.contains('/'), &repository) {
            (true, Some(_)) => mistake(
                "with `repository`, `chart` is a bare name",
                "remove all but the name, or `repository`",
            ),
            (false, None) => mistake(
                "it is not said where this chart is",
                "add `repository`, or give an absolute path",
            ),
            _ if reference.starts_with(['.', '~']) => mistake(
                "the path of a chart must be absolute",
                "copy the chart to the host with a `tree`, and give its path there",
            ),
            _ if reference.starts_with('/') => Ok(Self::Local(attributes.require("chart")?)),
            _ if reference.starts_with("http://") || reference.starts_with("https://") => {
                Ok(Self::Archive(reference))
            }
            _ => Ok(Self::Named {
                reference,
                repository,
            }),
        }
    }

    fn reference(&self) -> String {
        match self {
            Self::Local(path) => path.to_string(),
            Self::Archive(reference) | Self::Named { reference, .. } => reference.clone(),
        }
    }

    /// None where the name says too little: a path, a URL, or an OCI reference with a tag or a digest.
    fn name(&self) -> Option<&str> {
        let Self::Named { reference, .. } = self else {
            return None;
        };
        reference
            .rsplit('/')
            .next()
            .filter(|name| !name.contains([':', '@']))
    }

    /// The first part of `repository/name`.
    fn added_repository(&self) -> Option<&str> {
        match self {
            Self::Named { reference, .. } if !reference.contains("://") => {
                Some(reference.split_once('/')?.0)
            }
            _ => None,
        }
    }

    fn origin(&self, view: &View) -> Result<String, Halt> {
        let Self::Local(path) = self else {
            return Ok(self.reference());
        };
        let is_directory = view
            .resolve(path)?
            .target
            .stat
            .is_some_and(|stat| stat.kind == FileKind::Directory);
        let digest = if is_directory {
            Some(tree_digest(view, path)?)
        } else {
            view.digest(path)?
        };
        match digest {
            Some(digest) => Ok(format!("sha256:{:.24}", digest.to_string())),
            None => Err(Halt::failed(format!(
                "there is no chart at {path}; copy it to the host with a `tree`"
            ))),
        }
    }
}

/// Of the names and contents of the files below `root`. Like helm, it reads through links to files.
fn tree_digest(view: &View, root: &AbsPath) -> Result<Digest, Halt> {
    let mut summary = String::new();
    for listed in view
        .walk_across_mounts(root, Reach::HashedTree, &|_| true)?
        .iter()
        .filter(|listed| listed.stat.kind != FileKind::Directory)
    {
        let Some(relative) = listed
            .path
            .below(root)
            .filter(|relative| !relative.starts_with(".git"))
        else {
            continue;
        };
        let is_file = || {
            Ok::<_, Halt>(
                view.resolve(&listed.path)?
                    .target
                    .stat
                    .is_some_and(|stat| stat.kind == FileKind::File),
            )
        };
        let digest = if listed.digest.is_none() && is_file()? {
            view.digest(&listed.path)?
        } else {
            listed.digest
        };
        summary.extend(digest.map(|digest| format!("{digest} {}\0", relative.display())));
    }
    Ok(Digest::of(summary))
}

impl Resource for HelmRelease {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let origin = self
            .wanted
            .as_ref()
            .map(|wanted| wanted.chart.origin(view).map(|origin| (wanted, origin)));
        let session = self.cluster.connect(view)?;
        let place = release_at(&session, self.namespace.clone(), &self.name);
        let release = session.observe(place.clone())?.as_ref();
        let mut decision = Decision::default();
        let action = match origin.transpose()? {
            None => {
                decision.changes.extend(release.map(|_| Change::removed()));
                HelmAction::Uninstall
            }
            Some((wanted, origin)) => {
                let status = release.map(|release| &release.info.status);
                if let Some(status) = status.filter(|status| status.starts_with("pending")) {
                    let way_out =
                        "if no helm is at work on it, run `helm rollback` or `helm uninstall`";
                    return Err(Halt::Waiting(format!("the release is {status}; {way_out}")));
                }
                decision.changes = release.map_or_else(
                    || vec![Change::created()],
                    |release| wanted.differences(release, &origin),
                );
                HelmAction::Deploy(wanted.deployment(release, &origin))
            }
        };
        if !decision.changes.is_empty() {
            decision.task(Helm {
                release: place,
                action,
                wait: self.wait,
                timeout: self.timeout,
            });
        }
        Ok(decision)
    }
}
