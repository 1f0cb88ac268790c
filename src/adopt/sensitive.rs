//! Which files must stay on their host. In doubt, a file does.

use std::sync::LazyLock;

use kst_core::AbsPath;
use kst_data::holds_private_key;
use regex::bytes::{RegexSet, RegexSetBuilder};

const KEY: &str = "it holds a private key";
const HASH: &str = "it holds a password hash";
const CREDENTIAL: &str = "it holds a password or a token";
const PACKED: &str = "it is an archive or compressed, so kst cannot tell whether it holds a key";

/// Patterns, each with what a match means.
type Signs = &'static [(&'static str, &'static str)];

const PATHS: Signs = &[
    (
        r"/(id_(rsa|dsa|ecdsa|ed25519)(_sk)?|ssh_host_\w+_key|private_?key|secring\.gpg)$",
        "its name is that of a key",
    ),
    (
        r"\.(key|p12|pfx|jks|keystore|keytab|ppk)$|/private-keys-v1\.d/",
        "its name is that of a key",
    ),
    (
        r"/(g?shadow-?|opasswd|\.?htpasswd|\.?htdigest|\.netrc|\.pgpass)$",
        "its name is that of a file of passwords",
    ),
];

const BEGINNINGS: Signs = &[
    // DER: PKCS #1, #8 and #12, SEC 1, and encrypted PKCS #8.
    (
        r"\A\x30([\x00-\x80]|\x81.|\x82..|\x83...)\x02\x01[\x00\x01\x03][\x02\x04\x30]",
        KEY,
    ),
    (
        r"\A\x30.{1,3}\x30.{1,2}\x06.\x2a\x86\x48\x86\xf7\x0d\x01[\x05\x0c]",
        KEY,
    ),
    // Java's key stores, and OpenPGP's secret packets.
    (
        r"\A(\xfe\xed\xfe\xed|\xce\xce\xce\xce|[\x94\x95\xc5].{1,2}[\x04-\x06])",
        KEY,
    ),
    // gzip, zip, xz, zstd, bzip2, 7z, lz4 and zlib.
    (
        r"\A(\x1f\x8b|PK\x03\x04|\xfd7zXZ|\x28\xb5\x2f\xfd|BZh\d1AY|7z\xbc\xaf|\x04\x22\x4d\x18|\x78[\x01\x9c\xda])",
        PACKED,
    ),
    (r"\A.{257}ustar", PACKED),
];

const TEXTS: Signs = &[
    (
        r"\$(1|2[abxy]?|5|6|7|g?y|apr1|argon2(i|d|id)|scrypt|pbkdf2[-\w]*)\$[\w./$=,+-]{20}",
        HASH,
    ),
    (
        r"\{(S?SHA\d*|S?MD5|CRYPT)\}[\w./+]{12}|grub\.pbkdf2\.sha512\.\d|SCRAM-SHA-256\$\d",
        HASH,
    ),
    // A kubeconfig's logins, a JSON web token, and a password in a URL.
    (
        r#"current-context.*(token|password|secret)["']?\s*:|(token|password|secret)["']?\s*:.*current-context"#,
        CREDENTIAL,
    ),
    (
        r#"\busers["']?\s*:.*\buser["']?\s*:.*(token|password|secret)["']?\s*:"#,
        CREDENTIAL,
    ),
    (r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.", CREDENTIAL),
    (r"(?m)^[^#;\n]*://[^\s/:@]+:[^\s/@$]+@", CREDENTIAL),
];

/// These count only where the host's administrator has closed the file to some users.
const RESTRICTED_TEXTS: Signs = &[
    (
        r#"(?im)^[^#;\n]*(pass(word|phrase)?|secret|token|_key|apikey|psk|"auth")["']?[ \t]*[:=][ \t]*\S"#,
        CREDENTIAL,
    ),
    // But not sudo's `NOPASSWD:`.
    (
        r#"(?m)^[^#;\n]*(PASSWD[ \t]*=|[Pp]asswd["']?[ \t]*[:=])[ \t]*\S"#,
        CREDENTIAL,
    ),
    (
        r"\A\s*[\w+/=.:-]{20,}\s*\z|(?m)^[\w+/=.-]{16,},",
        "it looks like a key or a token",
    ),
];

struct Detector(Option<RegexSet>, Signs);

impl Detector {
    fn new(signs: Signs) -> Self {
        let mut builder = RegexSetBuilder::new(signs.iter().map(|(pattern, _)| pattern));
        Self(
            builder
                .unicode(false)
                .dot_matches_new_line(true)
                .build()
                .ok(),
            signs,
        )
    }

    fn find(&self, bytes: &[u8]) -> Option<&'static str> {
        let Self(Some(patterns), signs) = self else {
            return Some("kst could not look into it");
        };
        patterns
            .matches(bytes)
            .iter()
            .next()
            .map(|found| signs[found].1)
    }
}

static DETECTORS: LazyLock<[Detector; 4]> =
    LazyLock::new(|| [PATHS, BEGINNINGS, TEXTS, RESTRICTED_TEXTS].map(Detector::new));

/// Why a file must not even be read.
pub fn by_path(path: &AbsPath) -> Option<&'static str> {
    let [paths, ..] = &*DETECTORS;
    paths.find(path.as_bytes())
}

/// Why a file must not be copied.
pub fn by_content(bytes: &[u8], is_restricted: bool) -> Option<&'static str> {
    let [_, beginnings, texts, restricted_texts] = &*DETECTORS;
    // Without its zeros, UTF-16 reads as ASCII.
    let narrow: Vec<u8> = bytes.iter().copied().filter(|byte| *byte != 0).collect();
    let is_binary = || narrow.len() < bytes.len() || str::from_utf8(bytes).is_err();
    let in_text = || {
        if holds_private_key(&narrow) {
            Some(KEY)
        } else {
            texts.find(&narrow)
        }
    };
    beginnings
        .find(bytes)
        .or_else(in_text)
        .or_else(|| match is_restricted {
            true if is_binary() => Some("it is binary, and not everyone may read it"),
            true => restricted_texts.find(bytes),
            false => None,
        })
}
