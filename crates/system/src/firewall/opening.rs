//! One rule of a firewall, in no firewall's own syntax.

use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::Login;

/// Lets connections to some ports in.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Opening {
    pub ports: Ports,
    pub protocol: Protocol,
    /// None for anywhere.
    pub source: Option<IpNet>,
}

/// Both ends are included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Ports {
    first: u16,
    last: u16,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Protocol {
    Tcp,
    Udp,
}

impl Ports {
    pub const ALL: Self = Self {
        first: 1,
        last: u16::MAX,
    };

    /// `443`, `30000-32767` or `30000:32767`.
    pub fn parse(text: &str) -> Option<Self> {
        let (first, last) = text.split_once(['-', ':']).unwrap_or((text, text));
        let (first, last) = (first.parse().ok()?, last.parse().ok()?);
        (0 < first && first <= last).then_some(Self { first, last })
    }
}

impl fmt::Display for Ports {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.first == self.last {
            write!(f, "{}", self.first)
        } else {
            write!(f, "{}-{}", self.first, self.last)
        }
    }
}

impl Protocol {
    pub fn parse(text: &str) -> Option<Self> {
        [Self::Tcp, Self::Udp]
            .into_iter()
            .find(|protocol| protocol.to_string() == text)
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Tcp { "tcp" } else { "udp" })
    }
}

impl Opening {
    /// From the words that every firewall uses.
    pub fn from_parts(ports: &str, protocol: &str, source: Option<&str>) -> Option<Self> {
        let source = match source {
            Some(source) => Some(Self::network(source)?),
            None => None,
        };
        Some(Self {
            ports: Ports::parse(ports)?,
            protocol: Protocol::parse(protocol)?,
            source,
        })
    }

    /// `443/tcp`, or `443/tcp from 10.0.0.0/8`.
    pub fn parse(text: &str) -> Option<Self> {
        let (target, source) = text
            .split_once(" from ")
            .map_or((text, None), |(target, source)| (target, Some(source)));
        let (ports, protocol) = target.split_once('/')?;
        Self::from_parts(ports, protocol, source)
    }

    /// An address or a network, in its one spelling.
    pub fn network(text: &str) -> Option<IpNet> {
        text.parse::<IpNet>()
            .ok()
            .or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from))
            .map(|net| net.trunc())
    }

    /// Whether the rule is about such a login.
    pub fn admits(&self, login: Login) -> bool {
        self.protocol == Protocol::Tcp
            && (self.ports.first..=self.ports.last).contains(&login.port)
            && self
                .source
                .is_none_or(|source| source.contains(&login.source))
    }

    /// Whether it is one of these, or the range into which firewalld has joined some of them.
    pub fn is_made_of(&self, parts: &[Self], may_be_joined: bool) -> bool {
        let joined = Vec::from_iter(
            parts
                .iter()
                .filter(|part| may_be_joined && part.overlaps(self)),
        );
        let has = |port: u16| {
            joined
                .iter()
                .any(|part| (part.ports.first..=part.ports.last).contains(&port))
        };
        parts.contains(self) || (self.ports.first..=self.ports.last).all(has)
    }

    /// Whether both are open to anywhere and have a port in common. firewalld joins such rules into one range.
    pub fn overlaps(&self, other: &Self) -> bool {
        let meet = self.ports.first <= other.ports.last && other.ports.first <= self.ports.last;
        meet && self.protocol == other.protocol && self.source.is_none() && other.source.is_none()
    }

    /// Whether this is `other`, or a range that [`Self::overlaps`] all of it.
    pub fn covers(&self, other: &Self) -> bool {
        let spans = self.ports.first <= other.ports.first && other.ports.last <= self.ports.last;
        self == other || spans && self.overlaps(other)
    }
}

impl fmt::Display for Opening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.ports, self.protocol)?;
        self.source
            .map_or(Ok(()), |source| write!(f, " from {source}"))
    }
}

impl From<Opening> for String {
    fn from(opening: Opening) -> Self {
        opening.to_string()
    }
}

impl TryFrom<String> for Opening {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("not a firewall rule")
    }
}
