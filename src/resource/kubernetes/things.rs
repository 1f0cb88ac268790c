//! What a declaration stands for in its cluster, whichever host declares it and however that host spells it.

use std::sync::Arc;

use super::cluster::{Cluster, ClusterRoute, Session};
use super::{csr, helm, mark, object};
use crate::resource::{Attributes, Invalid};
use crate::system::kubernetes::claims::Key;
use crate::system::kubernetes::helm::ReleaseAt;
use crate::system::kubernetes::marks::Slot;
use crate::system::kubernetes::objects::ObjectAt;
use crate::system::kubernetes::{Access, Address};
use crate::world::{Halt, View};

/// The kinds whose holdings live in a cluster.
pub const HELD_KINDS: [&str; 5] = ["object", "helm", "label", "annotation", "taint"];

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
    pub(super) fn object(session: &Session, address: &Address) -> Self {
        Self { key: Key::object(address), place: Place::Object(ObjectAt(session.access.clone(), address.clone())) }
    }

    pub(super) fn mark(session: &Session, address: &Address, slot: &Slot) -> Self {
        Self { key: Key::mark(address, slot), ..Self::object(session, address) }
    }

    pub(super) fn release(release: ReleaseAt) -> Self {
        Self { key: Key::release(&release.namespace, &release.name), place: Place::Release(release) }
    }

    /// What tells the live object or release from its namesake in another cluster. None if there is none.
    pub fn instance(&self, view: &View) -> Result<Option<String>, Halt> {
        Ok(match &self.place {
            Place::Object(at) => view.observe(at.clone())?.as_ref().map(|live| live["metadata"]["uid"].to_string()),
            Place::Release(at) => view.observe(at.clone())?.as_ref().map(|live| live.info.first_deployed.clone()),
        })
    }
}

/// The things that one declaration needs to stay, starting with the one that it is about.
pub struct Located {
    pub route: ClusterRoute,
    pub access: Arc<Access>,
    pub things: Vec<ClusterThing>,
}

pub fn lives_in_cluster(attributes: &Attributes) -> bool {
    let kind = &*attributes.id().kind;
    HELD_KINDS.contains(&kind) || kind == "csr" && attributes.has("secret")
}

/// For a declaration that [`lives_in_cluster`]. Values that do not name anything need not be known.
pub fn locate(attributes: &Attributes, view: &View) -> Result<Located, Halt> {
    let cluster = Cluster::read(attributes).map_err(unnamed)?;
    let session = cluster.connect(view)?;
    let things = match &*attributes.id().kind {
        "object" => object::things(attributes, &session)?,
        "helm" => helm::things(attributes, &session)?,
        "csr" => csr::things(attributes, &session)?,
        _ => mark::things(attributes, &session)?,
    };
    Ok(Located { route: cluster.route, access: session.access, things })
}

pub(super) fn unnamed(_: Invalid) -> Halt {
    Halt::Unknown("what it manages is known only when it converges".into())
}
