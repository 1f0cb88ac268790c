//! How a rollback takes back a change to one object.

use kst_resource::{StoredDeclaration, Undo};
use kst_system::kubernetes::Quoting;
use kst_system::kubernetes::managed_fields::{manifest_applied, manifest_before};
use kst_system::kubernetes::manifest::{DEFINITION, Manifest};
use serde_json::{Value as Json, json};

use crate::kubernetes::cluster::Cluster;

/// The kinds whose removal takes other things along.
pub const CONTAINERS: [&str; 4] = [
    "Namespace",
    DEFINITION,
    "PersistentVolume",
    "PersistentVolumeClaim",
];

pub struct Undoer<'a> {
    pub cluster: &'a Cluster,
    pub manifest: &'a Manifest,
    /// What a report calls the object.
    pub key: &'a str,
}

impl Undoer<'_> {
    pub fn creation(&self) -> Undo {
        let stays = CONTAINERS.contains(&self.manifest.kind.as_str());
        self.undo(
            (!stays).then(|| self.absent()),
            self.present(Json::clone(&self.manifest.body)),
        )
    }

    pub fn change(&self, live: &Json, applied: &Json) -> Undo {
        let before = self.present(manifest_before(live, Some(applied)));
        self.undo(Some(before), self.present(manifest_applied(applied)))
    }

    pub fn removal(&self, live: &Json) -> Undo {
        self.undo(
            Some(self.present(manifest_before(live, None))),
            self.absent(),
        )
    }

    fn undo(&self, resource: Option<StoredDeclaration>, left: StoredDeclaration) -> Undo {
        Undo::Object {
            resource,
            left,
            secret: self.manifest.quoting == Quoting::Never,
        }
    }

    fn present(&self, manifest: Json) -> StoredDeclaration {
        let stored = self
            .cluster
            .restate(StoredDeclaration::present("object", self.key));
        stored
            .with("manifest", manifest)
            .with("namespace", self.manifest.namespace.clone())
    }

    fn absent(&self) -> StoredDeclaration {
        let Manifest {
            api_version,
            kind,
            name,
            ..
        } = self.manifest;
        let manifest =
            json!({ "apiVersion": api_version, "kind": kind, "metadata": { "name": name } });
        StoredDeclaration {
            absent: true,
            ..self.present(manifest)
        }
    }
}
