//! Distinguished names. They are kept as DER, since verifiers compare their bytes.

use std::fmt;

use x509_parser::prelude::FromDer;
use x509_parser::x509::X509Name;
use yasna::models::{ObjectIdentifier, TaggedDerValue};
use yasna::tags::{TAG_BMPSTRING, TAG_TELETEXSTRING, TAG_UTF8STRING};

use super::Error;

const COMMON_NAME: &[u64] = &[2, 5, 4, 3];
const ORGANIZATION: &[u64] = &[2, 5, 4, 10];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Subject {
    der: Vec<u8>,
    parts: Vec<Part>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Part {
    kind: ObjectIdentifier,
    value: TaggedDerValue,
}

impl Part {
    fn new(kind: &[u64], text: &str) -> Self {
        let value = TaggedDerValue::from_tag_and_bytes(TAG_UTF8STRING, text.as_bytes().to_vec());
        Self {
            kind: ObjectIdentifier::from_slice(kind),
            value,
        }
    }

    fn is(&self, kind: &[u64]) -> bool {
        self.kind.components() == kind
    }

    fn text(&self) -> String {
        let bytes = self.value.value();
        match self.value.tag() {
            TAG_BMPSTRING => {
                let units: Vec<u16> = bytes
                    .as_chunks()
                    .0
                    .iter()
                    .copied()
                    .map(u16::from_be_bytes)
                    .collect();
                String::from_utf16_lossy(&units)
            }
            TAG_TELETEXSTRING => bytes.iter().copied().map(char::from).collect(),
            _ => String::from_utf8_lossy(bytes).into_owned(),
        }
    }
}

impl Subject {
    /// One `O=` for each organization, in their order, then the common name.
    pub fn new(common_name: &str, organizations: &[String]) -> Self {
        Self::from_parts(Vec::new(), common_name, organizations)
    }

    /// For a certificate that says all in its alternative names.
    pub fn empty() -> Self {
        Self {
            der: super::der::sequence(|_| {}),
            parts: Vec::new(),
        }
    }

    /// This subject if it says so already; else one that does, and keeps the other parts, such as a country.
    pub fn saying(&self, common_name: &str, organizations: &[String]) -> Self {
        if self.common_name().as_deref() == Some(common_name)
            && self.has_organizations(organizations)
        {
            return self.clone();
        }
        let others = self
            .parts
            .iter()
            .filter(|part| !part.is(COMMON_NAME) && !part.is(ORGANIZATION));
        Self::from_parts(others.cloned().collect(), common_name, organizations)
    }

    fn from_parts(mut parts: Vec<Part>, common_name: &str, organizations: &[String]) -> Self {
        parts.extend(
            organizations
                .iter()
                .map(|organization| Part::new(ORGANIZATION, organization)),
        );
        parts.push(Part::new(COMMON_NAME, common_name));
        let der = yasna::construct_der(|writer| {
            writer.write_sequence(|writer| {
                for part in &parts {
                    writer.next().write_set(|writer| {
                        writer.next().write_sequence(|writer| {
                            writer.next().write_oid(&part.kind);
                            writer.next().write_tagged_der(&part.value);
                        });
                    });
                }
            });
        });
        Self { der, parts }
    }

    pub(super) fn from_der(der: &[u8]) -> Result<Self, Error> {
        let mut parts = Vec::new();
        // Not strictly DER: some tools leave a set of several values unsorted.
        let read = yasna::parse_ber(der, |reader| {
            reader.read_sequence_of(|reader| {
                reader.read_set_of(|reader| {
                    reader.read_sequence(|reader| {
                        parts.push(Part {
                            kind: reader.next().read_oid()?,
                            value: reader.next().read_tagged_der()?,
                        });
                        Ok(())
                    })
                })
            })
        });
        read.map(|()| Self {
            der: der.to_vec(),
            parts,
        })
        .map_err(|_| Error::Malformed("name"))
    }

    /// None unless there is exactly one: programs disagree on which of several counts.
    pub fn common_name(&self) -> Option<String> {
        let mut names = self.texts(COMMON_NAME);
        match (names.next(), names.next()) {
            (only, None) => only,
            _ => None,
        }
    }

    /// The common name, if it has the form of a host's name with a domain.
    pub fn host_name(&self) -> Option<String> {
        let is_label = |label: &str| {
            let is_inner = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
            !label.is_empty()
                && label.chars().all(is_inner)
                && !label.starts_with('-')
                && !label.ends_with('-')
        };
        self.common_name()
            .filter(|name| name.contains('.') && name.split('.').all(is_label))
    }

    /// Whether its first parts are those of `base`, whatever their case and spacing.
    pub(super) fn starts_with(&self, base: &Self) -> bool {
        let folded = |part: &Part| {
            part.text()
                .to_ascii_lowercase()
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" ")
        };
        let is_same =
            |(own, other): (&Part, &Part)| own.kind == other.kind && folded(own) == folded(other);
        self.parts.len() >= base.parts.len() && self.parts.iter().zip(&base.parts).all(is_same)
    }

    pub fn organizations(&self) -> Vec<String> {
        self.texts(ORGANIZATION).collect()
    }

    /// In any order, because Go's tools sort them.
    pub fn has_organizations(&self, organizations: &[String]) -> bool {
        let (mut own, mut wanted) = (self.organizations(), organizations.to_vec());
        own.sort();
        wanted.sort();
        own == wanted
    }

    /// What a message calls its holder.
    pub fn short_name(&self) -> String {
        self.common_name().unwrap_or_else(|| self.to_string())
    }

    fn texts(&self, kind: &'static [u64]) -> impl Iterator<Item = String> {
        self.parts
            .iter()
            .filter(move |part| part.is(kind))
            .map(Part::text)
    }

    pub(super) fn der(&self) -> &[u8] {
        &self.der
    }
}

/// Such as `O=system:nodes, CN=system:node:a`.
impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match X509Name::from_der(&self.der) {
            Ok((_, name)) => name.fmt(f),
            Err(_) => f.write_str(
                &self
                    .parts
                    .iter()
                    .map(Part::text)
                    .collect::<Vec<_>>()
                    .join(", "),
            ),
        }
    }
}
