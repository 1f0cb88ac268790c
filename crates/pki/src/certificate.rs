//! One X.509 certificate, and what it says.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use aws_lc_rs::signature::{self, UnparsedPublicKey, VerificationAlgorithm};
use sha2::{Digest, Sha256};
use x509_parser::asn1_rs::BitString;
use x509_parser::certificate::X509Certificate;
use x509_parser::extensions::ParsedExtension;
use x509_parser::oid_registry as oid;
use x509_parser::prelude::FromDer;
use x509_parser::verify::verify_signature;
use x509_parser::x509::{AlgorithmIdentifier, X509Version};

use super::constraints::NameConstraints;
use super::{Error, Identity, PublicKey, Role, Subject, Timestamp, armor};

pub(super) const LABEL: &str = "CERTIFICATE";

/// Cheap to clone.
#[derive(Debug, Clone)]
pub struct Certificate(Arc<Contents>);

#[derive(Debug)]
pub struct Contents {
    pub identity: Identity,
    pub issuer: Subject,
    pub public_key: PublicKey,
    pub role: Role,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
    pub serial: Vec<u8>,
    /// The value of that extension, with the types of name that kst does not know.
    pub constraints_der: Option<Vec<u8>>,
    pub name_constraints: NameConstraints,
    der: Vec<u8>,
    pub(super) key_id: Option<Vec<u8>>,
    issuer_key_id: Option<Vec<u8>>,
    issuer_serial: Option<Vec<u8>>,
    /// The DER of the key that its signature has been verified with.
    signed_with: OnceLock<Vec<u8>>,
}

impl Deref for Certificate {
    type Target = Contents;

    fn deref(&self) -> &Contents {
        &self.0
    }
}

impl PartialEq for Certificate {
    fn eq(&self, other: &Self) -> bool {
        self.der == other.der
    }
}

impl Eq for Certificate {}

impl Certificate {
    pub fn from_der(der: &[u8]) -> Result<Self, Error> {
        let Ok(([], parsed)) = X509Certificate::from_der(der) else {
            return Err(Error::Malformed("certificate"));
        };
        let extensions = || {
            parsed
                .extensions()
                .iter()
                .map(|extension| extension.parsed_extension())
        };
        let mut contents = Contents {
            identity: Identity::read(Subject::from_der(parsed.subject().as_raw())?, extensions()),
            issuer: Subject::from_der(parsed.issuer().as_raw())?,
            public_key: PublicKey::from_info(parsed.public_key()),
            role: role(&parsed),
            not_before: Timestamp::from_unix(parsed.validity().not_before.timestamp()),
            not_after: Timestamp::from_unix(parsed.validity().not_after.timestamp()),
            serial: parsed.raw_serial().to_vec(),
            constraints_der: parsed
                .extensions()
                .iter()
                .find(|it| it.oid == oid::OID_X509_EXT_NAME_CONSTRAINTS)
                .map(|it| it.value.into()),
            name_constraints: NameConstraints::default(),
            der: der.to_vec(),
            key_id: None,
            issuer_key_id: None,
            issuer_serial: None,
            signed_with: OnceLock::new(),
        };
        for extension in extensions() {
            match extension {
                ParsedExtension::SubjectKeyIdentifier(id) => contents.key_id = Some(id.0.to_vec()),
                ParsedExtension::AuthorityKeyIdentifier(authority) => {
                    contents.issuer_key_id =
                        authority.key_identifier.as_ref().map(|id| id.0.to_vec());
                    contents.issuer_serial = authority.authority_cert_serial.map(<[u8]>::to_vec);
                }
                ParsedExtension::NameConstraints(read) => {
                    contents.name_constraints = NameConstraints::read(read)
                }
                _ => {}
            }
        }
        Ok(Self(Arc::new(contents)))
    }

    pub fn der(&self) -> &[u8] {
        &self.der
    }

    pub fn to_pem(&self) -> String {
        armor::encode(LABEL, &self.der)
    }

    pub fn subject(&self) -> &Subject {
        &self.identity.subject
    }

