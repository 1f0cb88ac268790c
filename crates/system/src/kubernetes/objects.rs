//! Reading objects, and learning what applying one would do.

use std::sync::Arc;

use futures_util::future::join_all;
use http::{Method, StatusCode};
use kst_world::{Failure, Fetched, HostConnection, Observation, Touched};
use serde_json::Value as Json;

use super::api::{Api, Call};
use super::error::ApiError;
use super::manifest::Manifest;
use super::takeover::{self, Extent, Takeover};
use super::{Access, Address, DISCOVERY, LISTS, OBJECTS, ObjectType, Refusal};

/// Controllers may write an object between its two readings; few do so again and again.
const MOST_PREVIEWS: usize = 8;

/// Asks all the questions of a batch side by side.
pub(super) async fn each<'a, Q, T, E: Into<Failure>, F: Future<Output = Result<T, E>>>(
    batch: &'a [Q],
    ask: impl Fn(&'a Q) -> F,
) -> Fetched<T> {
    let answers = join_all(batch.iter().map(ask).collect::<Vec<_>>()).await;
    Ok(answers
        .into_iter()
        .map(|answer| answer.map_err(Into::into))
        .collect())
}

/// The answer is none if there is no such object.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ObjectAt(pub Arc<Access>, pub Address);

impl ObjectAt {
    pub(super) async fn read(&self, connection: &HostConnection) -> Result<Option<Json>, ApiError> {
        Api::new(connection, &self.0).find(&self.1.get()).await
    }
}

impl Observation for ObjectAt {
    type Output = Option<Json>;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Self::Output> {
        each(batch, |question| question.read(connection)).await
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
    pub(super) async fn read(&self, connection: &HostConnection) -> Result<Vec<Json>, ApiError> {
        let selectors = [
            ("labelSelector", &self.labels),
            ("fieldSelector", &self.fields),
        ];
        let given = selectors
            .into_iter()
            .filter_map(|(name, selector)| Some((name, selector.as_ref()?)));
        let call = given.fold(
            self.ty.list(self.namespace.as_deref()),
            |call, (name, text)| call.query(name, text),
        );
        let mut items: Vec<Json> = Api::new(connection, &self.access).list(call).await?;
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

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Self::Output> {
        each(batch, |question| question.read(connection)).await
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.thing(LISTS, &self.ty.kind)
    }
}

/// A dry run. It fails where other objects may be the cause, so that it is repeated after any change.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Preview {
    pub object: ObjectAt,
    pub manifest: Manifest,
    /// The most that may be taken over from kubectl.
    pub extent: Extent,
}

pub struct Previewed {
    pub live: Option<Json>,
    /// What would be stored, or what is wrong with the manifest.
    pub applied: Result<Json, Refusal>,
    /// What must come before the apply for `applied` to be true.
    pub takeover: Option<Takeover>,
}

/// A server-side apply that takes the declared fields over from whoever set them last.
pub(super) fn apply(address: &Address, manifest: &Manifest) -> Call {
    let call = address
        .call("apply", Method::PATCH)
        .body("application/apply-patch+yaml", &manifest.body);
    call.query("fieldManager", "kst")
        .query("force", "true")
        .query("fieldValidation", "Strict")
        .quoting(manifest.quoting)
}

/// As opposed to a role or a namespace that is missing, or a server that is busy.
fn is_about_manifest(refusal: &Refusal) -> bool {
    !refusal.is_transient()
        && !matches!(refusal.code, StatusCode::FORBIDDEN | StatusCode::NOT_FOUND)
}

impl Preview {
    async fn read(&self, connection: &HostConnection) -> Result<Previewed, ApiError> {
        let ObjectAt(access, address) = &self.object;
        let (api, dry_run) = (
            Api::new(connection, access),
            apply(address, &self.manifest).query("dryRun", "All"),
        );
        for _ in 0..MOST_PREVIEWS {
            let live = self.object.read(connection).await?;
            let applied = match api.call::<Json>(&dry_run).await {
                Ok(applied) => Ok(applied),
                Err(ApiError::Refused(refusal)) if is_about_manifest(&refusal) => Err(*refusal),
                Err(error) => return Err(error),
            };
            let (Some(current), Ok(result)) = (&live, &applied) else {
                return Ok(Previewed {
                    live,
                    applied,
                    takeover: None,
                });
            };
            if current["metadata"]["resourceVersion"] != result["metadata"]["resourceVersion"] {
                continue;
            }
            match self.take_over(api, current, result).await {
                Ok(Some((takeover, applied))) => {
                    return Ok(Previewed {
                        live,
                        applied: Ok(applied),
                        takeover: Some(takeover),
                    });
                }
                Ok(None) => {
                    return Ok(Previewed {
                        live,
                        applied,
                        takeover: None,
                    });
                }
                Err(error) if error.is(StatusCode::CONFLICT) => {}
                Err(error) => return Err(error),
            }
        }
        Err(Failure::transient(format!("{address} changes too often to be compared")).into())
    }

    /// The widest takeover that leaves a valid object, and that object.
    async fn take_over(
        &self,
        api: Api<'_>,
        live: &Json,
        applied: &Json,
    ) -> Result<Option<(Takeover, Json)>, ApiError> {
        let mut next = Takeover::of(live, applied, self.extent);
        while let Some(takeover) = next {
            let Some(wanted) = takeover.without_dropped(live, applied) else {
                return Ok(Some((takeover, applied.clone())));
            };
            next = match api
                .call(&takeover::dry_run(
                    &self.object.1,
                    applied,
                    &wanted,
                    self.manifest.quoting,
                ))
                .await
            {
                Ok(result) => return Ok(Some((takeover, result))),
                Err(ApiError::Refused(refusal)) if !refusal.is_transient() => match takeover.extent
                {
                    Extent::Whole => Takeover::of(live, applied, Extent::Declared),
                    Extent::Declared => None,
                },
                Err(error) => return Err(error),
            };
        }
        Ok(None)
    }
}

impl Observation for Preview {
    type Output = Previewed;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Previewed> {
        each(batch, |question| question.read(connection)).await
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        self.object.is_stale(touched) || touched.thing(DISCOVERY, &self.manifest.kind)
    }
}

/// Asked only about a namespace that is yet to be applied, so the answer is as things stand, and no cause for doubt.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct NamespaceExists(pub Arc<Access>, pub String);

impl NamespaceExists {
    pub(super) async fn read(&self, connection: &HostConnection) -> Result<bool, ApiError> {
        Ok(
            ObjectAt(self.0.clone(), ObjectType::namespace().at("", &self.1))
                .read(connection)
                .await?
                .is_some(),
        )
    }
}

impl Observation for NamespaceExists {
    type Output = bool;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<bool> {
        each(batch, |question| question.read(connection)).await
    }

    fn is_stale(&self, _touched: &Touched) -> bool {
        false
    }
}
