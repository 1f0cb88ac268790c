//! The labels, annotations and taints of objects.

use std::any::Any;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use http::{Method, StatusCode};
use kst_host::OutputSink;
use kst_world::{Effects, Failure, Fetched, HostConnection, Observation, Subject, Task, Touched};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::api::Api;
use super::error::{ApiError, Quoting};
use super::{Access, Address, LISTS, OBJECTS};
use crate::readiness::Deadline;

/// Up to this many nodes are read one by one: a host that labels only itself should not list a large cluster.
const MOST_READ_SINGLY: usize = 3;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Marks {
    pub metadata: Metadata,
    pub spec: Spec,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub resource_version: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Spec {
    pub taints: Vec<Taint>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Taint {
    pub key: String,
    pub value: String,
    pub effect: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_added: Option<String>,
}

/// The answer is none if there is no such object.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct MarksOf(pub Arc<Access>, pub Address);

impl Observation for MarksOf {
    type Output = Option<Marks>;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Self::Output> {
        let mut nodes = HashMap::<_, Vec<_>>::new();
        for Self(access, address) in batch.iter().filter(|question| question.is_about_node()) {
            nodes.entry(access).or_default().push(address);
        }
        let mut lists = HashMap::new();
        for (access, addresses) in nodes {
            let Some(address) = addresses.get(MOST_READ_SINGLY) else {
                continue;
            };
            match Api::new(connection, access)
                .list::<Marks>(address.ty.list(None))
                .await
            {
                // A user who may not list nodes may still be allowed to read some.
                Err(error) if error.is(StatusCode::FORBIDDEN) => {}
                listed => _ = lists.insert(access, listed.map(by_name).map_err(Failure::from)),
            }
        }
        let lists = &lists;
        let answers = batch
            .iter()
            .map(|question @ Self(access, address)| async move {
                let list = if question.is_about_node() {
                    lists.get(access)
                } else {
                    None
                };
                match list {
                    Some(Ok(nodes)) => Ok(nodes.get(&address.name).cloned()),
                    Some(Err(failure)) => Err(failure.clone()),
                    None => Ok(question.read(connection).await?),
                }
            });
        Ok(join_all(answers.collect::<Vec<_>>()).await)
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.thing(OBJECTS, &self.1.key())
    }
}

impl MarksOf {
    fn is_about_node(&self) -> bool {
        self.1.ty.api_version == "v1" && self.1.ty.kind == "Node"
    }

    async fn read(&self, connection: &HostConnection) -> Result<Option<Marks>, ApiError> {
        /// The `spec` of any other kind may have any shape.
        #[derive(Deserialize)]
        struct Other {
            metadata: Metadata,
        }
        let (api, call) = (Api::new(connection, &self.0), self.1.get());
        if self.is_about_node() {
            return api.find(&call).await;
        }
        Ok(api.find(&call).await?.map(|Other { metadata }| Marks {
            metadata,
            spec: Spec::default(),
        }))
    }
}

fn by_name(nodes: Vec<Marks>) -> HashMap<String, Marks> {
    nodes
        .into_iter()
        .map(|node| (node.metadata.name.clone(), node))
        .collect()
}

/// The place of one mark on an object.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Slot {
    Label(String),
    Annotation(String),
    Taint { key: String, effect: String },
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Label(key) => write!(f, "label {key}"),
            Self::Annotation(key) => write!(f, "annotation {key}"),
            Self::Taint { key, effect } => write!(f, "taint {key}:{effect}"),
        }
    }
}

impl Marks {
    pub fn get(&self, slot: &Slot) -> Option<&str> {
        let value = match slot {
            Slot::Label(key) => self.metadata.labels.get(key),
            Slot::Annotation(key) => self.metadata.annotations.get(key),
            Slot::Taint { key, effect } => {
                let found = self
                    .spec
                    .taints
                    .iter()
                    .find(|taint| taint.key == *key && taint.effect == *effect);
                found.map(|taint| &taint.value)
            }
        };
        value.map(String::as_str)
    }
}

/// One patch that sets or removes marks of one object, and leaves its others alone.
pub struct Mark {
    pub target: MarksOf,
    /// None removes.
    pub edits: Vec<(Slot, Option<String>)>,
    pub quoting: Quoting,
    pub timeout: Duration,
}

#[async_trait]
impl Task for Mark {
    async fn perform(
        &self,
        connection: &HostConnection,
        _live: OutputSink<'_>,
    ) -> Result<(), Failure> {
        Deadline::after(self.timeout)
            .persist(|| self.attempt(connection))
            .await
    }

    fn effects(&self, effects: &mut Effects) {
        effects.refresh(Subject::Thing(OBJECTS, self.target.1.key()));
        effects.mark_uncertain(Subject::Thing(LISTS, self.target.1.ty.kind.clone()));
    }

    fn absorb(&mut self, later: &dyn Task) -> bool {
        let later = (later as &dyn Any).downcast_ref::<Self>();
        let Some(later) = later.filter(|later| later.target == self.target) else {
            return false;
        };
        self.edits.extend(later.edits.iter().cloned());
        self.timeout = self.timeout.max(later.timeout);
        if later.quoting == Quoting::Never {
            self.quoting = Quoting::Never;
        }
        true
    }
}

impl Mark {
    async fn attempt(&self, connection: &HostConnection) -> Result<(), ApiError> {
        let MarksOf(access, address) = &self.target;
        let mut patch = json!({ "metadata": {} });
        let mut taint_edits = Vec::new();
        for (slot, value) in &self.edits {
            match slot {
                Slot::Label(key) => patch["metadata"]["labels"][key] = json!(value),
                Slot::Annotation(key) => patch["metadata"]["annotations"][key] = json!(value),
                Slot::Taint { key, effect } => taint_edits.push((key, effect, value)),
            }
        }
        // Taints are one list, so the patch must name the version that it was made from.
        if !taint_edits.is_empty() {
            let Marks {
                metadata,
                spec: Spec { mut taints },
            } = Api::new(connection, access).call(&address.get()).await?;
            for (key, effect, value) in taint_edits {
                taints.retain(|taint| taint.key != *key || taint.effect != *effect);
                let taint = |value| Taint {
                    key: key.clone(),
                    value,
                    effect: effect.clone(),
                    time_added: None,
                };
                taints.extend(value.clone().map(taint));
            }
            patch["metadata"]["resourceVersion"] = metadata.resource_version.into();
            patch["spec"] = json!({ "taints": taints });
        }
        let call = address
            .call("patch", Method::PATCH)
            .query("fieldManager", "kst")
            .quoting(self.quoting);
        Api::new(connection, access)
            .call::<Json>(&call.body("application/merge-patch+json", &patch))
            .await
            .map(drop)
    }
}
