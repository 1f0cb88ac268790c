//! `object`: any objects of a cluster, kept by server-side apply.

mod documents;
mod undo;

use base64::prelude::{BASE64_STANDARD, Engine};
use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::{Type, Value};
use kst_pki::{Bundle, PrivateKey};
use kst_resource::cluster::ClusterThing;
use kst_resource::{
    Attributes, Change, Claim, Decision, Diff, Footprint, Invalid, Kind, Links, Resource,
    StoredDeclaration, Thing,
};
use kst_system::kubernetes::changes::{Apply, AwaitGoal, Declared, Delete, TransferFields};
use kst_system::kubernetes::discovery::{TypeName, key};
use kst_system::kubernetes::health::{Goal, Health};
use kst_system::kubernetes::manifest::{Manifest, ManifestError};
use kst_system::kubernetes::objects::{NamespaceExists, ObjectAt, Preview, Previewed};
use kst_system::kubernetes::takeover::{Extent, Takeover};
use kst_system::kubernetes::{DEFINITIONS, OBJECTS, ObjectType, Quoting};
use kst_world::{Halt, View};
use serde_json::{Value as Json, json};

use super::cluster::{Cluster, Session, all_of, namespace, one_of};
use super::cluster::{locate, mark_of, unnamed};
use super::difference::{Shown, differences};
use documents::Document;
use undo::{CONTAINERS, Undoer};

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Bounded,
};

fn schema() -> Schema {
    let one = [Type::map(Type::Any), Type::String];
    Schema::new(
        "object",
        "Kubernetes objects, kept by server-side apply. Fields that others have set stay, except those of a \
         `kubectl apply` whose manifest this one replaces.",
    ).in_cluster()
    .including(Cluster::attributes)
    .required(
        "manifest",
        Type::union(one.clone().into_iter().chain([Type::list(Type::union(one))])),
        "A map, YAML of any number of documents, or a list of these.",
    ).recordable()
    .optional("namespace", Type::String, "For objects that name none. The default is that of the context.").recordable()
    .optional(
        "partial",
        Type::Bool,
        "True says that the manifest has only some fields, so that the others of an earlier `kubectl apply` stay.",
    )
    .optional(
        "wait",
        Type::union([Type::Bool, Type::String]),
        "True waits until each object is ready, as its kind defines that. A string names a condition to wait for.",
    )
}

fn links(attributes: &Attributes, links: &mut Links) {
    Cluster::links(attributes, links);
    links.locate = Some(|attributes, view| locate(attributes, view, things));
    let documents = Document::all(attributes).unwrap_or_default();
    for document in &documents {
        links
            .parts
            .extend(document.marks().map(|slot| mark_of(&document.name, &slot)));
    }
    let Ok(cluster) = Cluster::read(attributes) else {
        return;
    };
    let sort = |sort: String| Thing::Named("Kubernetes kind", sort);
    for document in documents {
        hold(attributes, &document, links);
        let mut claim = |claim, thing| links.by_attribute("manifest", claim, thing);
        claim(
            Claim::Owns,
            Some(cluster.thing("the", &document.identity())),
        );
        claim(
            Claim::Contributes,
            Some(one_of(&document.kind, &document.name)),
        );
        claim(Claim::Contributes, Some(all_of(&document.kind)));
        claim(Claim::Contributes, document.defined_sort().map(sort));
        claim(Claim::Uses, Some(sort(document.sort())));
        claim(Claim::Uses, document.namespace.as_deref().map(namespace));
    }
}

