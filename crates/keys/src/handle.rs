//! What stands for a key away from its host. As text it is a PEM block, so it fits wherever the key does.

use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;

use base64::prelude::{BASE64_STANDARD, Engine};
use kst_base::AbsPath;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::blocks::{SENT_LABEL, armor};

/// Inside the controller, where whatever recognises a private key must take it for one.
const HELD_LABEL: &str = "HELD PRIVATE KEY";

/// The SHA-256 of a key's PEM block.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KeyId(pub [u8; 32]);

impl KeyId {
    pub fn of(block: &[u8]) -> Self {
        Self(Sha256::digest(block).into())
    }
}

impl fmt::Display for KeyId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

/// Names a connection. It is random and no host ever learns one, so no host can name another's keys.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Holder([u8; 16]);

impl Holder {
    /// None if the system gives no random numbers.
    pub fn random() -> Option<Self> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).ok().map(|()| Self(bytes))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Unusable {
    Encrypted,
    /// Or damaged.
    Unsupported,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Handle {
    pub id: KeyId,
    /// The DER of its SubjectPublicKeyInfo.
    pub public: Result<Vec<u8>, Unusable>,
    /// Where the key was read, and can be found again by another process. None for a new key.
    pub path: Option<AbsPath>,
    #[serde(skip)]
    pub holder: Option<Holder>,
}

impl Handle {
    /// The block holds `ID PUBLIC HOLDER PATH`, which a shell can write and read.
    pub fn to_pem(&self) -> String {
        let public = match &self.public {
            Ok(der) => BASE64_STANDARD.encode(der),
            Err(Unusable::Encrypted) => "encrypted".into(),
            Err(Unusable::Unsupported) => "unsupported".into(),
        };
        let (label, holder) = match self.holder {
            Some(Holder(bytes)) => (HELD_LABEL, hex::encode(bytes)),
            None => (SENT_LABEL, "-".into()),
        };
        let mut fields = format!("{} {public} {holder} ", self.id).into_bytes();
        fields.extend(self.path.iter().flat_map(AbsPath::as_bytes));
        armor(label, &fields)
    }

    /// None for anything else, such as a real key.
    pub fn from_pem(text: &[u8]) -> Option<Self> {
        Self::from_block(&pem::parse(text).ok()?)
    }

    pub fn from_block(block: &pem::Pem) -> Option<Self> {
        if ![SENT_LABEL, HELD_LABEL].contains(&block.tag()) {
            return None;
        }
        let mut fields = block.contents().splitn(4, |byte| *byte == b' ');
        Some(Self {
            id: KeyId(hex::FromHex::from_hex(fields.next()?).ok()?),
            public: match fields.next()? {
                b"encrypted" => Err(Unusable::Encrypted),
                b"unsupported" => Err(Unusable::Unsupported),
                text => Ok(BASE64_STANDARD.decode(text).ok()?),
            },
            holder: hex::FromHex::from_hex(fields.next()?).ok().map(Holder),
            path: AbsPath::new(OsStr::from_bytes(fields.next()?)).ok(),
        })
    }
}
