//! `download`: a file from a URL.

use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::Type;
use kst_resource::managed_file::ManagedFile;
use kst_resource::ownership::Ownership;
use kst_resource::{Attributes, Claim, Decision, Footprint, Invalid, Kind, Links, Resource};

use kst_system::download::Download;
use kst_world::{Halt, View};

use super::file::NoFile;
use super::{origin, validate};

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Bounded,
};

fn schema() -> Schema {
    Schema::new(
        "download",
        "A file from a URL. The controller fetches it once for all hosts.",
    )
    .named(Type::Path, "The path on the host.")
    .needed(
        "url",
        Type::Url,
        "An `http` or `https` URL. A user and password in it are sent, and never shown.",
    )
    .optional(
        "sha256",
        Type::String,
        "The file's checksum. Without it, every run fetches the file to compare.",
    )
    .including(Ownership::attributes)
    .optional("mode", Type::Mode, "Octal or symbolic.")
    .including(validate::attribute)
}

fn links(attributes: &Attributes, links: &mut Links) {
    links.by_name(Claim::Owns, attributes.path().ok());
    Ownership::links(attributes, links);
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let (path, validate) = (attributes.path()?, validate::read(attributes)?);
    let file = ManagedFile {
        path,
        ownership: Ownership::read(attributes)?,
        validate,
    };
    Ok(match attributes.ensure() {
        Ensure::Present => Box::new(DownloadedFile {
            file,
            download: origin::download(attributes)?,
        }),
        Ensure::Absent => Box::new(NoFile(file)),
    })
}

struct DownloadedFile {
    file: ManagedFile,
    download: Download,
}

impl Resource for DownloadedFile {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let found = view.digest(&self.file.path);
        let ids = self.file.ownership.ids(view);
        let (found, _) = (found?, ids?);
        let mut decision = Decision::default();
        if found.is_some() && found == self.download.sha256 {
            self.file.keep(view, &mut decision)?;
        } else {
            let content = origin::fetch(view, &self.download)?;
            if self.download.sha256.is_none() {
                decision.basis = content.digest();
            }
            self.file
                .fill_over(view, found, content.clone(), &mut decision)?;
        }
        Ok(decision)
    }
}