/// Adds exactly one holding, so that their places are those of the manifests.
fn hold(attributes: &Attributes, document: &Document, links: &mut Links) {
    let Document {
        api_version,
        kind,
        namespace,
        name,
        ..
    } = document;
    let thing = Some(one_of(kind, name));
    let manifest = json!({ "apiVersion": api_version, "kind": kind, "metadata": { "name": name } });
    match StoredDeclaration::removal(attributes, &["kubeconfig", "context"]) {
        _ if CONTAINERS.contains(&kind.as_str()) => {
            links.holds_for_good(thing, "what is in it would go with it")
        }
        Some(removal) => links.holds(
            thing,
            Some(
                removal
                    .with("manifest", manifest)
                    .with("namespace", namespace.clone()),
            ),
        ),
        None => links.holds_for_good(thing, "the way to its cluster could not be recorded"),
    }
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let documents = Document::all(attributes)?;
    let goal = match attributes.get::<Value>("wait")? {
        Some(Value::Bool(true)) => Some(Goal::Ready),
        wait => wait
            .as_ref()
            .and_then(Value::as_str)
            .map(|name| Goal::Condition(name.to_owned())),
    };
    let manifests: Vec<_> = documents
        .into_iter()
        .map(|document| document.manifest(attributes))
        .collect::<Result<_, _>>()?;
    // An error here would quote the source, and YAML in a string may hold a Secret's values in the clear.
    let is_text = |value: &Value| value.as_str().is_some();
    let given = attributes
        .raw("manifest")
        .map_or(&Value::Null, Value::exposed);
    let has_yaml = is_text(given)
        || given
            .as_list()
            .is_some_and(|items| items.iter().map(Value::exposed).any(is_text));
    if !has_yaml && attributes.ensure() == Ensure::Present {
        let checked = manifests.iter().try_for_each(check);
        checked.map_err(|error| {
            attributes
                .invalid("manifest", error.message)
                .help(error.fix)
        })?;
    }
    Ok(Box::new(Objects {
        manifests,
        extent: if attributes.get("partial")?.unwrap_or(false) {
            Extent::Declared
        } else {
            Extent::Whole
        },
        cluster: Cluster::read(attributes)?,
        ensure: attributes.ensure(),
        goal,
    }))
}

fn check(manifest: &Manifest) -> Result<(), ManifestError> {
    manifest.check_entries()?;
    let entry = |key: &str| {
        BASE64_STANDARD
            .decode(manifest.body["data"][key].as_str()?)
            .ok()
    };
    let cert = entry("tls.crt").and_then(|pem| Bundle::from_pem(pem).ok());
    let key = entry("tls.key").and_then(|pem| PrivateKey::from_pem(pem).ok());
    let is_tls = manifest.kind == "Secret" && manifest.body["type"] == "kubernetes.io/tls";
    // The API server takes any pair, and only the pods that use it would fail.
    match cert.zip(key) {
        Some((cert, key)) if is_tls && cert.first().public_key != *key.public() => {
            Err(ManifestError {
                message: format!(
                    "the key of the Secret {} does not belong to its certificate",
                    manifest.name
                ),
                fix: "give the key that the certificate was issued for",
            })
        }
        _ => Ok(()),
    }
}

fn things(attributes: &Attributes, session: &Session) -> Result<Vec<ClusterThing>, Halt> {
    let documents = Document::all(attributes).map_err(unnamed)?;
    let find_type = |Document {
                         api_version, kind, ..
                     }: &Document| {
        session.find_type(&TypeName::Exact {
            api_version: api_version.clone(),
            kind: kind.clone(),
        })
    };
    let types: Vec<_> = documents.iter().map(find_type).collect();
    let mut things = Vec::new();
    for (document, ty) in documents.iter().zip(types) {
        let Some(ty) = ty? else { continue };
        let address = ty.at(
            document
                .namespace
                .as_ref()
                .unwrap_or(&session.access.namespace),
            &document.name,
        );
        things.push(ClusterThing::object(&session.access, &address));
        things.extend(
            document
                .marks()
                .map(|slot| ClusterThing::mark(&session.access, &address, &slot)),
        );
    }
    Ok(things)
}

struct Objects {
    cluster: Cluster,
    manifests: Vec<Manifest>,
    ensure: Ensure,
    goal: Option<Goal>,
    /// The most that may be taken over from kubectl.
    extent: Extent,
}

/// How one object stands to its manifest.
enum ObjectState<'a> {
    Missing,
    /// It exists, and what would change cannot be told until earlier changes are made.
    Unclear,
    Known {
        live: &'a Json,
        applied: &'a Json,
        takeover: Option<&'a Takeover>,
    },
}

impl Resource for Objects {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let session = self.cluster.connect(view)?;
        let types: Vec<_> = self
            .manifests
            .iter()
            .map(|manifest| session.find_type(&manifest.type_name()))
            .collect();
        let mut objects = Vec::new();
        for (manifest, ty) in self.manifests.iter().zip(types) {
            let (access, timeout) = (session.access.clone(), self.cluster.timeout());
            objects.push(Declared {
                access,
                manifest: manifest.clone(),
                ty: ty?.cloned(),
                timeout,
            });
        }
        match self.ensure {
            Ensure::Present => self.apply(&session, objects),
            Ensure::Absent => remove(&session, &self.cluster, &objects),
        }
    }
}

