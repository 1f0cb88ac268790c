//! What the Kubernetes kinds share: the way to the cluster, and checks of names.

use std::sync::Arc;
use std::time::Duration;

use kst_core::AbsPath;
use kst_core::schema::Schema;
use kst_core::value::{Type, Value};
use kst_resource::cluster::{ClusterRoute, ClusterThing, Located};
use kst_resource::{Attributes, Claim, Invalid, Links, StoredDeclaration, Thing};
use kst_system::kubernetes::discovery::{TypeName, TypeOf};
use kst_system::kubernetes::marks::Slot;
use kst_system::kubernetes::{Access, DEFINITIONS, LISTS, ObjectType, kubeconfig, names};
use kst_world::{Halt, Observation, View};

const USUAL_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Cluster {
    pub route: ClusterRoute,
    timeout: Option<Duration>,
}

impl Cluster {
    pub fn attributes(schema: Schema) -> Schema {
        schema
            .optional(
                "kubeconfig",
                Type::union([Type::Path, Type::reference("kubeconfig")]),
                "A kubeconfig on the host. The default is `$KUBECONFIG` or `~/.kube/config` there, else \
                 `/etc/kubernetes/admin.conf`.",
            ).identifying().recordable()
            .optional("context", Type::String, "The kubeconfig's context. The default is its current one.").identifying().recordable()
    }

    pub fn links(attributes: &Attributes, links: &mut Links) {
        match Self::path(attributes) {
            Ok(None) => {
                for usual in [kubeconfig::ADMIN, "/root/.kube/config"] {
                    links.by_name(Claim::Uses, Some(AbsPath::fixed(usual)));
                }
            }
            path => links.by_attribute("kubeconfig", Claim::Uses, path.ok().flatten()),
        }
    }

    pub fn read(attributes: &Attributes) -> Result<Self, Invalid> {
        let route = ClusterRoute {
            kubeconfig: Self::path(attributes)?,
            context: attributes.get("context")?,
        };
        Ok(Self {
            route,
            timeout: attributes.timeout(),
        })
    }

    fn path(attributes: &Attributes) -> Result<Option<AbsPath>, Invalid> {
        match attributes.raw("kubeconfig").and_then(Value::as_reference) {
            Some(reference) if reference.host != *attributes.host() => {
                let error = attributes.invalid(
                    "kubeconfig",
                    format!("{reference} is a file of another host"),
                );
                let fix = format!(
                    "declare a kubeconfig on this host, or put this resource `on` {}",
                    reference.host
                );
                Err(error.help(fix).into())
            }
            Some(reference) => Ok(AbsPath::new(&*reference.id.name).ok()),
            None => attributes.get("kubeconfig"),
        }
    }

    /// Something in this cluster, as opposed to its namesake in another.
    pub fn thing(&self, sort: &'static str, name: &str) -> Thing {
        let path = self
            .route
            .kubeconfig
            .iter()
            .map(|path| format!(" through {path}"));
        let context = self
            .route
            .context
            .iter()
            .map(|context| format!(" in context {context}"));
        Thing::Named(
            sort,
            [name.to_owned()]
                .into_iter()
                .chain(path)
                .chain(context)
                .collect(),
        )
    }

    /// Points a resource at this cluster.
    pub fn restate(&self, resource: StoredDeclaration) -> StoredDeclaration {
        resource
            .with(
                "kubeconfig",
                self.route.kubeconfig.as_ref().map(AbsPath::to_string),
            )
            .with("context", self.route.context.clone())
    }

    /// How long a change may take.
    pub fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(USUAL_TIMEOUT)
    }

    pub fn connect<'v, 'a>(&self, view: &'v View<'a>) -> Result<Session<'v, 'a>, Halt> {
        Ok(Session {
            view,
            access: self.route.access(view)?,
            waits_for_kinds: self.timeout.is_some(),
        })
    }
}

/// Connects, and has `things` say what the declaration needs to stay in the cluster.
pub fn locate(
    attributes: &Attributes,
    view: &View,
    things: fn(&Attributes, &Session) -> Result<Vec<ClusterThing>, Halt>,
) -> Result<Located, Halt> {
    let cluster = Cluster::read(attributes).map_err(unnamed)?;
    let session = cluster.connect(view)?;
    let things = things(attributes, &session)?;
    Ok(Located {
        route: cluster.route,
        access: session.access,
        things,
    })
}

