//! `image`: a container image that is pulled, built or tagged, and perhaps pushed.

use std::time::Duration;

use kst_core::catalog::Ensure;
use kst_core::schema::{FieldOrigin, Schema};
use kst_core::value::{Type, Value};
use kst_core::{AbsPath, Diagnostic};
use kst_host::{Digest, FileKind, Reach};
use kst_resource::{
    Attributes, Change, Claim, Decision, Footprint, Invalid, Kind, Links, Resource,
    StoredDeclaration, Thing,
};
use kst_system::images::{ENGINES, ImageStep, LocalImage, PublishedImage, Stored, Transport};
use kst_world::{Halt, View};

use super::word::is_word;

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Unbounded,
};

/// Holds the digest of the directory that an image was built from.
const CONTEXT_LABEL: &str = "kst.context";

fn schema() -> Schema {
    Schema::new(
        "image",
        "A container image on the host. Without `pull`, `build` or `from` it is pulled if it is missing.",
    )
    .named(Type::String, "Its reference, such as `registry.example.com/app:1.2`.")
    .optional(
        "pull",
        Type::Bool,
        "True pulls whenever the registry's digest differs. False never pulls: something else makes the image.",
    )
    .optional("build", Type::Path, "A directory on the host to build it from, again whenever a file there changes.")
    .optional(
        "from",
        Type::union([Type::String, Type::reference("image")]),
        "An image on the host, of which this is another tag.",
    ).identifying()
    .exclusive(&["pull", "build", "from"])
    .optional("dockerfile", Type::Path, "With `build`, if it is not the directory's own.")
    .optional("push", Type::Bool, "True pushes it whenever the registry has something else under its name.")
    .optional(
        "insecure",
        Type::Bool,
        "True accepts a registry without valid TLS. Docker needs that in its own settings too.",
    )
    .optional("provider", Type::one_of(ENGINES), "The engine. The default is the first of these that the host has.").recordable()
    .field("id", Type::String, FieldOrigin::Host, "The image's id, `sha256:…`.")
}

fn source(attributes: &Attributes) -> Result<Option<String>, Invalid> {
    match attributes.raw("from").and_then(Value::as_reference) {
        Some(other) => Ok(Some(other.id.name.to_string())),
        None => attributes.get("from"),
    }
}

fn links(attributes: &Attributes, links: &mut Links) {
    let image = Some(Thing::Named("image", attributes.name().into()));
    links.by_name(Claim::Owns, image.clone());
    links.holds(image, StoredDeclaration::removal(attributes, &["provider"]));
    let source = source(attributes).ok().flatten();
    links.by_attribute(
        "from",
        Claim::Uses,
        source.map(|source| Thing::Named("image", source)),
    );
    for attribute in ["build", "dockerfile"] {
        links.by_attribute(
            attribute,
            Claim::Uses,
            attributes.known::<AbsPath>(attribute),
        );
    }
}

fn check_reference(
    reference: &str,
    error: impl FnOnce(String) -> Diagnostic,
) -> Result<(), Invalid> {
    if is_word(reference, "._-:/@") && !reference.contains("://") {
        return Ok(());
    }
    Err(
        error(format!("{reference:?} is not the reference of an image"))
            .help("write it as `registry/name:tag`")
            .into(),
    )
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let (engine, from) = (attributes.get::<String>("provider")?, source(attributes)?);
    check_reference(attributes.name(), |message| {
        attributes.invalid_name(message)
    })?;
    if let Some(from) = &from {
        check_reference(from, |message| attributes.invalid("from", message))?;
    }
    let origin = match (attributes.get("pull")?, attributes.get("build")?, from) {
        (_, Some(context), _) => Origin::Built {
            context,
            dockerfile: attributes.get("dockerfile")?,
        },
        _ if attributes.has("dockerfile") => {
            let error = attributes.invalid("dockerfile", "`dockerfile` needs `build`");
            return Err(error.help("add `build = \"/the/directory\"`").into());
        }
        (_, _, Some(reference)) => Origin::Tagged(LocalImage {
            engine: engine.clone(),
            reference,
        }),
        (Some(true), ..) => Origin::Followed,
        (Some(false), ..) => Origin::Elsewhere,
        (None, ..) => Origin::PulledOnce,
    };
    Ok(Box::new(Image {
        image: LocalImage {
            engine,
            reference: attributes.name().into(),
        },
        ensure: attributes.ensure(),
        origin,
        push: attributes.get("push")?.unwrap_or(false),
        transport: if attributes.get("insecure")? == Some(true) {
            Transport::Insecure
        } else {
            Transport::Verified
        },
        timeout: attributes.timeout(),
    }))
}

enum Origin {
    PulledOnce,
    Followed,
    Built {
        context: AbsPath,
        dockerfile: Option<AbsPath>,
    },
    Tagged(LocalImage),
    Elsewhere,
}

struct Image {
    image: LocalImage,
    ensure: Ensure,
    origin: Origin,
    push: bool,
    transport: Transport,
    timeout: Option<Duration>,
}