impl Objects {
    fn apply(&self, session: &Session, objects: Vec<Declared>) -> Result<Decision, Halt> {
        let checked = self.manifests.iter().try_for_each(check);
        checked.map_err(|error| Halt::failed(format!("{}; {}", error.message, error.fix)))?;
        let known = objects
            .iter()
            .filter(|object| !object.manifest.body.is_null());
        known
            .filter_map(|object| preview(object, self.extent))
            .for_each(|preview| session.view.prefetch(preview));
        let mut decision = Decision::default();
        let (mut pending, mut awaited) = (Vec::new(), Vec::new());
        let mut made = Vec::new();
        for (place, object) in objects.iter().enumerate() {
            let Declared { manifest, .. } = object;
            let name = located(object).map_or_else(
                || {
                    key(
                        &manifest.kind,
                        manifest.namespace.as_deref(),
                        &manifest.name,
                    )
                },
                |ObjectAt(_, address)| address.key(),
            );
            let object_state = object_state(session, object, self.extent, &pending)?;
            made.extend(matches!(object_state, ObjectState::Missing).then_some(place));
            let changes = match object_state {
                ObjectState::Missing => vec![Change::created().with_diff(creation(manifest))],
                ObjectState::Unclear => vec![Change::new(
                    "manifest",
                    Value::Null,
                    Value::unknown(Type::Any),
                )],
                ObjectState::Known { live, applied, .. } => {
                    let shown = if manifest.quoting == Quoting::Never {
                        Shown::Hidden
                    } else {
                        Shown::Openly
                    };
                    differences("", &comparable(live), &comparable(applied), shown)
                }
            };
            let is_reached = |goal: &Goal| matches!(object_state, ObjectState::Known { live, .. } if goal.assess(live) == Health::Reached);
            if let Some(goal) = self
                .goal
                .as_ref()
                .filter(|goal| !changes.is_empty() || !is_reached(goal))
            {
                awaited.push(AwaitGoal(object.clone(), goal.clone()));
            }
            if let (
                ObjectState::Known {
                    takeover: Some(takeover),
                    ..
                },
                Some(place),
            ) = (&object_state, located(object))
            {
                if takeover.extent == Extent::Whole
                    && changes.iter().any(|change| change.to == Value::Null)
                {
                    decision.warn(format!(
                        "{name} loses the fields of `kubectl apply` that the manifest lacks; `partial = true` keeps them"
                    ));
                }
                let (takeover, quoting) = (Takeover::clone(takeover), manifest.quoting);
                decision.task(TransferFields {
                    object: place,
                    takeover,
                    quoting,
                    timeout: object.timeout,
                });
            }
            if !changes.is_empty() {
                let undoer = Undoer {
                    cluster: &self.cluster,
                    manifest,
                    key: &name,
                };
                decision.undo.extend(match object_state {
                    ObjectState::Missing => Some(undoer.creation()),
                    ObjectState::Known { live, applied, .. } => Some(undoer.change(live, applied)),
                    ObjectState::Unclear => None,
                });
                decision
                    .changes
                    .extend(changes.into_iter().map(|change| change.because(&name)));
                decision.task(Apply(object.clone()));
                pending.push(manifest);
            }
        }
        // One object may need a later one in order to become ready.
        awaited.into_iter().for_each(|reach| decision.task(reach));
        Ok(Decision {
            made: Some(made),
            ..decision
        })
    }
}

fn located(object: &Declared) -> Option<ObjectAt> {
    Some(ObjectAt(
        object.access.clone(),
        object.manifest.address(object.ty.as_ref()?, &object.access),
    ))
}

fn preview(object: &Declared, extent: Extent) -> Option<Preview> {
    Some(Preview {
        object: located(object)?,
        manifest: object.manifest.clone(),
        extent,
    })
}

