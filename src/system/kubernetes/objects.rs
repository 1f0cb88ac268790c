//! Reading objects, and learning what applying one would do.

use std::sync::Arc;

use futures_util::future::join_all;
use http::{Method, StatusCode};
use serde_json::Value as Json;

use super::api::{Api, Call};
use super::error::ApiError;
use super::manifest::Manifest;
use super::{Access, Address, DISCOVERY, LISTS, OBJECTS, ObjectType, Refusal};
use crate::world::{Failure, Fetched, Observation, Site, Touched};

/// Controllers may write an object between its two readings; few do so again and again.
const MOST_PREVIEWS: usize = 8;

/// Asks all the questions of a batch side by side.
pub(super) async fn each<'a, Q, T, E: Into<Failure>, F: Future<Output = Result<T, E>>>(
    batch: &'a [Q],
    ask: impl Fn(&'a Q) -> F,
) -> Fetched<T> {
    let answers = join_all(batch.iter().map(ask).collect::<Vec<_>>()).await;
    Ok(answers.into_iter().map(|answer| answer.map_err(Into::into)).collect())
}

/// The answer is none if there is no such object.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ObjectAt(pub Arc<Access>, pub Address);

impl ObjectAt {
    pub(super) async fn read(&self, site: &Site) -> Result<Option<Json>, ApiError> {
        Api::new(site, &self.0).find(&self.1.get()).await
    }
}

impl Observation for ObjectAt {
    type Output = Option<Json>;

    async fn fetch(batch: &[Self], site: &Site) -> Fetched<Self::Output> {
        each(batch, |question| question.read(site)).await
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.thing(OBJECTS, &self.1.key())
    }
}

/// The objects of a kind that fit some selectors, without `managedFields`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Selection {
    pub access: Arc<Access>,
    pub ty: ObjectType,
    /// None for all.
    pub namespace: Option<String>,
    pub labels: Option<String>,
    pub fields: Option<String>,
}

impl Selection {
    pub(super) async fn read(&self, site: &Site) -> Result<Vec<Json>, ApiError> {
        let selectors = [("labelSelector", &self.labels), ("fieldSelector", &self.fields)];
        let given = selectors.into_iter().filter_map(|(name, selector)| Some((name, selector.as_ref()?)));
        let call = given.fold(self.ty.list(self.namespace.as_deref()), |call, (name, text)| call.query(name, text));
        let mut items: Vec<Json> = Api::new(site, &self.access).list(call).await?;
        for item in items.iter_mut().filter_map(Json::as_object_mut) {
            item.insert("apiVersion".into(), self.ty.api_version.as_str().into());
            item.insert("kind".into(), self.ty.kind.as_str().into());
            if let Some(metadata) = item.get_mut("metadata").and_then(Json::as_object_mut) {
                metadata.shift_remove("managedFields");
            }
        }
        Ok(items)
    }
}

impl Observation for Selection {
    type Output = Vec<Json>;

    async fn fetch(batch: &[Self], site: &Site) -> Fetched<Self::Output> {
        each(batch, |question| question.read(site)).await
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.thing(LISTS, &self.ty.kind)
    }
}

/// A dry run. It fails where other objects may be the cause, so that it is repeated after any change.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Preview(pub ObjectAt, pub Manifest);

pub struct Previewed {
    pub live: Option<Json>,
    /// What would be stored, or what is wrong with the manifest.
    pub applied: Result<Json, Refusal>,
}

/// A server-side apply that takes the declared fields over from whoever set them last.
pub(super) fn apply(address: &Address, manifest: &Manifest) -> Call {
    let call = address.call("apply", Method::PATCH).body("application/apply-patch+yaml", &manifest.body);
    call.query("fieldManager", "kst")
        .query("force", "true")
        .query("fieldValidation", "Strict")
        .quoting(manifest.quoting)
}

/// As opposed to a role or a namespace that is missing, or a server that is busy.
fn is_about_manifest(refusal: &Refusal) -> bool {
    !refusal.is_transient() && !matches!(refusal.code, StatusCode::FORBIDDEN | StatusCode::NOT_FOUND)
}

impl Preview {
    async fn read(&self, site: &Site) -> Result<Previewed, ApiError> {
        let Self(object @ ObjectAt(access, address), manifest) = self;
        let dry_run = apply(address, manifest).query("dryRun", "All");
        for _ in 0..MOST_PREVIEWS {
            let live = object.read(site).await?;
            let applied = match Api::new(site, access).call::<Json>(&dry_run).await {
                Ok(applied) => Ok(applied),
                Err(ApiError::Refused(refusal)) if is_about_manifest(&refusal) => Err(*refusal),
                Err(error) => return Err(error),
            };
            let version = |object: &Json| object["metadata"]["resourceVersion"].clone();
            let both = live.as_ref().zip(applied.as_ref().ok());
            if both.is_none_or(|(live, applied)| version(live) == version(applied)) {
                return Ok(Previewed { live, applied });
            }
        }
        Err(Failure::transient(format!("{address} changes too often to be compared")).into())
    }
}

impl Observation for Preview {
    type Output = Previewed;

    async fn fetch(batch: &[Self], site: &Site) -> Fetched<Previewed> {
        each(batch, |question| question.read(site)).await
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        self.0.is_stale(touched) || touched.thing(DISCOVERY, &self.1.kind)
    }
}

/// Asked only about a namespace that is yet to be applied, so the answer is as things stand, and no cause for doubt.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct NamespaceExists(pub Arc<Access>, pub String);

impl NamespaceExists {
    pub(super) async fn read(&self, site: &Site) -> Result<bool, ApiError> {
        Ok(ObjectAt(self.0.clone(), ObjectType::namespace().at("", &self.1)).read(site).await?.is_some())
    }
}

impl Observation for NamespaceExists {
    type Output = bool;

    async fn fetch(batch: &[Self], site: &Site) -> Fetched<bool> {
        each(batch, |question| question.read(site)).await
    }

    fn is_stale(&self, _touched: &Touched) -> bool {
        false
    }
}
