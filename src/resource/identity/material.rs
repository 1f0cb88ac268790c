//! The files of a key and of what is public about it: a certificate, or a public key.

use std::sync::Arc;

use super::exchange::{HAS_NEW_KEY, HELD_KEY, HELD_PUBLIC};
use crate::base::{AbsPath, ModeSpec, ModeTarget};
use crate::host::Content;
use crate::pki::{self, Bundle, PrivateKey, PublicKey};
use crate::resource::managed_file::ManagedFile;
use crate::resource::ownership::Ownership;
use crate::resource::{Attributes, Change, Decision, Invalid};
use crate::schema::{FieldOrigin, Schema};
use crate::value::{Type, Value};
use crate::world::{Halt, View};

/// A file whose changes its kind explains.
#[derive(Debug, Clone)]
pub struct PemFile(pub ManagedFile);

impl PemFile {
    pub fn path(&self) -> &AbsPath {
        &self.0.path
    }

    pub fn read(&self, view: &View) -> Result<Option<Arc<[u8]>>, Halt> {
        self.0.read(view)
    }

    /// Writes `content` if there is any, and corrects the permissions.
    pub fn put(&self, view: &View, content: Option<Content>, decision: &mut Decision) -> Result<(), Halt> {
        let mut own = Decision::default();
        match content {
            Some(content) => self.0.write(view, self.read(view)?.as_deref(), content, &mut own)?,
            None => self.0.keep(view, &mut own)?,
        }
        let corrections = own.changes.into_iter().filter(|change| change.from != Value::Null);
        decision.changes.extend(corrections.map(|change| change.because(format!("of {}", self.path()))));
        decision.actions.extend(own.actions);
        Ok(())
    }

    /// The file's meaning. It must be there.
    pub fn parse<T>(&self, view: &View, parse: impl FnOnce(&[u8]) -> Result<T, pki::Error>) -> Result<T, Halt> {
        let bytes = view.read(self.path())?.ok_or_else(|| self.missing())?;
        parse(&bytes).map_err(|error| self.unusable(&error))
    }

    pub fn bundle(&self, view: &View) -> Result<Bundle, Halt> {
        self.parse(view, |bytes| Bundle::from_pem(bytes))
    }

    pub fn key(&self, view: &View) -> Result<PrivateKey, Halt> {
        self.parse(view, |bytes| PrivateKey::from_pem(bytes))
    }

    /// Whether it holds the private half of `public`.
    pub fn is_key_of(&self, view: &View, public: &PublicKey) -> Result<bool, Halt> {
        Ok(self.read(view)?.is_some_and(|bytes| PrivateKey::from_pem(bytes).is_ok_and(|key| key.public() == public)))
    }

    /// Whether it holds a key that kst cannot look into, such as one with a passphrase.
    pub fn holds_opaque_key(&self, view: &View) -> Result<bool, Halt> {
        Ok(self.read(view)?.is_some_and(|bytes| PrivateKey::from_pem(bytes).is_err_and(|error| error.is_opaque_key())))
    }

    pub fn is_shared(&self, view: &View) -> bool {
        view.management(self.path()).is_claimed()
    }

    /// The same file with its owner left open, since those who share it could each want another.
    pub fn as_shared(&self) -> Self {
        Self(ManagedFile::new(self.path().clone(), Ownership::default()))
    }

    /// Null if it is not there.
    fn text(&self, view: &View) -> Result<Value, Halt> {
        Ok(view.read(self.path())?.map_or(Value::Null, |bytes| String::from_utf8_lossy(&bytes).into_owned().into()))
    }

    fn missing(&self) -> Halt {
        Halt::failed(format!("{} does not exist", self.path()))
    }

    pub fn unusable(&self, error: &pki::Error) -> Halt {
        Halt::failed(format!("cannot use {}: {error}; restore the file from a backup, or move it away", self.path()))
    }
}

#[derive(Debug, Clone)]
pub struct Material {
    pub public: PemFile,
    /// None for a copy that gets no key.
    pub key: Option<PemFile>,
}

impl Material {
    /// Adds `owner`, `group` and `key_mode`.
    pub fn attributes(schema: Schema) -> Schema {
        let doc = "The mode of the key file. The default is `\"0600\"`; others can be given no access.";
        schema.including(Ownership::attributes).optional("key_mode", Type::Mode, doc)
    }

    /// The fields of a kind that has a certificate.
    pub fn certificate_fields(schema: Schema) -> Schema {
        use FieldOrigin::{Attribute, Host};
        schema
            .field("cert", Type::Path, Attribute, "The path of the certificate.")
            .field("key", Type::Path, Attribute, "The path of the key.")
            .field("pem", Type::String, Host, "The certificates in the file.")
            .field("key_pem", Type::Secret, Host, "The private key.")
            .field(
                "ca_pem",
                Type::String,
                Host,
                "What a peer must trust: the CA with its chain; two during a rotation.",
            )
            .field("not_after", Type::String, Host, "When the certificate ends, such as `2031-05-01T12:00:00Z`.")
            .field("fingerprint", Type::String, Host, "The certificate's SHA-256, in lower-case hexadecimal.")
    }

