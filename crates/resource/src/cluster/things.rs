//! What a declaration stands for in its cluster, whichever host declares it and however that host spells it.

use std::sync::Arc;

use kst_system::kubernetes::claims::Key;
use kst_system::kubernetes::helm::ReleaseAt;
use kst_system::kubernetes::marks::Slot;
use kst_system::kubernetes::objects::ObjectAt;
use kst_system::kubernetes::{Access, Address};
use kst_world::{Halt, View};

use super::ClusterRoute;
use crate::Attributes;

/// An object, one of its marks, or a release.
#[derive(Clone)]
pub struct ClusterThing {
    pub key: Key,
    place: Place,
}

#[derive(Clone)]
enum Place {
    Object(ObjectAt),
    Release(ReleaseAt),
}

impl ClusterThing {
    pub fn object(access: &Arc<Access>, address: &Address) -> Self {
        Self {
            key: Key::object(address),
            place: Place::Object(ObjectAt(access.clone(), address.clone())),
        }
    }

    pub fn mark(access: &Arc<Access>, address: &Address, slot: &Slot) -> Self {
        Self {
            key: Key::mark(address, slot),
            ..Self::object(access, address)
        }
    }

    pub fn release(release: ReleaseAt) -> Self {
        Self {
            key: Key::release(&release.namespace, &release.name),
            place: Place::Release(release),
        }
    }

    /// What tells the live object or release from its namesake in another cluster. None if there is none.
    pub fn instance(&self, view: &View) -> Result<Option<String>, Halt> {
        Ok(match &self.place {
            Place::Object(at) => view
                .observe(at.clone())?
                .as_ref()
                .map(|live| live["metadata"]["uid"].to_string()),
            Place::Release(at) => view
                .observe(at.clone())?
                .as_ref()
                .map(|live| live.info.first_deployed.clone()),
        })
    }
}

/// The things that one declaration needs to stay, starting with the one that it is about.
pub struct Located {
    pub route: ClusterRoute,
    pub access: Arc<Access>,
    pub things: Vec<ClusterThing>,
}

/// Finds what a declaration stands for. Values that do not name anything need not be known.
pub type Locate = fn(&Attributes, &View) -> Result<Located, Halt>;