/// `pending` holds the objects of this resource that are applied before this one.
fn object_state<'a>(
    session: &Session<'_, 'a>,
    object: &Declared,
    extent: Extent,
    pending: &[&Manifest],
) -> Result<ObjectState<'a>, Halt> {
    let view = session.view;
    let name = object.manifest.type_name();
    let is_being_defined = || {
        view.expects(|planned| planned.thing(DEFINITIONS, &name.to_string()))
            || pending
                .iter()
                .any(|earlier| earlier.defines().contains(&name))
    };
    let Some(preview) = preview(object, extent) else {
        return if is_being_defined() {
            Ok(ObjectState::Missing)
        } else {
            Err(session.no_such_type(&name))
        };
    };
    let place = preview.object.clone();
    let unclear = |exists: bool| {
        view.doubt();
        Ok(if exists {
            ObjectState::Unclear
        } else {
            ObjectState::Missing
        })
    };
    if object.manifest.body.is_null() {
        return if session.observe(place)?.is_some() {
            unclear(true)
        } else {
            Ok(ObjectState::Missing)
        };
    }
    match view.observe(preview) {
        Ok(Previewed {
            live: Some(live), ..
        }) if !live["metadata"]["deletionTimestamp"].is_null() => {
            Err(Halt::Waiting(format!("{} is still being deleted", place.1)))
        }
        Ok(Previewed {
            live,
            applied: Ok(applied),
            takeover,
        }) => {
            let takeover = takeover.as_ref();
            Ok(live
                .as_ref()
                .map_or(ObjectState::Missing, |live| ObjectState::Known {
                    live,
                    applied,
                    takeover,
                }))
        }
        Ok(Previewed { live, .. }) if is_being_defined() => unclear(live.is_some()),
        Ok(Previewed {
            applied: Err(refusal),
            ..
        }) => Err(session.unless_pending(Halt::Failed(refusal.clone().into()))),
        Err(Halt::Failed(failure)) if !failure.is_link_lost() => {
            if pending.is_empty() && !view.expects(|planned| planned.topic(OBJECTS)) {
                return Err(session.unless_pending(Halt::Failed(failure)));
            }
            let exists = session.observe(place.clone()).map(Option::is_some);
            match &place.1.namespace {
                Some(namespace) if is_new_namespace(session, namespace, pending)? => {
                    Ok(ObjectState::Missing)
                }
                _ => unclear(exists?),
            }
        }
        Err(halt) => Err(halt),
    }
}

/// Whether the namespace is missing and is about to be made.
fn is_new_namespace(
    session: &Session,
    namespace: &str,
    pending: &[&Manifest],
) -> Result<bool, Halt> {
    let address = ObjectType::namespace().at("", namespace);
    let is_coming = session
        .view
        .expects(|planned| planned.thing(OBJECTS, &address.key()))
        || pending
            .iter()
            .any(|earlier| earlier.kind == "Namespace" && earlier.name == namespace);
    Ok(is_coming
        && !*session.observe(NamespaceExists(
            session.access.clone(),
            namespace.to_owned(),
        ))?)
}

fn remove(session: &Session, cluster: &Cluster, objects: &[Declared]) -> Result<Decision, Halt> {
    let places = objects
        .iter()
        .rev()
        .filter_map(|declared| Some((located(declared)?, declared)));
    let found: Vec<_> = places
        .map(|(place, declared)| (session.observe(place.clone()), place, declared))
        .collect();
    let mut decision = Decision::default();
    for (
        live,
        object,
        &Declared {
            ref manifest,
            timeout,
            ..
        },
    ) in found
    {
        if let Some(live) = live? {
            let key = &object.1.key();
            decision.change(Change::removed().because(key));
            decision.undo.push(
                Undoer {
                    cluster,
                    manifest,
                    key,
                }
                .removal(live),
            );
            decision.task(Delete {
                object,
                uid: live["metadata"]["uid"].clone(),
                timeout,
            });
        }
    }
    Ok(decision)
}

fn creation(manifest: &Manifest) -> Option<Diff> {
    if manifest.quoting == Quoting::Never || manifest.body.is_null() {
        return None;
    }
    let text = kst_data::to_yaml(&kst_data::json::from_serde(&manifest.body)).ok()?;
    Some(Diff {
        path: None,
        old: [].into(),
        new: text.as_bytes().into(),
    })
}

/// Without the server's own bookkeeping.
fn comparable(object: &Json) -> Json {
    let mut object = object.clone();
    if let Some(metadata) = object.get_mut("metadata").and_then(Json::as_object_mut) {
        metadata.retain(|field, _| !matches!(field.as_str(), "managedFields" | "generation"));
        // The server keeps this copy up to date for kubectl.
        if let Some(annotations) = metadata
            .get_mut("annotations")
            .and_then(Json::as_object_mut)
        {
            annotations.shift_remove("kubectl.kubernetes.io/last-applied-configuration");
            if annotations.is_empty() {
                metadata.shift_remove("annotations");
            }
        }
    }
    object
}
