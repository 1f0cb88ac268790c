//! The kinds that a run knows.

use std::collections::HashMap;
use std::sync::Arc;

use kst_core::catalog::Declaration;
use kst_core::schema::{Role, Schema, Schemas};
use kst_world::{Halt, View};

use crate::cluster::Located;
use crate::{Attributes, Kind, Links};

/// The kind that carries out all those that are defined in the language.
pub const DEFINED: &str = "kind";

pub struct Kinds {
    /// Those that states can name.
    schemas: Arc<Schemas>,
    kinds: HashMap<&'static str, (Kind, Arc<Schema>)>,
}

impl Kinds {
    pub fn get(&self, name: &str) -> Option<Kind> {
        self.kinds.get(name).map(|(kind, _)| *kind)
    }

    pub fn of(&self, declaration: &Declaration) -> Option<Kind> {
        let schema = &declaration.schema;
        self.get(if schema.role == Role::Defined {
            DEFINED
        } else {
            schema.kind
        })
    }

    pub fn schema(&self, name: &str) -> Option<&Arc<Schema>> {
        self.kinds.get(name).map(|(_, schema)| schema)
    }

    pub fn links(&self, attributes: &Attributes) -> Links {
        let mut links = Links::default();
        // Most resources have one, and a vector that grows by itself starts with room for four.
        links.things.reserve_exact(1);
        if let Some(kind) = self.of(attributes.declaration()) {
            (kind.links)(attributes, &mut links);
        }
        if attributes.has("run_on") {
            links.reacts_to("run_on");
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
            let schema = Arc::new((kind.schema)());
            kinds.insert(schema.kind, (kind, schema.clone()));
            if !matches!(schema.role, Role::Waiting | Role::Defined) {
                schemas.insert(schema.kind, schema);
            }
        }
        Self {
            schemas: Arc::new(schemas),
            kinds,
        }
    }
}
