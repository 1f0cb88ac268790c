//! `file`: a regular file with its content and permissions.

use std::borrow::Cow;
use std::sync::Arc;

use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::Type;
use kst_host::{Content, Digest};
use kst_resource::managed_file::ManagedFile;
use kst_resource::ownership::Ownership;
use kst_resource::{
    Attributes, Change, Claim, Decision, Footprint, Invalid, Kind, Later, Links, Resource,
};
use kst_system::controller::{Encrypted, SourceFile};
use kst_world::{Halt, View};

use super::{selinux, validate};

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Bounded,
};

const SECRET_MODE: u32 = 0o600;

fn schema() -> Schema {
    Schema::new(
        "file",
        "A regular file, written atomically. Without `content` or `source` a missing one is created empty.",
    )
    .named(Type::Path, "The path. If it is a symlink, its target is managed and the link stays.")
    .optional("content", Type::String, "The whole text of the file.")
    .optional(
        "source",
        Type::SourcePath,
        "A file beside the states to copy. An encrypted one is decrypted, and is secret.",
    )
    .exclusive(&["content", "source"])
    .optional("decrypt", Type::Bool, "False copies an encrypted `source` as it is.")
    .including(Ownership::attributes)
    .optional("mode", Type::Mode, "Octal or symbolic. Without it, a file with secret content is `\"0600\"`.")
    .including(selinux::attribute)
    .including(validate::attribute)
    .optional("replace", Type::Bool, "False writes the content only if the file does not exist.")
    .optional("follow", Type::Bool, "False puts a file with the content in place of a symlink at the path.")
}

fn links(attributes: &Attributes, links: &mut Links) {
    let has_content = attributes.has("content") || attributes.has("source");
    let whole = has_content && attributes.known("replace") != Some(false)
        || attributes.ensure() == Ensure::Absent;
    links.by_name(
        if whole { Claim::Owns } else { Claim::Holds },
        attributes.path().ok(),
    );
    Ownership::links(attributes, links);
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let validate = validate::read(attributes)?;
    let mut ownership = Ownership::read(attributes)?;
    if ownership.mode.is_none() && attributes.is_secret("content") {
        ownership = ownership.with_mode(SECRET_MODE);
    }
    let file = ManagedFile {
        path: attributes.path()?,
        ownership,
        validate,
    };
    if attributes.ensure() == Ensure::Absent {
        return Ok(Box::new(NoFile(file)));
    }
    let encrypted = attributes.get("decrypt")?.unwrap_or(Encrypted::Decrypt);
    let body = match (
        attributes.later::<Arc<str>>("content")?,
        attributes.get("source")?,
    ) {
        (Some(Later::Known(text)), _) => Some(Body::Given(Content::Bytes(text.into()))),
        (Some(Later::Unknown), _) => Some(Body::Given(Content::Unknown)),
        (None, source) => source.map(|path| Body::Source(SourceFile { path, encrypted })),
    };
    let file = File {
        file,
        replace: body.is_some() && attributes.get("replace")?.unwrap_or(true),
        follows: attributes.get("follow")?.unwrap_or(true),
        body: body.unwrap_or(Body::Given(Content::bytes(""))),
    };
    selinux::labelled(attributes, file)
}

struct File {
    file: ManagedFile,
    body: Body,
    replace: bool,
    follows: bool,
}

enum Body {
    Given(Content),
    Source(SourceFile),
}

enum Found {
    /// A file whose content is not kst's to change.
    Staying,
    /// With its digest, if it exists.
    Replaceable(Option<Digest>),
}

impl File {
    fn look(&self, view: &View) -> Result<Found, Halt> {
        let path = &self.file.path;
        if !self.replace {
            return Ok(if view.exists(path)? {
                Found::Staying
            } else {
                Found::Replaceable(None)
            });
        }
        view.digest(path).map(Found::Replaceable)
    }
}

impl Resource for File {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let mut decision = Decision::default();
        let content = match &self.body {
            Body::Given(content) => Ok(content),
            Body::Source(source) => view.observe(source.clone()),
        };
        let ids = self.file.ownership.ids(view);
        let found = self.look(view);
        let entry = (self.replace && !self.follows).then(|| view.entry(&self.file.path));
        ids?;
        if let (Body::Source(_), Ok(content)) = (&self.body, &content) {
            decision.basis = content.digest();
        }
        let mut file = Cow::Borrowed(&self.file);
        if let Ok(Content::Secret(_)) = content {
            decision.secret_files.push(file.path.clone());
            if file.ownership.mode.is_none() {
                file.to_mut().ownership = self.file.ownership.clone().with_mode(SECRET_MODE);
            }
        }
        if entry
            .transpose()?
            .and_then(|it| it.stat)
            .is_some_and(|it| it.is_link())
        {
            file.replace_link(view, content?.clone(), &mut decision)?;
            return Ok(decision);
        }
        let Found::Replaceable(current) = found? else {
            file.keep(view, &mut decision)?;
            return Ok(decision);
        };
        let content = content?;
        if *content == Content::Unknown && current.is_some() {
            // It may turn out to be what the file holds already.
            view.doubt();
        }
        file.fill_over(view, current, content.clone(), &mut decision)?;
        Ok(decision)
    }
}

pub(super) struct NoFile(pub ManagedFile);

impl Resource for NoFile {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let mut decision = Decision::default();
        if self.0.remove(view, &mut decision)? {
            decision.change(Change::removed());
        }
        Ok(decision)
    }
}
