//! The files of a key and of what is public about it: a certificate, or a public key.

use super::exchange::{HAS_NEW_KEY, HELD_KEY, HELD_PUBLIC};
use super::parse;

pub use super::pem_file::PemFile;
use kst_core::schema::{FieldOrigin, Schema};
use kst_core::value::{Type, Value};
use kst_core::{ModeSpec, ModeTarget};
use kst_host::{Content, Op};
use kst_pki::{Algorithm, Bundle, Part, PrivateKey};
use kst_resource::ownership::Ownership;
use kst_resource::{Attributes, Change, Decision, Invalid};
use kst_system::keys::GeneratedKey;
use kst_system::pending_files::PendingFiles;
use kst_world::{Action, Halt, KEY_HANDLE, View};

/// A field for `kst certs`: null, or a failure if the key is missing or is not the certificate's.
pub const KEY_CHECK: &str = "key_check";

#[derive(Debug, Clone)]
pub struct KeyFiles {
    pub public: PemFile,
    /// None for a copy that gets no key.
    pub key: Option<PemFile>,
}

impl KeyFiles {
    /// Adds `owner`, `group` and `key_mode`.
    pub fn attributes(schema: Schema) -> Schema {
        let doc =
            "The mode of the key file. The default is `\"0600\"`; others can be given no access.";
        schema
            .including(Ownership::attributes)
            .optional("key_mode", Type::Mode, doc)
    }

    /// The fields of a kind that has a certificate.
    pub fn certificate_fields(schema: Schema) -> Schema {
        use FieldOrigin::{Attribute, Host};
        schema
            .field(
                "cert",
                Type::Path,
                Attribute,
                "The path of the certificate.",
            )
            .field("key", Type::Path, Attribute, "The path of the key.")
            .field("pem", Type::String, Host, "The certificates in the file.")
            .field(
                "key_pem",
                Type::Secret,
                Host,
                "The private key. Reading it takes it off its host.",
            )
            .field(
                "ca_pem",
                Type::String,
                Host,
                "What a peer must trust: the CA with its chain; two during a rotation.",
            )
            .field(
                "not_after",
                Type::String,
                Host,
                "When the certificate ends, such as `2031-05-01T12:00:00Z`.",
            )
            .field(
                "fingerprint",
                Type::String,
                Host,
                "The certificate's SHA-256, in lower-case hexadecimal.",
            )
    }

    /// `public` names the attribute with the path of the public file.
    pub fn read(attributes: &Attributes, public: &str) -> Result<Self, Invalid> {
        let ownership = Ownership::read(attributes)?;
        let mode = attributes.get::<ModeSpec>("key_mode")?;
        let mode = mode.map_or(0o600, |mode| mode.apply(0o600, ModeTarget::File));
        if mode & 0o007 != 0 {
            let error = attributes.invalid(
                "key_mode",
                "`key_mode` would open a private key to every user",
            );
            return Err(error
                .help("give its readers a `group`, and use `\"0640\"`")
                .into());
        }
        let key = attributes.get("key")?;
        let key =
            key.map(|path| PemFile::new(path, ownership.clone().with_mode(mode), Part::PrivateKey));
        let part = if public == "cert" {
            Part::Certificates
        } else {
            Part::PublicKey
        };
        Ok(Self {
            public: PemFile::new(attributes.require(public)?, ownership, part),
            key,
        })
    }

    /// The file in `ca_cert`, which has the owner of the certificate.
    pub fn bundle_file(&self, attributes: &Attributes) -> Result<Option<PemFile>, Invalid> {
        let ownership = &self.public.file.ownership;
        Ok(attributes
            .get("ca_cert")?
            .map(|path| PemFile::new(path, ownership.clone(), Part::Certificates)))
    }

    /// Writes each file for which there is content, both or neither. Corrects the permissions of both.
    pub fn put(
        &self,
        view: &View,
        key: Option<Content>,
        public: Option<Content>,
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        let mut own = Decision::default();
        let writes_both = self.key.is_some() && key.is_some() && public.is_some();
        let checked = public
            .iter()
            .try_for_each(|public| self.check_public_file(view, key.as_ref(), public));
        let checked = checked.and(
            key.iter()
                .try_for_each(|key| self.check_key_file(view, key)),
        );
        // The key goes first: after a kill, a key alone can be completed, and a certificate alone cannot.
        let key = self
            .key
            .as_ref()
            .map_or(Ok(()), |file| file.put(view, key, &mut own));
        key.and(self.public.put(view, public, &mut own))
            .and(checked)?;
        decision.changes.extend(own.changes);
        decision
            .actions
            .extend(writes_both.then_some(Action::File(Op::Together(2))));
        decision.actions.extend(own.actions);
        Ok(())
    }

    /// As [`Self::put`], for a certificate that a task will get.
    pub fn put_later(
        &self,
        view: &View,
        key: Option<Content>,
        decision: &mut Decision,
    ) -> Result<PendingFiles, Halt> {
        let mut writes = Decision::default();
        self.put(view, key, Some(Content::Unknown), &mut writes)?;
        decision.changes.extend(writes.changes);
        Ok(PendingFiles {
            ops: writes
                .actions
                .iter()
                .filter_map(Action::as_file_op)
                .cloned()
                .collect(),
            remainder: self.public.remainder(view)?,
        })
    }

