//! Recognising a private key in text that nobody marked as secret. In doubt, there is one.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

/// Of PEM and of OpenPGP.
const ARMOR: &str = "PRIVATE KEY( BLOCK)?-";

const SIGNS: &[&str] = &[
    ARMOR,
    "AGE-SECRET-KEY-|PuTTY-User-Key-File|openssh-key-v1|Static key V1|Private-key-format",
    // The PEM label in Base64, at each of its three offsets.
    "UFJJVkFURSBLRV|BSSVZBVEUgS0VZ|QUklWQVRFIEtFW",
    // DER in Base64, without PEM's label.
    r"MII[\w+/]{2}[AQgw]IBA(AK|DAN)|MI[GH][\w+/]Ag(EAM|EBB)|MHcCAQEE|MC4CAQAwBQYDK2V",
    // A kubeconfig, WireGuard, and a JSON web key.
    r#"client-key-data["']?\s*:"#,
    r#"(?i:(private|preshared)[-_]?key)["']?\s*[:=]\s*["']?[A-Za-z0-9+/]{40}"#,
    r#""kty".*"[dk]"\s*:|"[dk]"\s*:.*"kty""#,
];

pub fn holds_private_key(text: &[u8]) -> bool {
    static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| compile(&SIGNS.join("|")));
    PATTERN
        .as_ref()
        .is_none_or(|pattern| pattern.is_match(text))
}

/// Whether it has the first or the last line of a key that spans several.
pub fn holds_key_armor(text: &[u8]) -> bool {
    static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| compile(ARMOR));
    PATTERN
        .as_ref()
        .is_none_or(|pattern| pattern.is_match(text))
}

fn compile(pattern: &str) -> Option<Regex> {
    RegexBuilder::new(pattern)
        .unicode(false)
        .dot_matches_new_line(true)
        .build()
        .ok()
}
