//! Telling an encrypted file by its start.

use kst_core::without_bom;

use super::{age, vault};

/// How a file is encrypted.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Cipher {
    Age,
    ArmoredAge,
    /// Format 1.2 has a label, and 1.1 has none.
    Vault {
        label: Option<String>,
    },
}

impl Cipher {
    /// `None` for a plain file.
    pub fn detect(bytes: &[u8]) -> Option<Self> {
        let bytes = trim_start(bytes);
        if bytes.starts_with(age::VERSION_LINE.as_bytes()) {
            Some(Self::Age)
        } else if bytes.starts_with(age::armor::BEGIN.as_bytes()) {
            Some(Self::ArmoredAge)
        } else {
            bytes
                .starts_with(vault::MAGIC.as_bytes())
                .then(|| Self::Vault {
                    label: vault::label(bytes),
                })
        }
    }
}

/// Editors and pasting add a byte-order mark or blank space.
pub fn trim_start(bytes: &[u8]) -> &[u8] {
    without_bom(bytes).trim_ascii_start()
}