    /// A private key that is kept in the public file must not be parted from its certificate.
    fn check_public_file(
        &self,
        view: &View,
        key: Option<&Content>,
        public: &Content,
    ) -> Result<(), Halt> {
        let remainder = self.public.remainder(view)?;
        if !remainder.has_key_other_than(None) {
            return Ok(());
        }
        let new = match (&self.key, key) {
            (Some(file), Some(key)) => file.public_key_in(view, key),
            (Some(file), None) => file.public_key(view)?,
            (None, _) => self.public.public_key_in(view, public),
        };
        let is_same_key = new.is_some() && new == self.public.public_key(view)?;
        if is_same_key || !remainder.has_key_other_than(new.as_ref()) {
            return Ok(());
        }
        let path = self.public.path();
        Err(Halt::failed(format!(
            "{path} also holds a private key, which would no longer match; to keep that key, copy it to the path in \
             `key` and leave `algorithm` as it is, or else take it out of {path}"
        )))
    }

    /// A certificate that is kept in the key's file must not be parted from its key.
    fn check_key_file(&self, view: &View, key: &Content) -> Result<(), Halt> {
        let Some(file) = &self.key else { return Ok(()) };
        let (path, public) = (file.path(), self.public.path());
        if view.resolve(path)?.target.path == view.resolve(public)?.target.path {
            return Err(Halt::failed(format!(
                "{path} and {public} lead to one file; give each its own"
            )));
        }
        if let Some(old) = file.public_key(view)?
            && Some(&old) != file.public_key_in(view, key).as_ref()
            && file.remainder(view)?.has_public_half(&old)
        {
            return Err(Halt::failed(format!(
                "{path} also holds the certificate of its key, which would not match a new key; take that out"
            )));
        }
        Ok(())
    }

    /// [`KEY_CHECK`], for the certificate at the front of `bundle`.
    pub fn check_key(&self, view: &View, bundle: &Bundle) -> Result<Value, Halt> {
        let Some(file) = &self.key else {
            return Ok(Value::Null);
        };
        let key = match view.read_masked(file.path()) {
            // Whoever watches expiry need not be allowed to read keys.
            Err(Halt::Failed(_)) => return Ok(Value::Null),
            bytes => parse::key(view, bytes?.ok_or_else(|| file.missing())?),
        };
        match key {
            Ok(key) if *key.public() == bundle.first().public_key => Ok(Value::Null),
            Ok(_) => Err(Halt::failed(format!(
                "{} is not the key of {}",
                file.path(),
                self.public.path()
            ))),
            Err(error) => Err(file.unusable(&error)),
        }
    }

    /// Also removes the CA's `bundle`, unless another resource needs it. Returns whether anything was there.
    pub fn remove(
        &self,
        view: &View,
        bundle: Option<&PemFile>,
        decision: &mut Decision,
    ) -> Result<bool, Halt> {
        let files = bundle
            .filter(|file| !view.is_wanted_by_others(file.path()))
            .into_iter()
            .chain([&self.public])
            .chain(&self.key);
        let found: Vec<_> = files.map(|file| file.file.remove(view, decision)).collect();
        let found = found
            .into_iter()
            .try_fold(false, |any, found| found.map(|found| any || found))?;
        decision.changes.extend(found.then(Change::removed));
        Ok(found)
    }

    /// The fields that follow from the files alone. Those that say what is in a certificate need one.
    pub fn field(&self, name: &str, view: &View) -> Result<Value, Halt> {
        match (name, &self.key) {
            ("pem" | "not_after" | "fingerprint", _) => {
                certificate_field(name, &self.public.bundle(view)?)
            }
            ("key_pem", Some(key)) => key.reveal(view),
            (KEY_HANDLE, Some(key)) => match key.text(view)? {
                Value::Null => Err(key.missing()),
                text => Ok(text.into_secret()),
            },
            (HAS_NEW_KEY, Some(key)) => match view.digest(key.path()) {
                Err(Halt::Unknown(_)) => Ok(true.into()),
                digest => digest.map(|_| false.into()),
            },
            (KEY_CHECK, _) => self.check_key(view, &self.public.bundle(view)?),
            (HELD_PUBLIC, _) => self.public.text(view),
            (HELD_KEY, Some(key)) => key.text(view).map(|text| {
                if text == Value::Null {
                    text
                } else {
                    text.into_secret()
                }
            }),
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

/// A new key for `holder`, such as the path of its file. Only a resource that has entropy may ask.
pub fn generate_key(
    view: &View,
    holder: impl ToString,
    algorithm: Algorithm,
) -> Result<PrivateKey, Halt> {
    view.observe(GeneratedKey {
        holder: holder.to_string(),
        algorithm,
        is_for_controller: false,
    })
    .cloned()
}

/// For the failures of making a certificate or a request for one.
pub fn not_made(error: kst_pki::Error) -> Halt {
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
    Change::new(
        attribute,
        from.map_or(Value::Null, named),
        to.map_or_else(|| Value::unknown(Type::String), named),
    )
}

/// A new private key, for this reason. Neither side is shown.
pub fn new_key(reason: impl Into<String>) -> Change {
    Change::new("key", Value::Null, Value::from("").into_secret()).because(reason)
}
