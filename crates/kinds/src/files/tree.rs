//! `tree`: a copy of a directory beside the states.

use std::path::PathBuf;

use kst_core::AbsPath;
use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::Type;
use kst_host::Digest;
use kst_resource::PlacedContents;
use kst_resource::ownership::Ownership;
use kst_resource::{
    Attributes, Claim, Decision, Footprint, Invalid, Kind, Links, Resource, StoredDeclaration,
    WasDeclared,
};
use kst_system::controller::{Encrypted, SourceTree};
use kst_world::{Halt, View};

use super::directory::recursive_flag;
use super::mirror::{Mirror, MirrorKind};
use super::removal::Pruned;

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Bounded,
};

fn schema() -> Schema {
    Schema::new("tree", "A copy of a directory with its files, directories and symlinks. Only what differs is sent.").recording_members()
        .named(Type::Path, "The directory on the host.")
        .needed("source", Type::SourcePath, "A directory beside the states. Encrypted files in it are decrypted.")
        .optional("decrypt", Type::Bool, "False copies encrypted files as they are.")
        .including(Ownership::attributes)
        .optional("mode", Type::Mode, "Of each file. Without it, a new one is `\"0644\"`, or `\"0755\"` if executable.")
        .optional("dir_mode", Type::Mode, "Of each directory, the top one included.")
        .optional("purge", Type::Bool, "Removes what is neither in `source` nor managed by another resource.")
}

fn links(attributes: &Attributes, links: &mut Links) {
    let purges = attributes.known("purge") == Some(true);
    links.by_name(
        if purges {
            Claim::Owns
        } else {
            Claim::Contributes
        },
        attributes.path().ok(),
    );
    links.holds(
        attributes.path().ok(),
        StoredDeclaration::removal(attributes, &[]),
    );
    Ownership::links(attributes, links);
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let encrypted = attributes.get("decrypt")?.unwrap_or(Encrypted::Decrypt);
    let source = attributes
        .get::<PathBuf>("source")?
        .map(|root| SourceTree { root, encrypted });
    let mut owners = Ownership::read(attributes)?;
    let mirror_kind = MirrorKind::Tree {
        mode: owners.mode.take(),
        dir_mode: attributes.get("dir_mode")?,
        purge: recursive_flag(attributes, "purge")?,
    };
    Ok(Box::new(Tree {
        ensure: attributes.ensure(),
        source,
        mirror: Mirror {
            root: attributes.path()?,
            owners,
            mirror_kind,
        },
    }))
}

struct Tree {
    ensure: Ensure,
    source: Option<SourceTree>,
    mirror: Mirror,
}

impl Resource for Tree {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let members = |source: &SourceTree| view.observe(source.clone()).map(|members| &**members);
        match (self.ensure, &self.source) {
            (Ensure::Present, Some(source)) => self.mirror.decide(view, members(source)),
            (_, source) => self.mirror.remove(view, &PlacedContents::default(), || {
                source.as_ref().map(members).transpose()
            }),
        }
    }

    fn members(&self, view: &View) -> Result<Vec<(AbsPath, Option<Digest>)>, Halt> {
        match (self.ensure, &self.source) {
            (Ensure::Present, Some(source)) => self
                .mirror
                .members(view, view.observe(source.clone()).map(|members| &**members)),
            _ => Ok(Vec::new()),
        }
    }

    fn for_pruning(&self, _: Option<WasDeclared>) -> Option<Box<dyn Resource>> {
        Some(Box::new(Pruned(self.mirror.clone())))
    }
}
