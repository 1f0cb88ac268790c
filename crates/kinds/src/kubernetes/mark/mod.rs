//! `label`, `annotation` and `taint`: one key of a node or of another object.

mod effects;

use kst_core::ResourceId;
use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::{Type, Value};
use kst_resource::cluster::ClusterThing;
use kst_resource::{
    Attributes, Change, Claim, Decision, Footprint, Invalid, Kind, Later, Links, Resource,
    StoredDeclaration, Thing, Undo,
};
use kst_system::kubernetes::discovery::{Scope, TypeName};
use kst_system::kubernetes::marks::{Mark, Marks, MarksOf, Slot};
use kst_system::kubernetes::{Address, OBJECTS, ObjectType, Quoting, names};
use kst_world::{Halt, View};

use super::cluster::{Cluster, Session, all_of, check, checked, mark_of, one_of};
use super::cluster::{locate, unnamed};
use effects::PastEffects;

pub const LABEL: Kind = Kind {
    schema: || {
        schema(
            "label",
            "One label of a node or another object. The object's other labels stay.",
        )
        .needed(
            "value",
            Type::String,
            "At most 63 letters, digits, `-`, `_` or `.`. It may be empty.",
        )
        .recordable()
        .including(object_attribute)
    },
    links: |attributes, links| Sort::Label.links(attributes, links),
    build: |attributes| Sort::Label.build(attributes),
    footprint: Footprint::Bounded,
};

pub const ANNOTATION: Kind = Kind {
    schema: || {
        schema(
            "annotation",
            "One annotation of a node or another object. The object's other annotations stay.",
        )
        .needed(
            "value",
            Type::String,
            "Any text. All annotations of an object together may have 256 KiB.",
        )
        .recordable()
        .including(object_attribute)
    },
    links: |attributes, links| Sort::Annotation.links(attributes, links),
    build: |attributes| Sort::Annotation.build(attributes),
    footprint: Footprint::Bounded,
};

pub const TAINT: Kind = Kind {
    schema: || {
        schema("taint", "One taint of a node. A new effect replaces the one that it had; the node's other taints stay.")
            .optional("value", Type::String, "As for a label. The default is none.").recordable()
            .needed("effect", Type::one_of(EFFECTS), "An absent taint without it is removed with every effect.").identifying().recordable()
    },
    links: |attributes, links| Sort::Taint.links(attributes, links),
    build: |attributes| Sort::Taint.build(attributes),
    footprint: Footprint::Bounded,
};

const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];

fn schema(kind: &'static str, doc: &'static str) -> Schema {
    Schema::new(kind, doc).in_cluster()
        .including(Cluster::attributes)
        .optional(
            "node",
            Type::String,
            "The node, which is awaited if it has not registered. The default is this host's name in lower case.",
        ).identifying().recordable()
        .optional("key", Type::String, "The key, such as `topology.kubernetes.io/zone`. The default is the name.").identifying().recordable()
}

