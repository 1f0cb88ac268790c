//! The certificates of one file: a holder's own, then its chain or whatever else is trusted with it.

use super::{Certificate, Error, Identity, PublicKey, Role, Timestamp, Usage, armor, certificate};

/// No verifier follows a longer chain, and a host's file must not keep the controller busy.
const LONGEST_CHAIN: usize = 10;

/// Far more than any system trusts.
const MOST_CERTIFICATES: usize = 1_000;

/// At least one certificate, and none twice.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Bundle {
    first: Certificate,
    rest: Vec<Certificate>,
}

impl From<Certificate> for Bundle {
    fn from(first: Certificate) -> Self {
        Self {
            first,
            rest: Vec::new(),
        }
    }
}

impl Bundle {
    pub fn from_pem(text: impl AsRef<[u8]>) -> Result<Self, Error> {
        let text = text.as_ref();
        let blocks = armor::blocks(text, "certificate", |label| label == certificate::LABEL)?;
        if blocks.len() > MOST_CERTIFICATES {
            return Err(Error::TooMany(MOST_CERTIFICATES));
        }
        let certificates: Result<Vec<_>, _> = blocks
            .iter()
            .map(|block| Certificate::from_der(block.contents()))
            .collect();
        let mut certificates = certificates?.into_iter();
        let first = certificates.next().ok_or(Error::Missing("certificate"))?;
        Ok(Self::from(first).with(certificates))
    }

    /// Appends those that it lacks.
    pub fn with(mut self, certificates: impl IntoIterator<Item = Certificate>) -> Self {
        for certificate in certificates {
            if !self.contains(&certificate) {
                self.rest.push(certificate);
            }
        }
        self
    }

    /// With the certificate of this key in front, if it has one. Of several, one that has not ended is preferred.
    pub fn with_signer(self, key: &PublicKey, now: Timestamp) -> Self {
        let fitting = self
            .iter()
            .filter(|certificate| certificate.public_key == *key);
        match fitting.min_by_key(|certificate| certificate.not_after <= now) {
            Some(signer) if *signer != self.first => {
                Self::from(signer.clone()).with(self.iter().cloned())
            }
            _ => self,
        }
    }

    pub fn to_pem(&self) -> String {
        self.iter().map(Certificate::to_pem).collect()
    }

    /// The holder's own; in a CA's bundle, the one that signs.
    pub fn first(&self) -> &Certificate {
        &self.first
    }

    pub fn iter(&self) -> impl Iterator<Item = &Certificate> {
        std::iter::once(&self.first).chain(&self.rest)
    }

    pub fn contains(&self, certificate: &Certificate) -> bool {
        self.iter().any(|own| own == certificate)
    }

    /// Whether both hold the same certificates, in any order.
    pub fn has_same_members(&self, other: &Self) -> bool {
        self.rest.len() == other.rest.len() && self.iter().all(|own| other.contains(own))
    }

    pub fn issuer_of(&self, certificate: &Certificate) -> Option<&Certificate> {
        self.iter()
            .find(|candidate| candidate.is_authority() && certificate.is_issued_by(candidate))
    }

    /// The first certificate, its issuer, and so on for as long as the bundle holds the next.
    pub fn chain(&self) -> Vec<&Certificate> {
        let mut chain = vec![&self.first];
        let mut last = &self.first;
        while chain.len() < LONGEST_CHAIN
            && let Some(issuer) = self
                .rest
                .iter()
                .find(|next| !chain.contains(next) && last.is_issued_by(next))
        {
            chain.push(issuer);
            last = issuer;
        }
        chain
    }

    /// Those that are trusted beside the chain, such as the other CA of a rotation.
    pub fn peers(&self) -> impl Iterator<Item = &Certificate> {
        let chain = self.chain();
        self.rest
            .iter()
            .filter(move |certificate| !chain.contains(certificate))
    }

    /// The part of a CA's chain that its leaves must present: all but the root.
    pub fn intermediates(&self) -> Vec<Certificate> {
        self.chain()
            .into_iter()
            .filter(|link| link.issuer != *link.subject())
            .cloned()
            .collect()
    }

    /// The link of the chain that ends first. Nothing below it is good for longer.
    pub fn first_to_end(&self) -> &Certificate {
        self.chain()
            .into_iter()
            .min_by_key(|link| link.not_after)
            .unwrap_or(&self.first)
    }

    /// Whether verifiers would let this CA and those above it vouch for these names, and for all of this usage.
    pub fn check_may_certify(&self, identity: &Identity, role: Role) -> Result<(), Error> {
        for link in self.chain() {
            if let Some(name) = link.name_constraints.first_forbidden(identity, role) {
                return Err(Error::ForbiddenName {
                    authority: link.subject().short_name(),
                    name,
                });
            }
        }
        for link in self.chain() {
            let (wanted, allowed) = (identity.usage, link.identity.usage);
            let usage = Usage {
                server: wanted.server && !allowed.server,
                client: wanted.client && !allowed.client,
            };
            if role == Role::Leaf && (usage.server || usage.client) {
                return Err(Error::ForbiddenUsage {
                    authority: link.subject().short_name(),
                    usage,
                });
            }
        }
        Ok(())
    }

    /// Whether this CA can stand behind a certificate of that role at this time.
    pub fn check_may_issue(&self, role: Role, now: Timestamp) -> Result<(), Error> {
        let name = |certificate: &Certificate| certificate.subject().short_name();
        for (between, link) in (0..).zip(self.chain()) {
            let below = between + u32::from(role != Role::Leaf);
            match link.role {
                Role::Leaf => return Err(Error::NotAnAuthority(name(link))),
                Role::Authority {
                    path_length: Some(most),
                } if below > most => {
                    return Err(Error::PathTooLong(name(link)));
                }
                _ if link.not_after <= now => {
                    return Err(Error::Expired {
                        name: name(link),
                        end: link.not_after,
                    });
                }
                Role::Authority { .. } => {}
            }
        }
        Ok(())
    }
}
