//! `ca`: a certificate authority. One that exists is adopted, and only a rotation replaces it.

mod copy;
mod key_record;
mod original;
mod reconcile;
mod recovery;
pub mod rotation;

use kst_core::catalog::Ensure;
use kst_core::schema::{FieldOrigin, Schema};
use kst_core::value::{Type, Value};
use kst_core::{AbsPath, ResourceRef};
use kst_pki::Bundle;
use kst_resource::ownership::Ownership;
use kst_resource::{Attributes, Claim, Decision, Footprint, Invalid, Kind, Links, Resource, Thing};
use kst_world::{Halt, KEY_HANDLE, View};

use super::exchange::{HAS_NEW_KEY, REVOKED};
use super::key_files::{KEY_CHECK, KeyFiles, certificate_field};
use super::profile;
use key_record::KeyRecord;
use original::Original;

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Bounded,
};

const NEVER_PRUNED: &str = "without its CA, all that was signed would be stranded";

fn schema() -> Schema {
    Schema::new("ca", "A certificate authority. One that exists is adopted; only `kst certs rotate-ca` replaces it.")
        .required("cert", Type::Path, "The path of the certificate.")
        .optional("key", Type::Path, "The path of the private key. Only a copy can do without.")
        .optional("common_name", Type::String, "The subject's common name. A new CA's default is the resource's name.")
        .optional("organizations", Type::list(Type::String), "One `O=` each, in this order.")
        .optional("algorithm", profile::algorithm_type(), "Of the key. A new CA's default is `\"ecdsa-p256\"`.")
        .optional("lifetime", Type::Duration, "How long a new CA lasts. The default is `3650d`.")
        .optional("parent", Type::reference("ca"), "The CA that signs this one, which makes it an intermediate.")
        .optional("permitted", Type::list(Type::String), "The only domains and networks that it may certify, such as `example.org` and `10.0.0.0/8`.")
        .optional("excluded", Type::list(Type::String), "Domains and networks that it may not certify.")
        .optional("revoked", Type::list(Type::String), "The serial numbers of revoked certificates, in hexadecimal. A `crl` lists them.")
        .optional("generate", Type::Bool, "False only adopts: a CA that is not there is an error.")
        .optional(
            "from",
            Type::reference("ca"),
            "Makes this a copy of that CA; without `key`, of its certificate only.",
        ).identifying()
        .optional("force", Type::Bool, "Needed to remove a CA's key, and for a copy to overwrite another CA's.")
        .including(KeyFiles::attributes)
        .including(KeyFiles::certificate_fields)
        .field("signing_pem", Type::String, FieldOrigin::Host, "The one certificate that belongs to the key.")
}

fn links(attributes: &Attributes, links: &mut Links) {
    if attributes.ensure() == Ensure::Absent {
        links.by_attribute("cert", Claim::Owns, attributes.known::<AbsPath>("cert"));
    } else {
        let own = ResourceRef {
            id: attributes.id().clone(),
            host: attributes.host().clone(),
        };
        links.by_attribute(
            "cert",
            Claim::Shares(own.id.to_string()),
            attributes.known::<AbsPath>("cert"),
        );
        claim_origin(
            attributes,
            "cert",
            &attributes.known("from").unwrap_or(own),
            links,
        );
    }
    links.by_attribute("key", Claim::Owns, attributes.known::<AbsPath>("key"));
    if attributes.has("key") {
        for attribute in ["cert", "key"] {
            links.holds_for_good(attributes.known::<AbsPath>(attribute), NEVER_PRUNED);
        }
    }
    Ownership::links(attributes, links);
}

/// Claims the path in `attribute` for the bundle of `source`, as its other users and its copies may.
pub(super) fn share_bundle(
    attributes: &Attributes,
    attribute: &'static str,
    source: &ResourceRef,
    links: &mut Links,
) {
    // Without the host, because a CA of this host may be a copy of its namesake.
    links.by_attribute(
        attribute,
        Claim::Shares(source.id.to_string()),
        attributes.known::<AbsPath>(attribute),
    );
    if source.host != *attributes.host() {
        claim_origin(attributes, attribute, source, links);
    }
}