    /// `public` names the attribute with the path of the public file.
    pub fn read(attributes: &Attributes, public: &str) -> Result<Self, Invalid> {
        let ownership = Ownership::read(attributes)?;
        let mode = attributes.get::<ModeSpec>("key_mode")?;
        let mode = mode.map_or(0o600, |mode| mode.apply(0o600, ModeTarget::File));
        if mode & 0o007 != 0 {
            let error = attributes.invalid("key_mode", "`key_mode` would open a private key to every user");
            return Err(error.help("give its readers a `group`, and use `\"0640\"`").into());
        }
        let key = attributes.get("key")?.map(|path| PemFile(ManagedFile::new(path, ownership.clone().with_mode(mode))));
        Ok(Self { public: PemFile(ManagedFile::new(attributes.require(public)?, ownership)), key })
    }

    /// The file in `ca_cert`, which has the owner of the certificate.
    pub fn bundle_file(&self, attributes: &Attributes) -> Result<Option<PemFile>, Invalid> {
        Ok(attributes.get("ca_cert")?.map(|path| PemFile(ManagedFile::new(path, self.public.0.ownership.clone()))))
    }

    /// Writes the key, then the public file; each only where there is content. Corrects the permissions of both.
    pub fn put(
        &self,
        view: &View,
        key: Option<Content>,
        public: Option<Content>,
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        let key = self.key.as_ref().map_or(Ok(()), |file| file.put(view, key, decision));
        key.and(self.public.put(view, public, decision))
    }

    /// Also removes the CA's `bundle`, unless another resource needs it. Returns whether anything was there.
    pub fn remove(&self, view: &View, bundle: Option<&PemFile>, decision: &mut Decision) -> Result<bool, Halt> {
        let files = bundle.filter(|file| !file.is_shared(view)).into_iter().chain([&self.public]).chain(&self.key);
        let found: Vec<_> = files.map(|file| file.0.remove(view, decision)).collect();
        let found = found.into_iter().try_fold(false, |any, found| found.map(|found| any || found))?;
        decision.changes.extend(found.then(Change::removed));
        Ok(found)
    }

    /// The fields that follow from the files alone. Those that say what is in a certificate need one.
    pub fn field(&self, name: &str, view: &View) -> Result<Value, Halt> {
        match (name, &self.key) {
            ("pem" | "not_after" | "fingerprint", _) => certificate_field(name, &self.public.bundle(view)?),
            ("key_pem", Some(key)) => match key.text(view)? {
                Value::Null => Err(key.missing()),
                text => Ok(text.into_secret()),
            },
            (HAS_NEW_KEY, Some(key)) => match view.digest(key.path()) {
                Err(Halt::Unknown(_)) => Ok(true.into()),
                digest => digest.map(|_| false.into()),
            },
            (HELD_PUBLIC, _) => self.public.text(view),
            (HELD_KEY, Some(key)) => {
                key.text(view).map(|text| if text == Value::Null { text } else { text.into_secret() })
            }
            (HELD_KEY, None) => Ok(Value::Null),
            _ => Err(Halt::failed(format!("this resource has no field `{name}`"))),
        }
    }
}

/// The fields that say what is in a certificate.
pub fn certificate_field(name: &str, bundle: &Bundle) -> Result<Value, Halt> {
    match name {
        "pem" => Ok(bundle.to_pem().into()),
        "not_after" => Ok(bundle.first().not_after.to_string().into()),
        "fingerprint" => Ok(bundle.first().fingerprint().into()),
        _ => Err(Halt::failed(format!("this resource has no field `{name}`"))),
    }
}

/// For the failures of making a key or a certificate.
pub fn not_made(error: pki::Error) -> Halt {
    Halt::failed(format!("nothing was written: {error}"))
}

/// How a change names a certificate or a public key.
pub fn short(fingerprint: String) -> String {
    format!("sha256:{fingerprint:.12}")
}

/// From the certificates that are there, if any, to those that are coming, if they are known.
pub fn replacement(attribute: &str, from: Option<&Bundle>, to: Option<&Bundle>) -> Change {
    let named = |bundle: &Bundle| {
        let fingerprints: Vec<_> = bundle.iter().map(|one| short(one.fingerprint())).collect();
        Value::from(fingerprints.join(", "))
    };
    Change::new(attribute, from.map_or(Value::Null, named), to.map_or_else(|| Value::unknown(Type::String), named))
}

/// A new private key, for this reason. Neither side is shown.
pub fn new_key(reason: impl Into<String>) -> Change {
    Change::new("key", Value::Null, Value::from("").into_secret()).because(reason)
}
