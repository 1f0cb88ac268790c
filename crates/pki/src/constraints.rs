//! A CA's name constraints (RFC 5280, 4.2.1.10), applied as OpenSSL applies them.

use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;
use x509_parser::extensions::{self, GeneralName, GeneralSubtree};
use yasna::Tag;

use super::{Identity, InvalidName, Role, Subject, check_dns_name, der};

#[derive(Debug, Default)]
pub struct NameConstraints {
    permitted: Vec<Subtree>,
    excluded: Vec<Subtree>,
}

/// Texts are in lower case.
#[derive(Debug, PartialEq)]
enum Subtree {
    Dns(String),
    /// An address, then its mask.
    Network(Vec<u8>),
    UriHost(String),
    Email(String),
    Directory(Subject),
}

#[derive(Clone, Copy)]
enum Name<'a> {
    Dns(&'a str),
    Ip(IpAddr),
    Uri(&'a str),
    Email(&'a str),
    Subject(&'a Subject),
}

impl NameConstraints {
    /// Adds a network such as `10.0.0.0/8`, or a domain with all below it. A leading dot leaves the domain itself out.
    pub fn add(&mut self, text: &str, is_permitted: bool) -> Result<(), InvalidName> {
        let subtree = match text
            .parse()
            .or_else(|_| text.parse::<IpAddr>().map(IpNet::from))
        {
            Ok(IpNet::V4(network)) => {
                Subtree::Network([network.network().octets(), network.netmask().octets()].concat())
            }
            Ok(IpNet::V6(network)) => {
                Subtree::Network([network.network().octets(), network.netmask().octets()].concat())
            }
            Err(_) if text.contains('*') => return Err(InvalidName::NotDns),
            Err(_) => check_dns_name(text.strip_prefix('.').unwrap_or(text))
                .map(|()| Subtree::Dns(text.to_ascii_lowercase()))?,
        };
        if is_permitted {
            &mut self.permitted
        } else {
            &mut self.excluded
        }
        .push(subtree);
        Ok(())
    }

    /// Of what [`Self::add`] has added. None if that is nothing.
    pub fn to_der(&self) -> Option<Vec<u8>> {
        let lists = Vec::from_iter(
            (0..)
                .zip([&self.permitted, &self.excluded])
                .filter(|(_, list)| !list.is_empty()),
        );
        let write = |writer: &mut yasna::DERWriterSeq<'_>| {
            for (tag, list) in &lists {
                let subtrees = list.iter().filter_map(Subtree::to_der);
                writer
                    .next()
                    .write_tagged_implicit(Tag::context(*tag), |writer| {
                        writer.write_sequence(|writer| {
                            subtrees.for_each(|subtree| writer.next().write_der(&subtree))
                        });
                    });
            }
        };
        (!lists.is_empty()).then(|| der::sequence(write))
    }

    /// In any order.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let is_within = |one: &Self, other: &Self| {
            one.permitted.iter().all(|it| other.permitted.contains(it))
                && one.excluded.iter().all(|it| other.excluded.contains(it))
        };
        is_within(self, other) && is_within(other, self)
    }

    pub fn read(extension: &extensions::NameConstraints<'_>) -> Self {
        let read = |subtrees: &Option<Vec<GeneralSubtree<'_>>>| {
            subtrees
                .iter()
                .flatten()
                .filter_map(|subtree| Subtree::read(&subtree.base))
                .collect()
        };
        Self {
            permitted: read(&extension.permitted_subtrees),
            excluded: read(&extension.excluded_subtrees),
        }
    }

    /// The first name of a certificate that is not allowed, as a message shows it.
    pub fn first_forbidden(&self, identity: &Identity, role: Role) -> Option<String> {
        let Identity { subject, names, .. } = identity;
        // Old clients take the common name for a DNS name where there is no other.
        let fallback = if role == Role::Leaf && names.dns.is_empty() {
            subject.host_name()
        } else {
            None
        };
        let mut all = vec![Name::Subject(subject)];
        all.extend(
            names
                .dns
                .iter()
                .chain(&fallback)
                .map(|name| Name::Dns(name)),
        );
        all.extend(names.ips.iter().copied().map(Name::Ip));
        all.extend(names.uris.iter().map(|uri| Name::Uri(uri)));
        all.extend(names.emails.iter().map(|address| Name::Email(address)));
        all.into_iter()
            .find(|name| !self.allows(*name))
            .map(|name| name.to_string())
    }

    fn allows(&self, name: Name<'_>) -> bool {
        let permitted: Vec<_> = self
            .permitted
            .iter()
            .filter_map(|subtree| subtree.contains(name))
            .collect();
        let is_excluded = self
            .excluded
            .iter()
            .any(|subtree| subtree.contains(name) == Some(true));
        (permitted.is_empty() || permitted.contains(&true)) && !is_excluded
    }
}

