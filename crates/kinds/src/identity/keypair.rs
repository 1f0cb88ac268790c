//! `keypair`: a private key and its public key, such as those that sign and check service-account tokens.

use kst_core::catalog::Ensure;
use kst_core::schema::{FieldOrigin, Schema};
use kst_core::value::{Type, Value};
use kst_core::{AbsPath, ResourceRef};
use kst_host::Content;
use kst_pki::{Algorithm, PrivateKey, PublicKey};
use kst_resource::ownership::Ownership;
use kst_resource::{
    Attributes, Change, Claim, Decision, Footprint, Invalid, Kind, Links, Resource,
};
use kst_world::{Halt, KEY_HANDLE, View};

use super::exchange::{self, Copies, HAS_NEW_KEY};
use super::key_files::{KeyFiles, PemFile, generate_key, new_key, short};
use super::profile;

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Bounded,
};

fn schema() -> Schema {
    use FieldOrigin::{Attribute, Host};
    Schema::new(
        "keypair",
        "A private key and its public key. A key that exists is adopted and never replaced.",
    )
    .optional(
        "key",
        Type::Path,
        "The path of the private key. Only a copy can do without.",
    )
    .required("public", Type::Path, "The path of the public key.")
    .optional(
        "algorithm",
        profile::algorithm_type(),
        "Of the key. A new key's default is `\"ecdsa-p256\"`.",
    )
    .optional(
        "from",
        Type::reference("keypair"),
        "Makes this a copy of that pair; without `key`, of its public key only.",
    )
    .identifying()
    .including(KeyFiles::attributes)
    .field("key", Type::Path, Attribute, "The path of the private key.")
    .field(
        "public",
        Type::Path,
        Attribute,
        "The path of the public key.",
    )
    .field("pem", Type::String, Host, "The public key.")
    .field(
        "key_pem",
        Type::Secret,
        Host,
        "The private key. Reading it takes it off its host.",
    )
    .field(
        "fingerprint",
        Type::String,
        Host,
        "The public key's SHA-256, in lower-case hexadecimal.",
    )
}

fn links(attributes: &Attributes, links: &mut Links) {
    for attribute in ["key", "public"] {
        links.by_attribute(
            attribute,
            Claim::Owns,
            attributes.known::<AbsPath>(attribute),
        );
    }
    Ownership::links(attributes, links);
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let files = KeyFiles::read(attributes, "public")?;
    let source = match (attributes.get("from")?, &files.key) {
        (Some(original), _) => Source::Copy(original),
        (None, Some(key)) => Source::Original {
            key: key.clone(),
            algorithm: attributes.get("algorithm")?,
        },
        (None, None) => {
            let error = attributes.invalid("key", "`key` is missing");
            return Err(error
                .help("add `key = …`, or `from = …` for a copy of a public key")
                .into());
        }
    };
    Ok(Box::new(Keypair {
        ensure: attributes.ensure(),
        files,
        source,
    }))
}

struct Keypair {
    ensure: Ensure,
    files: KeyFiles,
    source: Source,
}

enum Source {
    Original {
        key: PemFile,
        algorithm: Option<Algorithm>,
    },
    Copy(ResourceRef),
}

/// What the files are to hold.
struct Wanted {
    /// None where a plan cannot know it.
    public: Option<PublicKey>,
    /// None to keep the key file.
    key: Option<Content>,
    reason: String,
}

