//! Bringing a kubeconfig's entries to what is declared, and saying what that took.

use kst_core::value::{Map, Value};
use kst_resource::Change;
use kst_world::View;

use super::declared::{Kubeconfig, Scope};
use super::document::{CURRENT, Document, Sort, text};
use super::pem::{Pem, Slot};

/// Each way to log in, other than a certificate.
const LOGINS: [&str; 6] = [
    "token",
    "tokenFile",
    "exec",
    "auth-provider",
    "username",
    "password",
];
const DEFAULT_CLUSTER: &str = "kubernetes";

/// The entries that a resource manages.
struct Names {
    user: String,
    /// The cluster and the context; none for credentials alone.
    rest: Option<(String, String)>,
}

impl Names {
    fn of(&self, sort: Sort) -> Option<&str> {
        match sort {
            Sort::User => Some(&self.user),
            Sort::Cluster => self.rest.as_ref().map(|(cluster, _)| cluster.as_str()),
            Sort::Context => self.rest.as_ref().map(|(_, context)| context.as_str()),
        }
    }
}

impl Kubeconfig {
    /// A file that is wholly this resource's keeps the names in it, unless others are declared.
    fn names(&self, document: &Document) -> Names {
        let own = (self.scope == Scope::WholeFile).then_some(document);
        let only = |sort| {
            own.and_then(|own| <[String; 1]>::try_from(own.names(sort)).ok())
                .map(|[name]| name)
        };
        let current = own.and_then(|own| text(&own.0, CURRENT)).map(str::to_owned);
        let context = self
            .context
            .clone()
            .or(current)
            .or_else(|| only(Sort::Context));
        let found = context
            .as_ref()
            .and_then(|name| own?.body(Sort::Context, name))
            .unwrap_or_default();
        let name = |given: &Option<String>, sort: Sort| {
            given
                .clone()
                .or_else(|| text(&found, sort.key()).map(str::to_owned))
                .or_else(|| only(sort))
        };
        let user = name(&self.user, Sort::User).unwrap_or_else(|| self.default_user.clone());
        let cluster = name(&self.cluster, Sort::Cluster);
        let rest = (self.describes_cluster || cluster.is_some()).then(|| {
            let cluster = cluster.unwrap_or_else(|| DEFAULT_CLUSTER.to_owned());
            let context = context.unwrap_or_else(|| format!("{user}@{cluster}"));
            (cluster, context)
        });
        Names { user, rest }
    }

    pub(super) fn has_cluster(&self, document: &Document) -> bool {
        self.names(document).rest.is_some()
    }

    pub(super) fn edit(&self, view: &View, document: &mut Document, pems: &[Pem]) -> Vec<Change> {
        let names = self.names(document);
        let mut changes = Vec::new();
        for sort in Sort::ALL {
            if let Some(name) = names.of(sort) {
                let found = document.body(sort, name);
                changes.extend(
                    found
                        .is_none()
                        .then(|| Change::new(sort.key(), Value::Null, name)),
                );
                let mut entry = Entry {
                    body: found.unwrap_or_default(),
                    changes: &mut changes,
                };
                self.edit_entry(view, sort, &mut entry, &names, pems);
                document.set(sort, name, entry.body);
            }
            let dropped = document.retain(sort, |name| {
                self.scope == Scope::OwnEntries || names.of(sort) == Some(name)
            });
            changes.extend(
                dropped
                    .into_iter()
                    .map(|name| Change::new(sort.key(), name, Value::Null)),
            );
        }
        let found = text(&document.0, CURRENT).map(str::to_owned);
        let own = names.of(Sort::Context);
        let wanted = match self.current {
            Some(true) => own,
            Some(false) => found
                .as_deref()
                .filter(|found| self.scope == Scope::OwnEntries && Some(*found) != own),
            None if self.scope == Scope::WholeFile => own,
            None => found.as_deref().or(own),
        };
        set_current(document, wanted, &mut changes);
        changes
    }