/// Keeps unrelated CAs that have the same name on different hosts from sharing a path.
fn claim_origin(
    attributes: &Attributes,
    attribute: &'static str,
    origin: &ResourceRef,
    links: &mut Links,
) {
    let thing = |path| Thing::Named("the bundle of", format!("{} in {path}", origin.id));
    links.by_attribute(
        attribute,
        Claim::Shares(origin.host.to_string()),
        attributes.known::<AbsPath>(attribute).map(thing),
    );
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let files = KeyFiles::read(attributes, "cert")?;
    let source = match (attributes.get("from")?, &files.key) {
        (Some(original), _) => Source::Copy(original),
        (None, Some(key)) => Source::Original(Box::new(Original::read(
            attributes,
            files.public.clone(),
            key.clone(),
        )?)),
        (None, None) => {
            let error = attributes.invalid("key", "`key` is missing");
            return Err(error
                .help("add `key = …`, or `from = …` for a copy of a CA's certificate")
                .into());
        }
    };
    let force = attributes.get("force")? == Some(true);
    Ok(Box::new(Ca {
        ensure: attributes.ensure(),
        files,
        source,
        force,
    }))
}

struct Ca {
    ensure: Ensure,
    files: KeyFiles,
    source: Source,
    /// Whether a key may be destroyed.
    force: bool,
}

enum Source {
    Original(Box<Original>),
    Copy(ResourceRef),
}

impl Resource for Ca {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let irrevocable = self
            .files
            .key
            .as_ref()
            .map(|_| "a CA changes only by a rotation or on request");
        let mut decision = Decision {
            irrevocable,
            ..Decision::default()
        };
        match (&self.source, self.ensure) {
            (_, Ensure::Absent) => self.remove(view, &mut decision)?,
            (Source::Original(original), _) => reconcile::decide(original, view, &mut decision)?,
            (Source::Copy(original), _) => {
                copy::decide(view, &self.files, original, self.force, &mut decision)?
            }
        }
        Ok(decision)
    }

    fn field(&self, name: &str, view: &View) -> Result<Value, Halt> {
        match (name, &self.source) {
            (rotation::STAGE_FIELD, _) => {
                let stage = rotation::Progress::of(view.state_dir(), self.files.public.path())
                    .stage(view)?;
                Ok(stage.map_or(Value::Null, |stage| stage.name().into()))
            }
            ("signing_pem", _) => Ok(self.bundle(view)?.first().to_pem().into()),
            ("pem" | "not_after" | "fingerprint", _) => {
                certificate_field(name, &self.bundle(view)?)
            }
            (KEY_CHECK, _) => self.check_key(view),
            ("ca_pem", Source::Original(original)) => Ok(original.trusted(view)?.to_pem().into()),
            ("ca_pem", Source::Copy(_)) => self.files.field("pem", view),
            (HAS_NEW_KEY, Source::Copy(original)) => view.field(original, name),
            (REVOKED, Source::Copy(original)) => view.field(original, name),
            (REVOKED, Source::Original(original)) => Ok(original.revoked.clone()),
            ("key_pem" | KEY_HANDLE, Source::Copy(original)) if self.files.key.is_none() => {
                view.field(original, name)
            }
            _ => self.files.field(name, view),
        }
    }
}

impl Ca {
    /// With the certificate that signs in front.
    fn bundle(&self, view: &View) -> Result<Bundle, Halt> {
        match &self.source {
            Source::Original(original) => original.bundle(view),
            Source::Copy(_) => self.files.public.bundle(view),
        }
    }

    /// A key that has been seen with its certificate is not read again.
    fn check_key(&self, view: &View) -> Result<Value, Halt> {
        let key_record = self
            .files
            .key
            .as_ref()
            .map(|key| KeyRecord::load(view, &self.files.public, key));
        let bundle = self.bundle(view)?;
        match key_record {
            Some(Err(Halt::Need)) => Err(Halt::Need),
            Some(Ok(key_record)) if key_record.confirms(&bundle.first().public_key) => {
                Ok(Value::Null)
            }
            _ => self.files.check_key(view, &bundle),
        }
    }

    fn remove(&self, view: &View, decision: &mut Decision) -> Result<(), Halt> {
        if !self.files.remove(view, None, decision)? {
            return Ok(());
        }
        if self.files.key.is_some() && !self.force {
            return Err(Halt::failed(
                "removing a CA strands all that it has signed; add `force = true` to remove it",
            ));
        }
        let (state_dir, cert) = (view.state_dir(), self.files.public.path());
        decision.op(key_record::record(state_dir, cert).remove());
        rotation::Progress::of(state_dir, cert)
            .finish()
            .into_iter()
            .for_each(|op| decision.op(op));
        Ok(())
    }
}
