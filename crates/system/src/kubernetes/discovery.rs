//! Which kinds a cluster serves, and where their objects are.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::Arc;

use futures_util::future::join_all;
use http::Method;
use kst_world::{Failure, Fetched, HostConnection, Observation, Touched};
use serde::Deserialize;

use super::api::{Api, Call};
use super::{Access, DISCOVERY};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ObjectType {
    /// `v1`, or `apps/v1`.
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub scope: Scope,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Scope {
    Cluster,
    Namespace,
}

impl ObjectType {
    fn built_in(api_version: &str, kind: &str, scope: Scope) -> Self {
        Self {
            api_version: api_version.into(),
            kind: kind.into(),
            plural: format!("{}s", kind.to_lowercase()),
            scope,
        }
    }

    pub fn node() -> Self {
        Self::built_in("v1", "Node", Scope::Cluster)
    }

    pub fn namespace() -> Self {
        Self::built_in("v1", "Namespace", Scope::Cluster)
    }

    pub fn config_map() -> Self {
        Self::built_in("v1", "ConfigMap", Scope::Namespace)
    }

    pub fn secret() -> Self {
        Self::built_in("v1", "Secret", Scope::Namespace)
    }

    pub fn signing_request() -> Self {
        Self::built_in(
            "certificates.k8s.io/v1",
            "CertificateSigningRequest",
            Scope::Cluster,
        )
    }

    /// The namespace counts only for a kind that has them.
    pub fn at(&self, namespace: &str, name: &str) -> Address {
        let namespace = (self.scope == Scope::Namespace).then(|| namespace.to_owned());
        Address {
            ty: self.clone(),
            namespace,
            name: name.to_owned(),
        }
    }

    /// In all namespaces if none is given.
    pub(super) fn list(&self, namespace: Option<&str>) -> Call {
        Call::new(
            format!("list {}", self.plural),
            Method::GET,
            self.collection(namespace),
        )
    }

    pub(super) fn collection<'a>(&'a self, namespace: Option<&'a str>) -> Vec<&'a str> {
        let mut segments: Vec<_> = root(&self.api_version).collect();
        if self.scope == Scope::Namespace
            && let Some(namespace) = namespace
        {
            segments.extend(["namespaces", namespace]);
        }
        segments.push(&self.plural);
        segments
    }
}

fn root(api_version: &str) -> impl Iterator<Item = &str> {
    [if api_version.contains('/') {
        "apis"
    } else {
        "api"
    }]
    .into_iter()
    .chain(api_version.split('/'))
}

/// Empty for the core kinds.
pub fn group(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// One object.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Address {
    pub ty: ObjectType,
    pub namespace: Option<String>,
    pub name: String,
}

impl Address {
    /// The same through every version of the API, and through every address of a cluster.
    pub fn key(&self) -> String {
        key(&self.ty.kind, self.namespace.as_deref(), &self.name)
    }

    pub(super) fn path(&self) -> Vec<&str> {
        let mut path = self.ty.collection(self.namespace.as_deref());
        path.push(&self.name);
        path
    }

    pub(super) fn call(&self, verb: &str, method: Method) -> Call {
        Call::new(format!("{verb} {self}"), method, self.path())
    }

    pub(super) fn get(&self) -> Call {
        self.call("read", Method::GET)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.key())
    }
}

/// `Deployment shop/web`, or `Node web1`.
pub fn key(kind: &str, namespace: Option<&str>, name: &str) -> String {
    match namespace {
        Some(namespace) => format!("{kind} {namespace}/{name}"),
        None => format!("{kind} {name}"),
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum TypeName {
    /// As in a manifest.
    Exact { api_version: String, kind: String },
    /// As kubectl takes it: `Deployment`, `deployments`, `deploy`, `deployments.apps`.
    Loose(String),
}

impl TypeName {
    /// Without the API version.
    pub fn word(&self) -> &str {
        let (Self::Exact { kind: word, .. } | Self::Loose(word)) = self;
        word
    }
}

impl fmt::Display for TypeName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact { api_version, kind } => write!(f, "`{kind}` in `{api_version}`"),
            Self::Loose(name) => write!(f, "`{name}`"),
        }
    }
}

/// The answer is none if the cluster serves no such kind.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct TypeOf(pub Arc<Access>, pub TypeName);

impl Observation for TypeOf {
    type Output = Option<ObjectType>;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Self::Output> {
        let mut versions = HashMap::<_, Vec<_>>::new();
        for Self(access, name) in batch {
            if let TypeName::Exact { api_version, .. } = name {
                versions
                    .entry(access)
                    .or_default()
                    .push(api_version.clone());
            }
        }
        let mut directories = HashMap::new();
        let mut answers = Vec::new();
        for Self(access, name) in batch {
            let directory = directories
                .entry(access)
                .or_insert_with(|| Directory::new(Api::new(connection, access)));
            directory
                .load(&versions.remove(access).unwrap_or_default())
                .await;
            answers.push(directory.find(name).await);
        }
        Ok(answers)
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        match &self.1 {
            TypeName::Exact { kind, .. } => touched.thing(DISCOVERY, kind),
            TypeName::Loose(_) => touched.topic(DISCOVERY),
        }
    }
}