pub fn unnamed(_: Invalid) -> Halt {
    Halt::Unknown("what it manages is known only when it converges".into())
}

/// The objects of a kind: whatever changes one of them comes before a query for them.
pub fn all_of(kind: &str) -> Thing {
    Thing::Named("Kubernetes objects of the kind", stem(kind))
}

/// One object, as far as that can be told without asking the cluster. Enough for an edge, not for a conflict.
pub fn one_of(kind: &str, name: &str) -> Thing {
    Thing::Named("Kubernetes object", format!("{}/{name}", stem(kind)))
}

/// A label, annotation or taint. Neither the cluster nor the object's kind is part of it: each has many spellings.
pub fn mark_of(object: &str, slot: &Slot) -> Thing {
    Thing::Named("the", format!("{slot} of {object}"))
}

/// What `NetworkPolicy` and `networkpolicies.networking.k8s.io` have in common.
fn stem(kind: &str) -> String {
    kind.to_lowercase()
        .split('.')
        .next()
        .unwrap_or_default()
        .trim_end_matches(['s', 'e', 'i', 'y'])
        .to_owned()
}

pub fn namespace(name: &str) -> Thing {
    one_of("Namespace", name)
}

/// A cluster as one decision sees it.
pub struct Session<'v, 'a> {
    pub view: &'v View<'a>,
    pub access: Arc<Access>,
    waits_for_kinds: bool,
}

impl<'a> Session<'_, 'a> {
    /// Like [`View::observe`], except that a refusal is not final while credentials or roles are yet to change.
    pub fn observe<O: Observation>(&self, question: O) -> Result<&'a O::Output, Halt> {
        self.view
            .observe(question)
            .map_err(|halt| self.unless_pending(halt))
    }

    pub fn unless_pending(&self, halt: Halt) -> Halt {
        let roles = ["Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"];
        let pending = self.view.expects(|planned| {
            roles.iter().any(|kind| planned.thing(LISTS, kind))
                || self.access.files.iter().any(|file| planned.path(file))
        });
        if pending && matches!(halt, Halt::Failed(_)) {
            self.view.doubt();
        }
        halt
    }

    /// None if the cluster has no such kind.
    pub fn find_type(&self, name: &TypeName) -> Result<Option<&'a ObjectType>, Halt> {
        Ok(self
            .observe(TypeOf(self.access.clone(), name.clone()))?
            .as_ref())
    }

    pub fn no_such_type(&self, name: &TypeName) -> Halt {
        if self.view.expects(|planned| planned.topic(DEFINITIONS)) {
            Halt::Unknown(format!(
                "the kind {name} may be defined earlier in this run"
            ))
        } else if self.waits_for_kinds {
            Halt::Waiting(format!("the cluster does not serve the kind {name}"))
        } else {
            Halt::failed(format!(
                "the cluster has no kind {name}; check the spelling, or give a `timeout` to wait for its definition"
            ))
        }
    }
}

/// Holds `text`, which comes from `attribute` or stands in for it, to one of the API server's rules.
pub fn check(
    attributes: &Attributes,
    attribute: &str,
    what: &str,
    text: &str,
    rule: fn(&str) -> names::Validity,
) -> Result<(), Invalid> {
    rule(text).map_err(|rule| {
        let shown = if attributes.is_secret(attribute) {
            Value::HIDDEN.to_owned()
        } else {
            format!("{:?}", format!("{text:.80}"))
        };
        let fix = if attributes.has(attribute) {
            rule.to_owned()
        } else {
            format!("give `{attribute}`: {rule}")
        };
        attributes
            .invalid(attribute, format!("{shown} is not a valid {what}"))
            .help(fix)
            .into()
    })
}

/// An attribute that, if given, must keep to a rule.
pub fn checked(
    attributes: &Attributes,
    attribute: &str,
    what: &str,
    rule: fn(&str) -> names::Validity,
) -> Result<Option<String>, Invalid> {
    let text = attributes.get::<String>(attribute)?;
    text.as_ref().map_or(Ok(()), |text| {
        check(attributes, attribute, what, text, rule)
    })?;
    Ok(text)
}
