//! `archive`: the contents of a tar or zip archive in a directory.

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
use kst_system::archive::Unpacked;
use kst_system::controller::{Member, SourceFile};
use kst_system::download::{Download, verify};
use kst_world::{Halt, View};

use super::mirror::{Mirror, MirrorKind};
use super::origin;
use super::removal::Pruned;

// The controller reads the archive, so a plan knows every file that it brings.
pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Bounded,
};

fn schema() -> Schema {
    Schema::new(
        "archive",
        "The contents of a tar (plain, gzip, bzip2, xz, zstd) or zip archive. The host needs no tool for it.",
    ).recording_members()
    .named(Type::Path, "The directory to unpack into. What else is in it stays.")
    .optional("source", Type::SourcePath, "An archive beside the states. It may be encrypted.")
    .optional("url", Type::Url, "Where the controller fetches the archive, as for a `download`.")
    .exclusive(&["source", "url"])
    .optional("sha256", Type::String, "The archive's checksum. Without it, every run fetches a `url` to compare.")
    .optional("strip", Type::Int { min: 0, max: 128 }, "How many leading names to drop from each path.")
    .including(Ownership::attributes)
}

fn links(attributes: &Attributes, links: &mut Links) {
    links.by_name(Claim::Contributes, attributes.path().ok());
    links.holds(
        attributes.path().ok(),
        StoredDeclaration::removal(attributes, &[]),
    );
    Ownership::links(attributes, links);
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let origin = match attributes.get("source")? {
        Some(file) => Some(Origin::Source {
            file,
            sha256: attributes.get("sha256")?,
        }),
        None if attributes.has("url") => Some(Origin::Url(origin::download(attributes)?)),
        None if attributes.ensure() == Ensure::Absent => None,
        None => {
            return Err(attributes
                .invalid_name("nothing says where the archive is")
                .help("add `source`, or `url` and `sha256`")
                .into());
        }
    };
    let mirror = Mirror {
        root: attributes.path()?,
        owners: Ownership::read(attributes)?,
        mirror_kind: MirrorKind::Archive,
    };
    Ok(Box::new(Archive {
        ensure: attributes.ensure(),
        origin,
        strip: attributes.get("strip")?.unwrap_or(0),
        mirror,
    }))
}

enum Origin {
    Source {
        file: PathBuf,
        sha256: Option<Digest>,
    },
    Url(Download),
}

struct Archive {
    ensure: Ensure,
    origin: Option<Origin>,
    strip: usize,
    mirror: Mirror,
}

impl Archive {
    fn unpacked<'a>(&self, view: &View<'a>, origin: &Origin) -> Result<&'a [Member], Halt> {
        let archive = match origin {
            Origin::Url(download) => origin::fetch(view, download)?,
            Origin::Source { file, sha256 } => {
                let content = view.observe(SourceFile::new(file.clone()))?;
                sha256
                    .iter()
                    .try_for_each(|sha256| verify(content, *sha256, &file.to_string_lossy()))?;
                content
            }
        };
        Ok(view.observe(Unpacked {
            archive: archive.clone(),
            strip: self.strip,
        })?)
    }
}

impl Resource for Archive {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        match (self.ensure, &self.origin) {
            (Ensure::Present, Some(origin)) => {
                self.mirror.decide(view, self.unpacked(view, origin))
            }
            (_, origin) => self.mirror.remove(view, &PlacedContents::default(), || {
                origin
                    .as_ref()
                    .map(|origin| self.unpacked(view, origin))
                    .transpose()
            }),
        }
    }

    fn members(&self, view: &View) -> Result<Vec<(AbsPath, Option<Digest>)>, Halt> {
        match (self.ensure, &self.origin) {
            (Ensure::Present, Some(origin)) => {
                self.mirror.members(view, self.unpacked(view, origin))
            }
            _ => Ok(Vec::new()),
        }
    }

    fn for_pruning(&self, _: Option<WasDeclared>) -> Option<Box<dyn Resource>> {
        Some(Box::new(Pruned(self.mirror.clone())))
    }
}