/// Of the names, contents and execute bits of all files but git's own.
fn digest_of_context(
    view: &View,
    context: &AbsPath,
    dockerfile: Option<&AbsPath>,
) -> Result<String, Halt> {
    let (listing, recipe) = (
        view.walk_across_mounts(context, Reach::HashedTree, &|_| true),
        dockerfile.map(|path| view.digest(path)).transpose(),
    );
    let (listing, git) = (listing?, context.join(".git"));
    if listing.is_empty() {
        return Err(Halt::failed(format!(
            "there is nothing to build in {context}"
        )));
    }
    let mut description = format!("{:?}", recipe?.flatten());
    for listed in listing
        .iter()
        .filter(|listed| !listed.path.starts_with(&git))
    {
        let content = match (&listed.stat.kind, listed.digest) {
            (FileKind::File, None) => {
                return Err(Halt::Unknown(format!(
                    "{} is written earlier in this run",
                    listed.path
                )));
            }
            (FileKind::File, Some(digest)) => format!("{digest} {}", listed.stat.mode & 0o100),
            (FileKind::Symlink { target }, _) => format!("-> {target}"),
            _ => String::new(),
        };
        let name = listed.path.below(context).unwrap_or(listed.path.as_path());
        description += &format!("\0{}\0{content}", name.display());
    }
    Ok(Digest::of(description).to_string())
}

/// Of an image that the host must have.
fn id_of<'a>(view: &View<'a>, image: &LocalImage) -> Result<&'a str, Halt> {
    let missing = || Halt::failed(format!("the host has no image {}", image.reference));
    Ok(&view
        .observe(image.clone())?
        .as_ref()
        .ok_or_else(missing)?
        .id)
}

impl Image {
    fn step(&self, verb: &str, transport: Transport, arguments: Vec<String>) -> ImageStep {
        ImageStep::new(&self.image, verb, transport, arguments, self.timeout)
    }

    fn is_published(&self, view: &View, stored: Option<&Stored>) -> Result<bool, Halt> {
        let published = view.observe(PublishedImage {
            reference: self.image.reference.clone(),
            transport: self.transport,
        })?;
        let is_stored = |digest: &String| {
            stored.is_some_and(|stored| stored.id == *digest || stored.digests.contains(digest))
        };
        Ok(published.iter().flatten().any(is_stored))
    }

    /// The change that makes the host's image the right one, if it is not.
    fn obtain(
        &self,
        view: &View,
        stored: Option<&Stored>,
    ) -> Result<Option<(Change, ImageStep)>, Halt> {
        let pull = || {
            let change = Change::new("pull", Value::Null, self.image.reference.as_str());
            (change, self.step("pull", self.transport, Vec::new()))
        };
        Ok(match &self.origin {
            Origin::Elsewhere if stored.is_none() => {
                return Err(Halt::failed(
                    "the host does not have this image, and `pull` is false",
                ));
            }
            Origin::Elsewhere => None,
            Origin::PulledOnce => stored.is_none().then(pull),
            Origin::Followed => (stored.is_none() || !self.is_published(view, stored)?).then(pull),
            Origin::Tagged(source) => {
                let id = id_of(view, source)?;
                let change = Change::new(
                    "from",
                    stored.map_or(Value::Null, |stored| stored.id.as_str().into()),
                    id,
                );
                let step = self.step("tag", Transport::Verified, vec![source.reference.clone()]);
                stored
                    .is_none_or(|stored| stored.id != id)
                    .then_some((change, step))
            }
            Origin::Built {
                context,
                dockerfile,
            } => {
                let digest = digest_of_context(view, context, dockerfile.as_ref())?;
                let file = dockerfile.iter().map(|path| format!("--file={path}"));
                let arguments = file
                    .chain([format!("--label={CONTEXT_LABEL}={digest}"), "--tag".into()])
                    .collect();
                let change = Change::new("build", Value::Null, context.to_string());
                let step = self
                    .step("build", self.transport, arguments)
                    .followed_by(context.to_string());
                (stored.and_then(|stored| stored.labels.get(CONTEXT_LABEL)) != Some(&digest))
                    .then_some((change, step))
            }
        })
    }
}

impl Resource for Image {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let mut decision = Decision::default();
        let stored = view.observe(self.image.clone())?.as_ref();
        if self.ensure == Ensure::Absent {
            if stored.is_some() {
                decision.change(Change::removed());
                decision.task(self.step("rmi", Transport::Verified, Vec::new()));
            }
            return Ok(decision);
        }
        if let Some((change, step)) = self.obtain(view, stored)? {
            decision.changes.extend(
                stored
                    .is_none()
                    .then(Change::created)
                    .into_iter()
                    .chain([change]),
            );
            decision.task(step);
        }
        if self.push && (!decision.changes.is_empty() || !self.is_published(view, stored)?) {
            decision.change(Change::new(
                "push",
                Value::Null,
                self.image.reference.as_str(),
            ));
            decision.task(self.step("push", self.transport, Vec::new()));
        }
        Ok(decision)
    }

    fn field(&self, _id: &str, view: &View) -> Result<Value, Halt> {
        id_of(view, &self.image).map(Value::from)
    }
}
