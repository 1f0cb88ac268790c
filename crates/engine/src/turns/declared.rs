//! What a declaration says about being in service, in a form that needs no graph.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use kst_core::catalog::{Attribute, Catalog, Declaration, Ensure};
use kst_core::schema::Schema;
use kst_core::value::{Map, Value};
use kst_core::{HostName, ResourceId, ResourceRef, Span};
use kst_data::json;
use kst_resource::readiness::Readiness;
use kst_resource::{Attributes, COVERS};
use kst_system::readiness::Condition;
use kst_system::systemd::{Manager, UnitName};
use kst_world::HostConnection;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

/// A host that declares a resource with `at_once`.
#[derive(Clone)]
pub struct Peer {
    pub host: HostName,
    pub declared: Declared,
}

impl Peer {
    pub fn new(declaration: &Declaration, catalog: &Catalog) -> Option<Self> {
        let takes_turns = declaration.at_once.is_some() && declaration.when != Value::Bool(false);
        takes_turns.then(|| Self {
            host: catalog.host.clone(),
            declared: Declared::new(declaration, catalog),
        })
    }
}

#[derive(Clone)]
pub struct Declared {
    pub id: ResourceId,
    schema: Arc<Schema>,
    pub span: Span,
    pub at_once: Option<u32>,
    /// None for the other kinds.
    pub unit: Option<UnitName>,
    is_user_unit: bool,
    /// False for an absent service too.
    pub running: Option<bool>,
    pub ready: Option<Ready>,
    ready_is_secret: bool,
    /// Of a rolling turn, the services and waits that show whether the host is in service.
    pub parts: Vec<Declared>,
}

impl Declared {
    /// Every service is, since it may have had `at_once` or `ready` before.
    pub fn is_tracked(declaration: &Declaration) -> bool {
        declaration.at_once.is_some() || &*declaration.id.kind == "service"
    }

    pub fn new(declaration: &Declaration, catalog: &Catalog) -> Self {
        let attributes = Attributes::new(declaration, &catalog.host);
        let ready = match &*declaration.id.kind {
            "wait" => {
                let given = declaration.attributes.iter();
                Some(Map::from_iter(given.map(|it| (it.name.into(), it.value.clone()))).into())
            }
            _ => attributes.raw("ready").cloned(),
        };
        Self {
            at_once: declaration.at_once,
            is_user_unit: attributes
                .known::<String>("scope")
                .is_some_and(|scope| scope == "user"),
            running: if declaration.ensure == Ensure::Absent {
                Some(false)
            } else {
                attributes.known("running")
            },
            ready: ready.as_ref().and_then(|ready| Ready::new(ready, catalog)),
            ready_is_secret: ready.as_ref().is_some_and(Value::holds_secret),
            parts: match declaration.schema.is_turn {
                true => parts(declaration, catalog),
                false => Vec::new(),
            },
            ..Self::named(&declaration.schema, &declaration.id.name, declaration.span)
        }
    }

    /// For one that is known only by its name, so that the host's records decide.
    pub fn named(schema: &Arc<Schema>, name: &str, span: Span) -> Self {
        Self {
            id: ResourceId::new(schema.kind, name),
            schema: schema.clone(),
            span,
            at_once: None,
            unit: name.parse().ok().filter(|_| schema.kind == "service"),
            is_user_unit: false,
            running: None,
            ready: None,
            ready_is_secret: false,
            parts: Vec::new(),
        }
    }

    /// For a peer whose states are not known, so that its own record decides.
    pub fn undeclared(&self) -> Self {
        Self {
            running: None,
            ready: None,
            ..self.clone()
        }
    }

    pub fn stops(&self) -> bool {
        self.unit.is_some() && self.running == Some(false)
    }

    /// What of `ready` may go on record.
    pub fn public_ready(&self) -> Option<Ready> {
        if self.ready_is_secret {
            None
        } else {
            self.ready.clone()
        }
    }

    pub fn manager(&self, connection: &HostConnection) -> Manager {
        let account = connection.host.account();
        if self.is_user_unit {
            Manager::User {
                uid: account.uid,
                home: account.home.clone(),
            }
        } else {
            Manager::System
        }
    }
}