    fn edit_entry(&self, view: &View, sort: Sort, entry: &mut Entry, names: &Names, pems: &[Pem]) {
        let own = |pem: &&Pem| {
            sort == if pem.slot == Slot::Ca {
                Sort::Cluster
            } else {
                Sort::User
            }
        };
        let has_pem = pems.iter().any(|pem| own(&pem));
        if sort == Sort::Cluster {
            entry.set("server", "server", self.server.as_deref());
            entry.set(
                "tls_server_name",
                "tls-server-name",
                self.tls_server_name.as_deref(),
            );
        }
        for pem in pems.iter().filter(own) {
            entry
                .changes
                .extend(pem.apply(view, &self.file.path, &mut entry.body));
        }
        match (sort, &self.token) {
            (Sort::Cluster, _)
                if has_pem
                    && entry.body.get("insecure-skip-tls-verify") == Some(&Value::Bool(true)) =>
            {
                entry.body.shift_remove("insecure-skip-tls-verify");
                entry
                    .changes
                    .push(Change::new("insecure-skip-tls-verify", true, Value::Null));
            }
            (Sort::User, Some(token)) => {
                if text(&entry.body, "token") != Some(token) {
                    let old = entry.body.insert("token".into(), token.as_str().into());
                    let new = Value::from(token.as_str()).into_secret();
                    entry.changes.push(Change::new(
                        "token",
                        old.map_or(Value::Null, Value::into_secret),
                        new,
                    ));
                }
                let certificate = [Slot::Certificate, Slot::Key]
                    .into_iter()
                    .flat_map(|slot| [slot.path_key(), slot.data_key()]);
                entry.remove_logins(
                    LOGINS
                        .into_iter()
                        .filter(|key| *key != "token")
                        .chain(certificate),
                );
            }
            (Sort::User, None) if has_pem => entry.remove_logins(LOGINS),
            (Sort::Context, _) => {
                // A new context is reported as a whole.
                let is_new = entry.body.is_empty()
                    && entry
                        .changes
                        .iter()
                        .any(|change| change.attribute == "context");
                let reported = entry.changes.len();
                entry.set("context.cluster", "cluster", names.of(Sort::Cluster));
                entry.set("context.user", "user", Some(&names.user));
                if is_new {
                    entry.changes.truncate(reported);
                }
                entry.set("namespace", "namespace", self.namespace.as_deref());
            }
            _ => {}
        }
    }

    /// Takes this resource's entries out of a shared file. A cluster or a user that another context needs stays.
    pub(super) fn withdraw(&self, document: &mut Document) -> Vec<Change> {
        let names = self.names(document);
        let context = self.context.clone().unwrap_or_else(|| {
            format!(
                "{}@{}",
                names.user,
                self.cluster.as_deref().unwrap_or(DEFAULT_CLUSTER)
            )
        });
        let found = document.body(Sort::Context, &context).unwrap_or_default();
        let mut changes = Vec::new();
        let entries = [
            (Sort::Context, Some(context.as_str())),
            (
                Sort::User,
                self.user
                    .as_deref()
                    .or(text(&found, "user"))
                    .or(Some(&names.user)),
            ),
            (
                Sort::Cluster,
                self.cluster.as_deref().or(text(&found, "cluster")),
            ),
        ];
        for (sort, name) in entries {
            if let Some(name) =
                name.filter(|name| sort == Sort::Context || !document.is_used(sort, name))
            {
                let dropped = document.retain(sort, |other| other != name);
                changes.extend(
                    dropped
                        .into_iter()
                        .map(|name| Change::new(sort.key(), name, Value::Null)),
                );
            }
        }
        if text(&document.0, CURRENT) == Some(&context) {
            set_current(document, None, &mut changes);
        }
        changes
    }
}

fn set_current(document: &mut Document, wanted: Option<&str>, changes: &mut Vec<Change>) {
    let found = text(&document.0, CURRENT);
    if found != wanted {
        changes.push(Change::new(
            "current",
            found.map_or(Value::Null, Value::from),
            wanted.map_or(Value::Null, Value::from),
        ));
        document
            .0
            .insert(CURRENT.into(), wanted.unwrap_or_default().into());
    }
}

/// The body of one entry, being edited.
struct Entry<'a> {
    body: Map,
    changes: &'a mut Vec<Change>,
}

impl Entry<'_> {
    /// Leaves the key as it is if nothing is wanted.
    fn set(&mut self, attribute: &str, key: &str, wanted: Option<&str>) {
        let found = text(&self.body, key);
        if let Some(wanted) = wanted.filter(|wanted| found.unwrap_or_default() != *wanted) {
            self.changes.push(Change::new(
                attribute,
                found.map_or(Value::Null, Value::from),
                wanted,
            ));
            self.body.insert(key.into(), wanted.into());
        }
    }

    fn remove_logins<'k>(&mut self, keys: impl IntoIterator<Item = &'k str>) {
        for key in keys {
            let is_set = |old: &Value| *old != Value::Null && old.as_str() != Some("");
            if let Some(old) = self.body.shift_remove(key).filter(is_set) {
                let removal = Change::new(key, old.into_secret(), Value::Null);
                self.changes
                    .push(removal.because("the user logs in another way"));
            }
        }
    }
}
