//! Applying, awaiting and deleting objects.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use http::Method;
use kst_host::OutputSink;
use kst_world::{Effects, Failure, HostConnection, Subject, Task};
use serde_json::{Value as Json, json};

use super::api::Api;
use super::discovery::{Directory, TypeName, key};
use super::error::ApiError;
use super::health::{Goal, Health};
use super::manifest::{DEFINITION, Manifest};
use super::objects::{ObjectAt, apply};
use super::takeover::{self, Takeover};
use super::{Access, Address, DEFINITIONS, DISCOVERY, LISTS, OBJECTS, ObjectType, Quoting};
use crate::readiness::Deadline;

/// A declared object, whose kind an earlier step may have yet to define.
#[derive(Clone)]
pub struct Declared {
    pub access: Arc<Access>,
    pub manifest: Manifest,
    pub ty: Option<ObjectType>,
    pub timeout: Duration,
}

impl Declared {
    async fn address(&self, connection: &HostConnection) -> Result<Address, Failure> {
        let ty = match &self.ty {
            Some(ty) => ty.clone(),
            None => self.served(connection, &self.manifest.type_name()).await?,
        };
        Ok(self.manifest.address(&ty, &self.access))
    }

    async fn served(
        &self,
        connection: &HostConnection,
        name: &TypeName,
    ) -> Result<ObjectType, Failure> {
        let found = Directory::new(Api::new(connection, &self.access))
            .find(name)
            .await?;
        found.ok_or_else(|| {
            Failure::transient(format!("the cluster does not serve the kind {name}"))
        })
    }

    /// Its key with a namespace and without, since a plan may not know which it has.
    fn subjects(&self) -> impl Iterator<Item = Subject> {
        let Manifest {
            kind,
            namespace,
            name,
            ..
        } = &self.manifest;
        let namespaces = [
            None,
            Some(
                namespace
                    .as_ref()
                    .unwrap_or(&self.access.namespace)
                    .as_str(),
            ),
        ];
        let keys = namespaces.map(|namespace| Subject::Thing(OBJECTS, key(kind, namespace, name)));
        keys.into_iter()
            .chain([Subject::Thing(LISTS, kind.clone())])
    }

    pub(super) async fn apply(&self, connection: &HostConnection) -> Result<(), Failure> {
        let deadline = Deadline::after(self.timeout);
        let address = deadline.persist(|| self.address(connection)).await?;
        let (api, call) = (
            Api::new(connection, &self.access),
            apply(&address, &self.manifest),
        );
        deadline.persist(|| api.call::<Json>(&call)).await?;
        for name in &self.manifest.defines() {
            deadline.persist(|| self.served(connection, name)).await?;
        }
        Ok(())
    }
}

/// A definition is done only once its kind is served.
pub struct Apply(pub Declared);

#[async_trait]
impl Task for Apply {
    async fn perform(
        &self,
        connection: &HostConnection,
        _live: OutputSink<'_>,
    ) -> Result<(), Failure> {
        self.0.apply(connection).await
    }

    fn effects(&self, effects: &mut Effects) {
        self.0
            .subjects()
            .for_each(|subject| effects.mark_uncertain(subject));
        for name in self.0.manifest.defines() {
            effects.mark_uncertain(Subject::Thing(DEFINITIONS, name.to_string()));
            effects.refresh(Subject::Thing(DISCOVERY, name.word().to_owned()));
        }
    }
}

pub struct AwaitGoal(pub Declared, pub Goal);

impl AwaitGoal {
    async fn check(&self, connection: &HostConnection) -> Result<(), Failure> {
        let object = ObjectAt(self.0.access.clone(), self.0.address(connection).await?);
        let address = &object.1;
        match object
            .read(connection)
            .await?
            .map(|live| self.1.assess(&live))
        {
            Some(Health::Reached) => Ok(()),
            Some(Health::Pending(state)) => Err(Failure::transient(format!(
                "{address} is not ready: {state}"
            ))),
            Some(Health::Failed(state)) => Err(Failure::new(format!(
                "{address} will not become ready: {state}"
            ))),
            None => Err(Failure::new(format!(
                "{address} was deleted before it became ready"
            ))),
        }
    }
}

#[async_trait]
impl Task for AwaitGoal {
    async fn perform(
        &self,
        connection: &HostConnection,
        _live: OutputSink<'_>,
    ) -> Result<(), Failure> {
        Deadline::after(self.0.timeout)
            .persist(|| self.check(connection))
            .await
    }

    fn effects(&self, effects: &mut Effects) {
        self.0
            .subjects()
            .for_each(|subject| effects.refresh(subject));
    }
}

/// Done only once the object is gone.
pub struct Delete {
    pub object: ObjectAt,
    /// So that an object which someone makes anew in the meantime is left alone.
    pub uid: Json,
    pub timeout: Duration,
}

impl Delete {
    async fn attempt(&self, connection: &HostConnection) -> Result<(), Failure> {
        let ObjectAt(access, address) = &self.object;
        let remaining = || async {
            Ok::<_, Failure>(
                self.object
                    .read(connection)
                    .await?
                    .filter(|live| live["metadata"]["uid"] == self.uid),
            )
        };
        let Some(live) = remaining().await? else {
            return Ok(());
        };
        if live["metadata"]["deletionTimestamp"].is_null() {
            let options =
                json!({ "propagationPolicy": "Background", "preconditions": { "uid": self.uid } });
            let call = address
                .call("delete", Method::DELETE)
                .body("application/json", &options);
            Api::new(connection, access).find::<Json>(&call).await?;
        }
        let Some(live) = remaining().await? else {
            return Ok(());
        };
        let finalizers = ["metadata", "spec"]
            .into_iter()
            .filter_map(|part| live[part]["finalizers"].as_array());
        let finalizers: Vec<_> = finalizers.flatten().filter_map(Json::as_str).collect();
        Err(Failure::transient(match finalizers.is_empty() {
            true => format!("{address} is still being deleted"),
            false => format!(
                "{address} still waits for the finalizers {}",
                finalizers.join(", ")
            ),
        }))
    }
}

#[async_trait]
impl Task for Delete {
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
        let address = &self.object.1;
        effects.mark_uncertain(Subject::Thing(OBJECTS, address.key()));
        effects.mark_uncertain(Subject::Thing(LISTS, address.ty.kind.clone()));
        // These take other objects with them.
        if address.ty.kind == "Namespace" || address.ty.kind == DEFINITION {
            [OBJECTS, LISTS, DISCOVERY]
                .into_iter()
                .for_each(|topic| effects.refresh(Subject::Topic(topic)));
        }
    }
}

/// Changes nothing but who owns the fields.
pub struct TransferFields {
    pub object: ObjectAt,
    pub takeover: Takeover,
    pub quoting: Quoting,
    pub timeout: Duration,
}

impl TransferFields {
    async fn attempt(&self, connection: &HostConnection) -> Result<(), ApiError> {
        let Some(live) = self.object.read(connection).await? else {
            return Ok(());
        };
        let operations = json!([
            { "op": "replace", "path": "/metadata/managedFields", "value": self.takeover.managed_fields(&live) },
            { "op": "replace", "path": "/metadata/resourceVersion", "value": live["metadata"]["resourceVersion"] },
        ]);
        let ObjectAt(access, address) = &self.object;
        Api::new(connection, access)
            .call::<Json>(&takeover::patch(address, &operations, self.quoting))
            .await
            .map(drop)
    }
}

#[async_trait]
impl Task for TransferFields {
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
        effects.refresh(Subject::Thing(OBJECTS, self.object.1.key()));
    }
}