    /// SHA-256 of its DER form, in hexadecimal.
    pub fn fingerprint(&self) -> String {
        hex::encode(Sha256::digest(&self.der))
    }

    pub(super) fn key_identifier(&self) -> Vec<u8> {
        self.key_id
            .clone()
            .unwrap_or_else(|| self.public_key.identifier())
    }

    pub fn is_authority(&self) -> bool {
        self.role != Role::Leaf
    }

    pub fn is_self_signed(&self) -> bool {
        self.is_issued_by(self)
    }

    /// Whether a verifier would take `authority` for its issuer: the name, the key identifier and the signature agree.
    pub fn is_issued_by(&self, authority: &Self) -> bool {
        let ids_agree = self
            .issuer_key_id
            .as_ref()
            .zip(authority.key_id.as_ref())
            .is_none_or(|(a, b)| a == b);
        self.issuer == *authority.subject()
            && ids_agree
            && self
                .issuer_serial
                .as_ref()
                .is_none_or(|serial| *serial == authority.serial)
            && self.is_signed_by(authority)
    }

    fn is_signed_by(&self, authority: &Self) -> bool {
        let key = authority.public_key.der();
        if self.signed_with.get().is_some_and(|known| known == key) {
            return true;
        }
        let is_signed = self.verify_signature(authority);
        if is_signed {
            self.signed_with.get_or_init(|| key.to_vec());
        }
        is_signed
    }

    fn verify_signature(&self, authority: &Self) -> bool {
        X509Certificate::from_der(&self.der).is_ok_and(|(_, own)| {
            authority.has_signed(
                own.tbs_certificate.as_ref(),
                &own.signature_algorithm,
                &own.signature_value,
            )
        })
    }

    pub(super) fn has_signed(
        &self,
        body: &[u8],
        algorithm: &AlgorithmIdentifier<'_>,
        signature: &BitString<'_>,
    ) -> bool {
        let Ok((_, own)) = X509Certificate::from_der(&self.der) else {
            return false;
        };
        let key = own.public_key();
        match rare_ecdsa(algorithm, &self.public_key) {
            Some(algorithm) => UnparsedPublicKey::new(algorithm, &key.subject_public_key.data)
                .verify(body, &signature.data)
                .is_ok(),
            None => verify_signature(key, algorithm, signature, body).is_ok(),
        }
    }
}

/// The pairs of curve and hash that x509-parser does not verify.
fn rare_ecdsa(
    algorithm: &AlgorithmIdentifier<'_>,
    key: &PublicKey,
) -> Option<&'static dyn VerificationAlgorithm> {
    let hash = &algorithm.algorithm;
    let sha512 = *hash == oid::OID_SIG_ECDSA_WITH_SHA512;
    match key.description() {
        "ecdsa-p256" if sha512 => Some(&signature::ECDSA_P256_SHA512_ASN1),
        "ecdsa-p384" if sha512 => Some(&signature::ECDSA_P384_SHA512_ASN1),
        "ecdsa-p521" if sha512 => Some(&signature::ECDSA_P521_SHA512_ASN1),
        "ecdsa-p521" if *hash == oid::OID_SIG_ECDSA_WITH_SHA384 => {
            Some(&signature::ECDSA_P521_SHA384_ASN1)
        }
        "ecdsa-p521" if *hash == oid::OID_SIG_ECDSA_WITH_SHA256 => {
            Some(&signature::ECDSA_P521_SHA256_ASN1)
        }
        _ => None,
    }
}

fn role(certificate: &X509Certificate<'_>) -> Role {
    let may_sign = certificate
        .key_usage()
        .is_ok_and(|usage| usage.is_none_or(|usage| usage.value.key_cert_sign()));
    // Version 1 has no extensions, and verifiers accept such a root.
    let is_old_root =
        certificate.version() == X509Version::V1 && certificate.subject() == certificate.issuer();
    match certificate.basic_constraints() {
        Ok(Some(constraints)) if constraints.value.ca && may_sign => Role::Authority {
            path_length: constraints.value.path_len_constraint,
        },
        _ if is_old_root => Role::Authority { path_length: None },
        _ => Role::Leaf,
    }
}