impl Resource for Keypair {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let mut decision = Decision::default();
        if self.ensure == Ensure::Absent {
            self.files.remove(view, None, &mut decision)?;
            return Ok(decision);
        }
        let held_key = self.files.key.as_ref().map(|file| file.read(view));
        let (held, held_key) = (
            self.files.public.read(view)?,
            held_key.transpose()?.flatten(),
        );
        let found = held
            .as_ref()
            .and_then(|bytes| PublicKey::from_pem(bytes).ok());
        let Wanted {
            public,
            key,
            reason,
        } = match &self.source {
            Source::Copy(original) => self.copied(view, original, found.as_ref())?,
            Source::Original { key, algorithm } if held_key.is_some() => {
                adopted(view, key, *algorithm)?
            }
            Source::Original { key, algorithm } => {
                self.recovered_or_new(view, key, *algorithm, found.as_ref())?
            }
        };
        let differs = public.is_none() || public != found;
        if held.is_none() {
            decision.change(Change::created().because(reason));
        } else {
            let named = |key: &PublicKey| Value::from(short(key.fingerprint()));
            let (from, to) = (found.as_ref().map(named), public.as_ref().map(named));
            let change = Change::new(
                "public",
                from.unwrap_or(Value::Null),
                to.unwrap_or(Value::unknown(Type::String)),
            );
            decision
                .changes
                .extend(differs.then(|| change.because(&reason)));
            decision
                .changes
                .extend(key.is_some().then(|| new_key(reason)));
        }
        let content = public.map_or(Content::Unknown, |public| Content::bytes(public.to_pem()));
        self.files
            .put(view, key, differs.then_some(content), &mut decision)?;
        Ok(decision)
    }

    fn field(&self, name: &str, view: &View) -> Result<Value, Halt> {
        let public = || {
            self.files
                .public
                .parse(view, |bytes| PublicKey::from_pem(bytes))
        };
        match (name, &self.source) {
            ("pem", _) => Ok(public()?.to_pem().into()),
            ("fingerprint", _) => Ok(public()?.fingerprint().into()),
            (HAS_NEW_KEY | KEY_HANDLE | "key_pem", Source::Copy(original)) => {
                view.field(original, name)
            }
            _ => self.files.field(name, view),
        }
    }
}

fn adopted(view: &View, file: &PemFile, algorithm: Option<Algorithm>) -> Result<Wanted, Halt> {
    let public = file.key(view)?.public().clone();
    if algorithm.is_some_and(|wanted| public.algorithm() != Some(wanted)) {
        return Err(Halt::failed(format!(
            "the key in {} is {}, and all that it has signed relies on it; declare that `algorithm` or leave it out, \
             or rotate by declaring a second pair and removing this one later",
            file.path(),
            public.description()
        )));
    }
    Ok(Wanted {
        public: Some(public),
        key: None,
        reason: "the public key follows from the private key".into(),
    })
}

impl Keypair {
    fn copied(
        &self,
        view: &View,
        original: &ResourceRef,
        found: Option<&PublicKey>,
    ) -> Result<Wanted, Halt> {
        let public = exchange::text(view, original, "pem")?;
        let public = public.try_map(|text| {
            PublicKey::from_pem(text).map_err(|error| exchange::unusable(original, &error))
        })?;
        let public = if found.is_some() {
            public.comparable()?
        } else {
            public.known()
        };
        let key = match (&self.files.key, public) {
            (None, _) => None,
            (Some(file), Some(public)) if file.is_key_of(view, public)? => None,
            (Some(_), _) => Some(exchange::key_to_copy(view, original)?),
        };
        Ok(Wanted {
            public: public.cloned(),
            key,
            reason: format!("it is a copy of {original}"),
        })
    }

    fn recovered_or_new(
        &self,
        view: &View,
        file: &PemFile,
        algorithm: Option<Algorithm>,
        found: Option<&PublicKey>,
    ) -> Result<Wanted, Halt> {
        let copies = Copies::gather(view)?;
        for contents in &copies.held {
            if let Some(text) = &contents.key
                && let Ok(key) = PrivateKey::from_pem(text)
                && found.is_none_or(|found| found == key.public())
            {
                let reason = format!("it is restored from {}", contents.copy);
                return Ok(Wanted {
                    public: Some(key.public().clone()),
                    key: Some(contents.key_content(view)?),
                    reason,
                });
            }
        }
        if found.is_some() {
            return Err(Halt::failed(format!(
                "the key {} is missing; restore it from a backup, or move {} away to start a new pair",
                file.path(),
                self.files.public.path()
            )));
        }
        copies.check_empty("key pair")?;
        let generate = |_| generate_key(view, file.path(), algorithm.unwrap_or_default());
        let key = view.entropy().map(generate).transpose()?;
        let content = key
            .as_ref()
            .map_or(Content::Unknown, |key| Content::masked(key.to_pem()));
        Ok(Wanted {
            public: key.map(|key| key.public().clone()),
            key: Some(content),
            reason: "there is no key".into(),
        })
    }
}