impl Subtree {
    fn to_der(&self) -> Option<Vec<u8>> {
        let (tag, bytes) = match self {
            Self::Dns(name) => (2, name.as_bytes()),
            Self::Network(bytes) => (7, bytes.as_slice()),
            _ => return None,
        };
        Some(der::sequence(|writer| {
            writer
                .next()
                .write_tagged_implicit(Tag::context(tag), |writer| writer.write_bytes(bytes))
        }))
    }

    /// None for a type of name that kst never writes.
    fn read(base: &GeneralName<'_>) -> Option<Self> {
        Some(match base {
            GeneralName::DNSName(name) => Self::Dns(name.to_ascii_lowercase()),
            GeneralName::IPAddress(bytes) => Self::Network(bytes.to_vec()),
            GeneralName::URI(host) => Self::UriHost(host.to_ascii_lowercase()),
            GeneralName::RFC822Name(address) => Self::Email(address.to_ascii_lowercase()),
            GeneralName::DirectoryName(name) => {
                Self::Directory(Subject::from_der(name.as_raw()).ok()?)
            }
            _ => return None,
        })
    }

    /// None for a name of another type, of which it says nothing.
    fn contains(&self, name: Name<'_>) -> Option<bool> {
        Some(match (self, name) {
            (Self::Dns(base), Name::Dns(name)) => name
                .to_ascii_lowercase()
                .strip_suffix(base)
                .is_some_and(|labels| {
                    base.is_empty()
                        || labels.is_empty()
                        || base.starts_with('.')
                        || labels.ends_with('.')
                }),
            (Self::Network(network), Name::Ip(IpAddr::V4(address))) => {
                is_in_network(&address.octets(), network)
            }
            (Self::Network(network), Name::Ip(IpAddr::V6(address))) => {
                is_in_network(&address.octets(), network)
            }
            (Self::UriHost(base), Name::Uri(uri)) => url::Url::parse(uri)
                .is_ok_and(|uri| uri.host_str().is_some_and(|host| is_host_of(host, base))),
            (Self::Email(base), Name::Email(address)) if base.contains('@') => {
                address.eq_ignore_ascii_case(base)
            }
            (Self::Email(base), Name::Email(address)) => address
                .rsplit_once('@')
                .is_some_and(|(_, host)| is_host_of(host, base)),
            (Self::Directory(base), Name::Subject(subject)) => subject.starts_with(base),
            _ => return None,
        })
    }
}

fn is_in_network(address: &[u8], network: &[u8]) -> bool {
    let (base, mask) = network.split_at(network.len() / 2);
    base.len() == address.len()
        && address
            .iter()
            .zip(base)
            .zip(mask)
            .all(|((own, base), mask)| own & mask == base & mask)
}

/// A base with a leading dot means the hosts below it, and any other means that host alone.
fn is_host_of(host: &str, base: &str) -> bool {
    let host = host.to_ascii_lowercase();
    if base.starts_with('.') {
        host.ends_with(base)
    } else {
        host == base
    }
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dns(text) | Self::Uri(text) | Self::Email(text) => f.write_str(text),
            Self::Ip(address) => address.fmt(f),
            Self::Subject(subject) => subject.fmt(f),
        }
    }
}
