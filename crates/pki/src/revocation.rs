//! Certificate revocation lists.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use x509_parser::prelude::FromDer;
use x509_parser::revocation_list::CertificateRevocationList;
use yasna::Tag;

use super::issue::CLOCK_SKEW;
use super::{Certificate, Error, Issuer, SigningContext, Timestamp, armor, der};

const LABEL: &str = "X509 CRL";
const WHAT: &str = "revocation list";
/// RFC 5280 allows no longer serial number.
const LONGEST_SERIAL: usize = 20;

/// A serial number, without leading zeros.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Serial(Vec<u8>);

impl Serial {
    pub fn of(bytes: &[u8]) -> Self {
        Self(
            bytes
                .iter()
                .copied()
                .skip_while(|byte| *byte == 0)
                .collect(),
        )
    }
}

/// Hexadecimal, with or without colons.
impl FromStr for Serial {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let digits = text.replace(':', "");
        let serial = Self::of(&hex::decode("0".repeat(digits.len() % 2) + &digits).map_err(drop)?);
        (!digits.is_empty() && serial.0.len() <= LONGEST_SERIAL)
            .then_some(serial)
            .ok_or(())
    }
}

impl fmt::Display for Serial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(if self.0.is_empty() {
            &[0][..]
        } else {
            &self.0
        }))
    }
}

#[derive(Debug, Clone)]
pub struct RevocationList {
    /// Each with the time of its revocation.
    pub revoked: BTreeMap<Serial, Timestamp>,
    pub this_update: Timestamp,
    pub next_update: Option<Timestamp>,
    pub number: u64,
    der: Vec<u8>,
}

impl RevocationList {
    /// All that a file holds.
    pub fn from_pem(text: &[u8]) -> Result<Vec<Self>, Error> {
        armor::blocks(text, WHAT, |label| label == LABEL)?
            .into_iter()
            .map(|block| Self::from_der(block.into_contents()))
            .collect()
    }

    fn from_der(der: Vec<u8>) -> Result<Self, Error> {
        let (_, parsed) =
            CertificateRevocationList::from_der(&der).map_err(|_| Error::Malformed(WHAT))?;
        let moment = |time: x509_parser::time::ASN1Time| Timestamp::from_unix(time.timestamp());
        Ok(Self {
            revoked: parsed
                .iter_revoked_certificates()
                .map(|it| (Serial::of(it.raw_serial()), moment(it.revocation_date)))
                .collect(),
            this_update: moment(parsed.last_update()),
            next_update: parsed.next_update().map(moment),
            number: parsed
                .crl_number()
                .and_then(|number| number.try_into().ok())
                .unwrap_or_default(),
            der: der.clone(),
        })
    }

    pub fn is_issued_by(&self, authority: &Certificate) -> bool {
        CertificateRevocationList::from_der(&self.der).is_ok_and(|(_, own)| {
            own.issuer().as_raw() == authority.subject().der()
                && authority.has_signed(
                    own.tbs_cert_list.as_ref(),
                    &own.signature_algorithm,
                    &own.signature_value,
                )
        })
    }

    pub fn to_pem(&self) -> String {
        armor::encode(LABEL, &self.der)
    }
}

impl Issuer {
    /// What `earlier` has keeps its date. The number is the time, so that it also grows after a list was lost.
    pub fn revoke<'a, C: SigningContext>(
        &self,
        serials: impl IntoIterator<Item = &'a Serial>,
        earlier: Option<&RevocationList>,
        lifetime: Duration,
        context: &C,
    ) -> Result<RevocationList, C::Error> {
        let (own, now) = (self.bundle.first(), context.now());
        let since = |serial| {
            earlier
                .and_then(|list| list.revoked.get(serial).copied())
                .unwrap_or(now.minus(CLOCK_SKEW))
        };
        let serials = Vec::from_iter(serials);
        let number = earlier
            .map_or(0, |list| list.number.saturating_add(1))
            .max(now.unix().unsigned_abs());
        let body = der::sequence(|writer| {
            writer.next().write_u8(1); // Version 2.
            writer
                .next()
                .write_der(&der::signature_algorithm(&self.key));
            writer.next().write_der(own.subject().der());
            der::time(writer.next(), now.minus(CLOCK_SKEW));
            der::time(writer.next(), now.plus(lifetime));
            if !serials.is_empty() {
                writer.next().write_sequence(|list| {
                    for serial in serials {
                        list.next().write_sequence(|entry| {
                            entry.next().write_bigint_bytes(&serial.0, true);
                            der::time(entry.next(), since(serial));
                        });
                    }
                });
            }
            writer.next().write_tagged(Tag::context(0), |writer| {
                writer.write_sequence(|list| {
                    der::issuer_key_identifier(list, &own.key_identifier());
                    der::extension(list, der::LIST_NUMBER, |writer| writer.write_u64(number));
                });
            });
        });
        RevocationList::from_der(der::signed(&body, &self.key, context)?).map_err(C::refuse)
    }
}
