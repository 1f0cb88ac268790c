//! The kinds that a run knows.

use std::collections::HashMap;
use std::sync::Arc;

use kst_core::schema::{Schema, Schemas};
use kst_world::{Halt, View};

use crate::cluster::Located;
use crate::{Attributes, Kind, Links};

pub struct Kinds {
    schemas: Arc<Schemas>,
    kinds: HashMap<&'static str, Kind>,
}

impl Kinds {
    pub fn get(&self, name: &str) -> Option<Kind> {
        self.kinds.get(name).copied()
    }

    pub fn schema(&self, name: &str) -> Option<&Arc<Schema>> {
        self.schemas.get(name)
    }

    pub fn links(&self, attributes: &Attributes) -> Links {
        let mut links = Links::default();
        if let Some(kind) = self.get(&attributes.id().kind) {
            (kind.links)(attributes, &mut links);
        }
        links
    }

    /// What a declaration stands for in its cluster.
    pub fn locate(&self, attributes: &Attributes, view: &View) -> Result<Located, Halt> {
        match self.links(attributes).locate {
            Some(locate) => locate(attributes, view),
            None => Err(Halt::failed("it is in no cluster")),
        }
    }

    /// In the order in which the kinds were given.
    pub fn schemas(&self) -> &Arc<Schemas> {
        &self.schemas
    }
}

impl FromIterator<Kind> for Kinds {
    fn from_iter<I: IntoIterator<Item = Kind>>(given: I) -> Self {
        let (mut schemas, mut kinds) = (Schemas::default(), HashMap::new());
        for kind in given {
            let schema = (kind.schema)();
            kinds.insert(schema.kind, kind);
            schemas.insert(schema.kind, Arc::new(schema));
        }
        Self {
            schemas: Arc::new(schemas),
            kinds,
        }
    }
}
