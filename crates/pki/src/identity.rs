//! Whom a certificate names, and what for.

use std::fmt;
use std::net::IpAddr;

use x509_parser::extensions::{GeneralName, ParsedExtension};

use super::Subject;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Identity {
    pub subject: Subject,
    pub names: AltNames,
    pub usage: Usage,
}

/// The ends of a TLS connection that a certificate is good for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Usage {
    pub server: bool,
    pub client: bool,
}

impl Usage {
    pub const BOTH: Self = Self {
        server: true,
        client: true,
    };
    pub const SERVER: Self = Self {
        server: true,
        client: false,
    };
    pub const CLIENT: Self = Self {
        server: false,
        client: true,
    };
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match (self.server, self.client) {
            (true, true) => "server, client",
            (true, false) => "server",
            (false, true) => "client",
            (false, false) => "neither server nor client",
        })
    }
}

/// Subject alternative names.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct AltNames {
    pub dns: Vec<String>,
    pub ips: Vec<IpAddr>,
    pub uris: Vec<String>,
    pub emails: Vec<String>,
    /// Descriptions of names of any other type. kst reads these and never writes them.
    pub others: Vec<String>,
}

impl AltNames {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    fn add(&mut self, name: &GeneralName<'_>) {
        match name {
            GeneralName::DNSName(name) => self.dns.push((*name).to_owned()),
            GeneralName::URI(uri) => self.uris.push((*uri).to_owned()),
            GeneralName::RFC822Name(address) => self.emails.push((*address).to_owned()),
            GeneralName::IPAddress(bytes) => {
                match (<[u8; 4]>::try_from(*bytes), <[u8; 16]>::try_from(*bytes)) {
                    (Ok(v4), _) => self.ips.push(v4.into()),
                    (_, Ok(v6)) => self.ips.push(v6.into()),
                    _ => self
                        .others
                        .push(format!("an address of {} bytes", bytes.len())),
                }
            }
            other => self.others.push(other.to_string()),
        }
    }
}

impl Identity {
    /// Reads a certificate's extensions, or those that a request asks for.
    pub(super) fn read<'a>(
        subject: Subject,
        extensions: impl Iterator<Item = &'a ParsedExtension<'a>>,
    ) -> Self {
        // Without an extended key usage, a certificate is good for anything.
        let mut identity = Self {
            subject,
            names: AltNames::default(),
            usage: Usage::BOTH,
        };
        for extension in extensions {
            match extension {
                ParsedExtension::SubjectAlternativeName(names) => {
                    names
                        .general_names
                        .iter()
                        .for_each(|name| identity.names.add(name));
                }
                ParsedExtension::ExtendedKeyUsage(usage) if !usage.any => {
                    identity.usage = Usage {
                        server: usage.server_auth,
                        client: usage.client_auth,
                    };
                }
                _ => {}
            }
        }
        identity
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum InvalidName {
    #[error("it is an IP address, which clients look for in `ips`")]
    Address,
    #[error(
        "a certificate holds only ASCII: write a domain in its `xn--` form, and percent-encode a path"
    )]
    NotAscii,
    #[error("`*` may only be the whole first label, as in `*.example.org`")]
    Wildcard,
    #[error(
        "a DNS name is labels of 1 to 63 letters, digits, `-` or `_`, joined by dots, and at most 253 in all"
    )]
    NotDns,
    #[error("a URI starts with a scheme and has no spaces, as in `spiffe://example.org/web`")]
    NotUri,
}

pub fn check_dns_name(name: &str) -> Result<(), InvalidName> {
    let rest = name.strip_prefix("*.").unwrap_or(name);
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
    };
    if name.parse::<IpAddr>().is_ok() {
        Err(InvalidName::Address)
    } else if !name.is_ascii() {
        Err(InvalidName::NotAscii)
    } else if rest.contains('*') {
        Err(InvalidName::Wildcard)
    } else if name.len() > 253 || !rest.split('.').all(is_label) {
        Err(InvalidName::NotDns)
    } else {
        Ok(())
    }
}

pub fn check_uri(uri: &str) -> Result<(), InvalidName> {
    if !uri.is_ascii() {
        Err(InvalidName::NotAscii)
    } else if !uri.chars().all(|c| c.is_ascii_graphic()) || url::Url::parse(uri).is_err() {
        Err(InvalidName::NotUri)
    } else {
        Ok(())
    }
}
