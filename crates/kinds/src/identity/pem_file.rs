//! A file of keys or certificates, of which kst replaces only its own part.

use std::sync::Arc;

use kst_core::AbsPath;
use kst_core::value::Value;
use kst_host::Content;
use kst_pki::{Bundle, Part, PrivateKey, PublicKey, Remainder};
use kst_resource::Decision;
use kst_resource::managed_file::ManagedFile;
use kst_resource::ownership::Ownership;
use kst_world::{Halt, View};

use super::parse;

/// A file whose changes its kind explains.
#[derive(Debug, Clone)]
pub struct PemFile {
    pub(super) file: ManagedFile,
    part: Part,
    overwrites_unreadable: bool,
}

impl PemFile {
    pub fn new(path: AbsPath, ownership: Ownership, part: Part) -> Self {
        Self {
            file: ManagedFile::new(path, ownership),
            part,
            overwrites_unreadable: false,
        }
    }

    /// For a user who has agreed to lose what kst cannot read.
    pub fn overwriting_unreadable(&self) -> Self {
        Self {
            overwrites_unreadable: true,
            ..self.clone()
        }
    }

    pub fn path(&self) -> &AbsPath {
        &self.file.path
    }

    /// With a handle in place of each key, as all else here.
    pub fn read(&self, view: &View) -> Result<Option<Arc<[u8]>>, Halt> {
        self.file.read_masked(view)
    }

    /// What a write has to keep. Fails over what kst cannot read.
    pub fn remainder(&self, view: &View) -> Result<Remainder, Halt> {
        match self
            .read(view)?
            .map(|bytes| Remainder::of(&bytes, self.part))
        {
            Some(Ok(remainder)) => Ok(remainder),
            Some(Err(error)) if !self.overwrites_unreadable => Err(self.unusable(&error)),
            _ => Ok(Remainder::default()),
        }
    }

    /// The whole file, once its part is `content`.
    pub fn with_part(&self, view: &View, content: Content) -> Result<Content, Halt> {
        let remainder = self.remainder(view)?;
        let (Content::Bytes(pem) | Content::Masked(pem)) = &content else {
            return Ok(content);
        };
        // A key that is copied comes as the whole of another file.
        let key = if self.part == Part::PrivateKey {
            parse::key(view, pem).ok()
        } else {
            None
        };
        Ok(Content::masked(key.map_or_else(
            || remainder.around(pem),
            |key| remainder.around(key.to_pem().as_bytes()),
        )))
    }

    /// That of its part, if that can be read.
    pub(super) fn public_key(&self, view: &View) -> Result<Option<PublicKey>, Halt> {
        Ok(self
            .read(view)?
            .and_then(|text| self.public_key_in(view, &Content::Bytes(text))))
    }

    /// That of its part in this content, if a plan knows it.
    pub(super) fn public_key_in(&self, view: &View, content: &Content) -> Option<PublicKey> {
        let (Content::Bytes(text) | Content::Masked(text)) = content else {
            return None;
        };
        match self.part {
            Part::Certificates => Some(parse::bundle(view, text).ok()?.first().public_key.clone()),
            Part::PrivateKey => Some(parse::key(view, text).ok()?.public().clone()),
            Part::PublicKey => PublicKey::from_pem(text).ok(),
        }
    }

    /// Makes `content` its part if there is any, and corrects the permissions.
    pub fn put(
        &self,
        view: &View,
        content: Option<Content>,
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        put_whole(
            &self.file,
            view,
            content
                .map(|content| self.with_part(view, content))
                .transpose()?,
            decision,
        )
    }

    /// The file's meaning. It must be there.
    pub fn parse<T>(
        &self,
        view: &View,
        parse: impl FnOnce(&[u8]) -> Result<T, kst_pki::Error>,
    ) -> Result<T, Halt> {
        let bytes = view
            .read_masked(self.path())?
            .ok_or_else(|| self.missing())?;
        parse(&bytes).map_err(|error| self.unusable(&error))
    }

    pub fn bundle(&self, view: &View) -> Result<Bundle, Halt> {
        self.parse(view, |bytes| parse::bundle(view, bytes))
    }

    pub fn key(&self, view: &View) -> Result<PrivateKey, Halt> {
        self.parse(view, |bytes| parse::key(view, bytes))
    }

    /// Whether it holds the private half of `public`.
    pub fn is_key_of(&self, view: &View, public: &PublicKey) -> Result<bool, Halt> {
        Ok(self
            .read(view)?
            .is_some_and(|bytes| parse::key(view, bytes).is_ok_and(|key| key.public() == public)))
    }

    /// Also one that kst cannot look into, such as one with a passphrase.
    pub fn holds_key(&self, view: &View) -> Result<bool, Halt> {
        let read = self.read(view)?.map(|text| parse::key(view, text));
        Ok(read.is_some_and(|read| read.err().is_none_or(|error| error.is_opaque_key())))
    }

    pub fn is_shared(&self, view: &View) -> bool {
        view.management(self.path()).is_claimed()
    }

    /// The same file with its owner left open, since those who share it could each want another.
    pub fn as_shared(&self) -> Self {
        Self::new(self.path().clone(), Ownership::default(), self.part)
    }

    /// Null if it is not there.
    pub(super) fn text(&self, view: &View) -> Result<Value, Halt> {
        Ok(view.read_masked(self.path())?.map_or(Value::Null, |bytes| {
            String::from_utf8_lossy(&bytes).into_owned().into()
        }))
    }

    /// The text with the real keys in it, for states that read a key.
    pub(super) fn reveal(&self, view: &View) -> Result<Value, Halt> {
        view.check_key_may_move(format_args!(
            "the states read the private key in {}",
            self.path()
        ))?;
        let bytes = view.read(self.path())?.ok_or_else(|| self.missing())?;
        Ok(Value::from(&*String::from_utf8_lossy(&bytes)).into_secret())
    }

    pub(super) fn missing(&self) -> Halt {
        Halt::failed(format!("{} does not exist", self.path()))
    }

    pub fn unusable(&self, error: &kst_pki::Error) -> Halt {
        Halt::failed(format!(
            "cannot use {}: {error}; restore the file from a backup, or move it away",
            self.path()
        ))
    }
}

/// Writes `content` if there is any, and corrects the permissions. Reports only the corrections.
pub fn put_whole(
    file: &ManagedFile,
    view: &View,
    content: Option<Content>,
    decision: &mut Decision,
) -> Result<(), Halt> {
    let mut own = Decision::default();
    match content {
        Some(content) => file.write_masked(view, content, &mut own)?,
        None => file.keep(view, &mut own)?,
    }
    let corrections = own
        .changes
        .into_iter()
        .filter(|change| change.from != Value::Null);
    decision
        .changes
        .extend(corrections.map(|change| change.because(format!("of {}", file.path))));
    decision.actions.extend(own.actions);
    Ok(())
}
