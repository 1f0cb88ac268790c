//! What a PEM file holds besides the part that kst manages: other keys, DH parameters, comments.

use std::sync::LazyLock;

use kst_data::holds_private_key;
use regex::bytes::Regex;

use super::{Bundle, Error, PrivateKey, PublicKey, certificate};

static BLOCK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s-u)-----BEGIN ([^\r\n]*?)-----.*?-----END [^\r\n]*?-----[ \t]*\r?\n?")
        .expect("it is valid")
});

/// The part of a file that kst manages.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// All of them.
    Certificates,
    /// The first.
    PrivateKey,
    /// The first.
    PublicKey,
}

impl Part {
    fn has_label(self, label: &[u8]) -> bool {
        match self {
            Self::Certificates => label == certificate::LABEL.as_bytes(),
            Self::PrivateKey => label.ends_with(b"PRIVATE KEY"),
            Self::PublicKey => label == b"PUBLIC KEY",
        }
    }

    /// Fails if the text has what kst cannot read, and so must not replace or write beside.
    fn check(self, text: &[u8]) -> Result<(), Error> {
        if text
            .iter()
            .any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace())
        {
            return Err(Error::Binary);
        }
        let read = match self {
            Self::Certificates => Bundle::from_pem(text).map(drop),
            Self::PrivateKey => PrivateKey::from_pem(text).map(drop),
            Self::PublicKey => PublicKey::from_pem(text).map(drop),
        };
        // Any text where a key belongs may be a key in a form that kst does not know.
        let may_be_key = match self {
            _ if BLOCK.is_match(text) => false,
            Self::PrivateKey => !text.trim_ascii().is_empty(),
            Self::Certificates | Self::PublicKey => holds_private_key(text),
        };
        match read {
            Err(Error::Missing(_)) if !may_be_key => Ok(()),
            read => read,
        }
    }
}

/// It may hold a key.
#[derive(Clone, Default)]
pub struct Remainder {
    before: Vec<u8>,
    after: Vec<u8>,
}

impl Remainder {
    pub fn of(text: &[u8], part: Part) -> Result<Self, Error> {
        let text = kst_core::without_bom(text);
        part.check(text)?;
        let blocks = BLOCK
            .captures_iter(text)
            .filter(|block| part.has_label(&block[1]));
        let most = if part == Part::Certificates {
            usize::MAX
        } else {
            1
        };
        let (mut remainder, mut start) = (Self::default(), 0);
        for block in blocks.take(most).map(|block| block.get_match()) {
            let side = if start == 0 {
                &mut remainder.before
            } else {
                &mut remainder.after
            };
            side.extend(&text[start..block.start()]);
            start = block.end();
        }
        remainder.after.extend(&text[start..]);
        Ok(remainder)
    }

    /// The file with `pem` in the place of the managed part, or at its top if it had none.
    pub fn around(&self, pem: &[u8]) -> Vec<u8> {
        // An indented block must not pass its indentation on.
        let before = self.before.trim_ascii_end();
        let (line_end, after): (&[u8], _) = (
            if before.is_empty() { b"" } else { b"\n" },
            self.after.as_slice(),
        );
        [
            before,
            line_end,
            pem,
            if after.trim_ascii().is_empty() {
                b""
            } else {
                after
            },
        ]
        .concat()
    }

    fn text(&self) -> Vec<u8> {
        [&self.before[..], b"\n", &self.after].concat()
    }

    /// Whether it has a private key that is not known to be the one for `public`.
    pub fn has_key_other_than(&self, public: Option<&PublicKey>) -> bool {
        match PrivateKey::from_pem(self.text()) {
            Ok(key) => Some(key.public()) != public,
            Err(error) => error.is_opaque_key(),
        }
    }

    /// Whether it has a certificate for this key, or the public key itself.
    pub fn has_public_half(&self, public: &PublicKey) -> bool {
        let text = self.text();
        Bundle::from_pem(&text).is_ok_and(|bundle| {
            bundle
                .iter()
                .any(|certificate| certificate.public_key == *public)
        }) || PublicKey::from_pem(&text).is_ok_and(|found| found == *public)
    }
}