/// The services and waits that a turn covers, and the services that react to what it covers.
fn parts(turn: &Declaration, catalog: &Catalog) -> Vec<Declared> {
    let named_in = |declaration: &Declaration, attribute: &str| {
        let mut ids = Vec::new();
        let listed = declaration
            .attribute(attribute)
            .and_then(|it| it.value.as_list());
        for reference in listed.into_iter().flatten().filter_map(Value::as_reference) {
            match catalog.instances.get(&reference.id) {
                _ if reference.host != catalog.host => {}
                Some(instance) => ids.extend(instance.members.iter().cloned()),
                None => ids.push(reference.id.clone()),
            }
        }
        ids
    };
    let covered: HashSet<_> = named_in(turn, COVERS).into_iter().collect();
    let is_part = |declaration: &Declaration| {
        let mut sources = ["restart_on", "reload_on"]
            .into_iter()
            .flat_map(|attribute| named_in(declaration, attribute));
        matches!(&*declaration.id.kind, "service" | "wait")
            && declaration.when != Value::Bool(false)
            && (covered.contains(&declaration.id) || sources.any(|id| covered.contains(&id)))
    };
    let declarations = catalog.declarations.iter().filter(|it| is_part(it));
    declarations.map(|it| Declared::new(it, catalog)).collect()
}

/// A service's `ready` that refers to no other resource. A stored format.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ready {
    /// As in the language.
    attributes: BTreeMap<String, Json>,
    timeout_ms: Option<u64>,
}

impl Ready {
    /// None if it is not known yet. Where a certificate is no file on this host, only the port is checked.
    fn new(ready: &Value, catalog: &Catalog) -> Option<Self> {
        let (mut attributes, mut timeout_ms, mut has_files) = (BTreeMap::new(), None, true);
        let given = ready.exposed().as_map()?;
        for (name, value) in given {
            match value.exposed() {
                Value::Null => {}
                Value::Duration(timeout) => timeout_ms = timeout.as_millis().try_into().ok(),
                Value::Ref(_) => {}
                value => _ = attributes.insert(name.to_string(), json::to_serde(value).ok()?),
            }
        }
        let [ca, client] =
            ["ca", "client"].map(|name| given.get(name).and_then(Value::as_reference));
        let mut files = Vec::new();
        if let Some(ca) = ca.or(client)
            && !attributes.contains_key("ca_cert")
        {
            files.push((
                "ca_cert",
                ca,
                if &*ca.id.kind == "ca" {
                    "cert"
                } else {
                    "ca_cert"
                },
            ));
        }
        if let Some(client) = client {
            files.extend([
                ("client_cert", client, "cert"),
                ("client_key", client, "key"),
            ]);
        }
        for (name, resource, attribute) in files {
            match local_path(catalog, resource, attribute) {
                Some(path) => _ = attributes.insert(name.into(), path.into()),
                None => has_files = false,
            }
        }
        if !has_files {
            let url = url::Url::parse(attributes.get("url")?.as_str()?).ok()?;
            let address = url.host_str()?.trim_matches(['[', ']']);
            attributes = [
                ("address".into(), address.into()),
                ("port".into(), url.port_or_known_default()?.into()),
            ]
            .into();
        }
        Some(Self {
            attributes,
            timeout_ms,
        })
    }

    pub fn attribute(&self, span: Span) -> Attribute {
        let mut entries: Map = self
            .attributes
            .iter()
            .map(|(name, value)| (name.as_str().into(), json::from_serde(value)))
            .collect();
        entries.extend(
            self.timeout_ms
                .map(|ms| ("timeout".into(), Value::Duration(Duration::from_millis(ms)))),
        );
        Attribute {
            name: "ready",
            value: entries.into(),
            span,
        }
    }

    pub fn condition(&self, service: &Declared, host: &HostName) -> Option<Condition> {
        let bare = Declaration::bare(&service.schema, &service.id.name, service.span);
        let declaration = Declaration {
            attributes: vec![self.attribute(service.span)],
            ..bare
        };
        let ready = Attributes::new(&declaration, host).nested("ready").ok()??;
        Readiness::read(&ready).ok()?.condition_from_files()
    }
}

fn local_path<'a>(
    catalog: &'a Catalog,
    resource: &ResourceRef,
    attribute: &str,
) -> Option<&'a str> {
    if resource.host != catalog.host {
        return None;
    }
    let declaration = catalog
        .declarations
        .iter()
        .find(|declaration| declaration.id == resource.id)?;
    let path = &declaration.attribute(attribute)?.value;
    if path.is_secret() {
        None
    } else {
        path.as_str()
    }
}