#[derive(Deserialize)]
struct Served {
    #[serde(default)]
    resources: Vec<Entry>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    name: String,
    singular_name: String,
    kind: String,
    namespaced: bool,
    short_names: Vec<String>,
}

#[derive(Deserialize)]
struct Groups {
    groups: Vec<Group>,
}

impl Groups {
    fn versions(self) -> Vec<String> {
        self.groups
            .into_iter()
            .flat_map(|group| group.versions)
            .map(|version| version.group_version)
            .collect()
    }
}

#[derive(Deserialize)]
struct Group {
    versions: Vec<Version>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    group_version: String,
}

/// Asks for each part of the API at most once.
pub(super) struct Directory<'a> {
    api: Api<'a>,
    /// Of every group but the core.
    versions: Option<Result<Vec<String>, Failure>>,
    served: HashMap<String, Result<Vec<Entry>, Failure>>,
}

impl<'a> Directory<'a> {
    pub fn new(api: Api<'a>) -> Self {
        Self {
            api,
            versions: None,
            served: HashMap::new(),
        }
    }

    pub async fn find(&mut self, name: &TypeName) -> Result<Option<ObjectType>, Failure> {
        let text = match name {
            TypeName::Exact { api_version, kind } => {
                return self
                    .search(std::slice::from_ref(api_version), |entry| {
                        entry.kind == *kind
                    })
                    .await;
            }
            TypeName::Loose(text) => text.to_lowercase(),
        };
        let (word, wanted) = text
            .split_once('.')
            .map_or((&*text, None), |(word, group)| (word, Some(group)));
        let fits = |entry: &Entry| {
            let mut spellings = [&entry.name, &entry.singular_name, &entry.kind]
                .into_iter()
                .chain(&entry.short_names);
            spellings.any(|spelling| spelling.eq_ignore_ascii_case(word))
        };
        if wanted.is_none()
            && let Some(core) = self.search(&["v1".to_owned()], fits).await?
        {
            return Ok(Some(core));
        }
        let mut versions = self.versions().await?;
        versions.retain(|version| wanted.is_none_or(|wanted| group(version) == wanted));
        self.search(&versions, fits).await
    }

    /// In the server's order of preference.
    async fn versions(&mut self) -> Result<Vec<String>, Failure> {
        if let Some(versions) = &self.versions {
            return versions.clone();
        }
        let listed = self
            .api
            .call(&Call::new("list the API groups", Method::GET, ["apis"]))
            .await;
        let versions = listed.map(Groups::versions).map_err(Failure::from);
        self.versions.insert(versions).clone()
    }

    /// Asks for the kinds of these versions side by side.
    async fn load(&mut self, versions: &[String]) {
        let api = self.api;
        let missing: BTreeSet<_> = versions
            .iter()
            .filter(|version| !self.served.contains_key(*version))
            .collect();
        let fetches = missing.into_iter().map(|version| async move {
            let call = Call::new(
                format!("list the kinds of {version}"),
                Method::GET,
                root(version),
            );
            let served = api.find::<Served>(&call).await.map_err(Failure::from);
            (
                version.clone(),
                served.map(|served| served.map(|served| served.resources).unwrap_or_default()),
            )
        });
        self.served
            .extend(join_all(fetches.collect::<Vec<_>>()).await);
    }

    /// A part of the API that is down matters only if no other has the kind.
    async fn search(
        &mut self,
        versions: &[String],
        fits: impl Fn(&Entry) -> bool,
    ) -> Result<Option<ObjectType>, Failure> {
        self.load(versions).await;
        let mut outcome = Ok(None);
        for (version, served) in versions
            .iter()
            .filter_map(|version| self.served.get_key_value(version))
        {
            match served.as_ref().map(|entries| {
                entries
                    .iter()
                    .find(|entry| !entry.name.contains('/') && fits(entry))
            }) {
                Ok(Some(entry)) => {
                    let scope = if entry.namespaced {
                        Scope::Namespace
                    } else {
                        Scope::Cluster
                    };
                    let (api_version, kind, plural) =
                        (version.clone(), entry.kind.clone(), entry.name.clone());
                    return Ok(Some(ObjectType {
                        api_version,
                        kind,
                        plural,
                        scope,
                    }));
                }
                Ok(None) => {}
                Err(failure) if failure.is_link_lost() => return Err(failure.clone()),
                Err(failure) => outcome = Err(failure.clone()),
            }
        }
        outcome
    }
}