fn object_attribute(schema: Schema) -> Schema {
    let doc = "Another object than a node: `\"namespace/kind/name\"`, or `\"kind/name\"` if it has no namespace.";
    schema
        .optional("object", Type::String, doc)
        .identifying()
        .recordable()
        .exclusive(&["node", "object"])
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sort {
    Label,
    Annotation,
    Taint,
}

impl Sort {
    fn links(self, attributes: &Attributes, links: &mut Links) {
        Cluster::links(attributes, links);
        links.locate = Some(|attributes, view| locate(attributes, view, things));
        let (Ok(cluster), Ok(target)) = (Cluster::read(attributes), Target::read(attributes))
        else {
            return;
        };
        links.by_name(Claim::Contributes, Some(all_of(target.kind())));
        links.by_name(Claim::Uses, Some(one_of(target.kind(), &target.name)));
        for slot in self.slots(attributes).unwrap_or_default() {
            links.holds(
                Some(mark_of(&target.name, &slot)),
                Some(restate(&cluster, &target, &slot, None)),
            );
            links.by_name(Claim::Owns, Some(target.owned(&cluster, &slot)));
        }
    }

    fn slots(self, attributes: &Attributes) -> Result<Vec<Slot>, Invalid> {
        let key = attributes
            .get("key")?
            .unwrap_or_else(|| attributes.name().to_owned());
        // The API server checks the key of an annotation in lower case.
        let spelling = if self == Self::Annotation {
            key.to_ascii_lowercase()
        } else {
            key.clone()
        };
        check(attributes, "key", "key", &spelling, names::key)?;
        Ok(match self {
            Self::Label => vec![Slot::Label(key)],
            Self::Annotation => vec![Slot::Annotation(key)],
            Self::Taint => {
                let given = attributes.get::<String>("effect")?;
                let effects = EFFECTS
                    .into_iter()
                    .filter(|effect| given.as_ref().is_none_or(|given| given == effect));
                effects
                    .map(|effect| Slot::Taint {
                        key: key.clone(),
                        effect: effect.to_owned(),
                    })
                    .collect()
            }
        })
    }

    fn build(self, attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
        let rule = if self == Self::Annotation {
            names::annotation
        } else {
            names::value
        };
        let value = attributes
            .later::<String>("value")?
            .unwrap_or(Later::Known(String::new()));
        if let Later::Known(value) = &value {
            check(attributes, "value", "value", value, rule)?;
        }
        // The steps of a rollback or a prune stand in no file, and each is about exactly one taint.
        let is_in_states = !attributes.span("effect").range().is_empty();
        Ok(Box::new(Marking {
            taint: (self == Self::Taint && is_in_states).then(|| attributes.id().clone()),
            slots: self.slots(attributes)?,
            target: Target::read(attributes)?,
            cluster: Cluster::read(attributes)?,
            value: (attributes.ensure() == Ensure::Present).then_some(value),
            quoting: if attributes.is_secret("value") {
                Quoting::Never
            } else {
                Quoting::Openly
            },
        }))
    }
}

fn things(attributes: &Attributes, session: &Session) -> Result<Vec<ClusterThing>, Halt> {
    let sort = match &*attributes.id().kind {
        "label" => Sort::Label,
        "annotation" => Sort::Annotation,
        _ => Sort::Taint,
    };
    let Ok(address) = Target::read(attributes)
        .map_err(unnamed)?
        .address(session)?
    else {
        return Ok(Vec::new());
    };
    let slots = sort.slots(attributes).map_err(unnamed)?;
    let marks = slots
        .iter()
        .map(|slot| ClusterThing::mark(&session.access, &address, slot));
    Ok(marks
        .chain([ClusterThing::object(&session.access, &address)])
        .collect())
}

struct Target {
    /// None for a node, which needs no discovery.
    kind: Option<String>,
    namespace: Option<String>,
    name: String,
}

impl Target {
    fn read(attributes: &Attributes) -> Result<Self, Invalid> {
        let Some(object) = attributes.get::<String>("object")? else {
            let name = checked(attributes, "node", "node name", names::subdomain)?;
            let name = name.unwrap_or_else(|| node_name(attributes.host().as_str()));
            check(attributes, "node", "node name", &name, names::subdomain)?;
            return Ok(Self {
                kind: None,
                namespace: None,
                name,
            });
        };
        let (namespace, kind, name) = match object.split('/').collect::<Vec<_>>()[..] {
            [kind, name] | ["", kind, name] if !kind.is_empty() => (None, kind, name),
            [namespace, kind, name] if !kind.is_empty() => (Some(namespace), kind, name),
            _ => {
                let error = attributes.invalid("object", "`object` does not name an object");
                return Err(error
                    .help("write `namespace/kind/name`, as in `kube-system/configmap/coredns`")
                    .into());
            }
        };
        namespace.map_or(Ok(()), |namespace| {
            check(
                attributes,
                "object",
                "namespace",
                namespace,
                names::namespace,
            )
        })?;
        check(attributes, "object", "name", name, names::object)?;
        let kind = Some(kind.to_lowercase())
            .filter(|kind| !matches!(kind.as_str(), "no" | "node" | "nodes"));
        let namespace = if kind.is_some() {
            namespace.map(str::to_owned)
        } else {
            None
        };
        Ok(Self {
            kind,
            namespace,
            name: name.to_owned(),
        })
    }

    fn kind(&self) -> &str {
        self.kind.as_deref().unwrap_or("node")
    }

    fn spelling(&self) -> String {
        let parts = [
            self.namespace.as_deref(),
            Some(self.kind()),
            Some(&self.name),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join("/")
    }

    /// What only one resource of a host may declare.
    fn owned(&self, cluster: &Cluster, slot: &Slot) -> Thing {
        cluster.thing("the", &format!("{slot} of {}", self.spelling()))
    }

    /// The error is the kind that the cluster lacks.
    fn address(&self, session: &Session) -> Result<Result<Address, TypeName>, Halt> {
        let Some(name) = self.kind.clone().map(TypeName::Loose) else {
            return Ok(Ok(ObjectType::node().at("", &self.name)));
        };
        let Some(ty) = session.find_type(&name)? else {
            return Ok(Err(name));
        };
        if ty.scope == Scope::Cluster && self.namespace.is_some() {
            let fix = format!("write `object = \"{}/{}\"`", ty.kind, self.name);
            return Err(Halt::failed(format!(
                "a {} has no namespace; {fix}",
                ty.kind
            )));
        }
        Ok(Ok(ty.at(
            self.namespace.as_ref().unwrap_or(&session.access.namespace),
            &self.name,
        )))
    }
}

/// The declaration that gives one mark this value, or none.
fn restate(
    cluster: &Cluster,
    target: &Target,
    slot: &Slot,
    value: Option<&str>,
) -> StoredDeclaration {
    let (kind, key, effect) = match slot {
        Slot::Label(key) => ("label", key, None),
        Slot::Annotation(key) => ("annotation", key, None),
        Slot::Taint { key, effect } => ("taint", key, Some(effect.as_str())),
    };
    let mark = StoredDeclaration {
        absent: value.is_none(),
        ..StoredDeclaration::present(kind, key)
    };
    let mark = cluster
        .restate(mark)
        .with("effect", effect)
        .with("value", value);
    if target.kind.is_some() {
        mark.with("object", target.spelling())
    } else {
        mark.with("node", target.name.as_str())
    }
}

/// A target on the command line may carry a scheme, a user and a port, and a kubelet registers in lower case.
fn node_name(host: &str) -> String {
    let host = host
        .trim_start_matches("ssh://")
        .rsplit('@')
        .next()
        .unwrap_or(host);
    host.rsplit_once(':')
        .map_or(host, |(name, _port)| name)
        .to_lowercase()
}

struct Marking {
    cluster: Cluster,
    target: Target,
    slots: Vec<Slot>,
    /// None if it is to be absent.
    value: Option<Later<String>>,
    quoting: Quoting,
    /// Its id, if it is a taint that keeps track of its effects.
    taint: Option<ResourceId>,
}

impl Marking {
    /// The effect of a taint that is to be present.
    fn effect(&self) -> Option<&str> {
        match (&self.value, self.slots.first()) {
            (Some(_), Some(Slot::Taint { effect, .. })) => Some(effect),
            _ => None,
        }
    }

    fn past_effects(&self, view: &View) -> Result<Option<PastEffects>, Halt> {
        let (Some(id), Some(Slot::Taint { key, .. })) = (&self.taint, self.slots.first()) else {
            return Ok(None);
        };
        PastEffects::read(view, id, &self.target.name, key).map(Some)
    }

    fn is_declared_by_another(&self, view: &View, slot: &Slot) -> bool {
        matches!(self.target.owned(&self.cluster, slot), Thing::Named(sort, name) if view.declared((sort, &name)).is_some())
    }

    /// A taint that is new to kst may be meant to replace one with the same key, but nothing says so.
    fn warn_of_other_effects(&self, view: &View, marks: &Marks, decision: &mut Decision) {
        let Some(own @ Slot::Taint { key, .. }) = self.slots.first() else {
            return;
        };
        if marks.get(own).is_some() {
            return;
        }
        for effect in EFFECTS {
            let other = Slot::Taint {
                key: key.clone(),
                effect: effect.to_owned(),
            };
            if marks.get(&other).is_some() && !self.is_declared_by_another(view, &other) {
                decision.warn(format!(
                    "the node keeps its {other}; to remove that, declare it absent"
                ));
            }
        }
    }
}

impl Resource for Marking {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let mut decision = Decision::default();
        let past = self.past_effects(view);
        let session = self.cluster.connect(view)?;
        let target = match self.target.address(&session)? {
            Ok(address) => MarksOf(session.access.clone(), address),
            Err(_) if self.value.is_none() => return Ok(decision),
            Err(kind) => return Err(session.no_such_type(&kind)),
        };
        let (address, unmarked) = (&target.1, Marks::default());
        let marks = match session.observe(target.clone())? {
            Some(marks) => marks,
            None if self.value.is_none()
                || view.expects(|planned| planned.thing(OBJECTS, &address.key())) =>
            {
                &unmarked
            }
            None if self.target.kind.is_none() => {
                return Err(Halt::Waiting(format!("{address} has not registered")));
            }
            None => return Err(Halt::Waiting(format!("{address} does not exist"))),
        };
        let wanted = match &self.value {
            None => Value::Null,
            Some(Later::Known(value)) => value.as_str().into(),
            Some(Later::Unknown) => {
                view.doubt();
                Value::unknown(Type::String)
            }
        };
        let past = past?;
        let mut goals: Vec<_> = self
            .slots
            .iter()
            .map(|slot| (slot.clone(), wanted.clone()))
            .collect();
        if let (Some(past), Some(effect)) = (&past, self.effect()) {
            let mut replaced = past.replaced_by(effect, marks);
            replaced.retain(|slot| !self.is_declared_by_another(view, slot));
            goals.extend(replaced.into_iter().map(|slot| (slot, Value::Null)));
            if past.is_empty() {
                self.warn_of_other_effects(view, marks, &mut decision);
            }
        }
        let mut edits = Vec::new();
        for (slot, wanted) in goals {
            let current = marks.get(&slot).map_or(Value::Null, Value::from);
            if current != wanted {
                let left = wanted.as_str().map(str::to_owned);
                decision.change(
                    Change::new("value", current, wanted).because(format!("{slot} of {address}")),
                );
                let resource = restate(&self.cluster, &self.target, &slot, marks.get(&slot));
                decision.undo.push(Undo::Mark {
                    resource,
                    left: left.clone(),
                    secret: self.quoting == Quoting::Never,
                });
                if marks.get(&slot).is_none() {
                    decision.made = Some(vec![0]);
                }
                edits.push((slot, left));
            }
        }
        if !edits.is_empty() {
            decision.task(Mark {
                target,
                edits,
                quoting: self.quoting,
                timeout: self.cluster.timeout(),
            });
        }
        if let Some(past) = past {
            past.update(self.effect(), &mut decision);
        }
        Ok(decision)
    }

    fn batch_key(&self) -> Option<String> {
        Some(format!("marks of {}", self.target.spelling()))
    }
}
