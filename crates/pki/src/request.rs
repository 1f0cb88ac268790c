//! Certificate signing requests (PKCS#10).

use x509_parser::certification_request::X509CertificationRequest;
use x509_parser::cri_attributes::ParsedCriAttribute;
use x509_parser::extensions::ParsedExtension;
use x509_parser::prelude::FromDer;
use yasna::Tag;

use super::{Error, Identity, PrivateKey, PublicKey, Role, SigningContext, Subject, armor, der};

const LABEL: &str = "CERTIFICATE REQUEST";
const WHAT: &str = "certificate request";
const EXTENSION_REQUEST: &[u64] = &[1, 2, 840, 113549, 1, 9, 14];

/// A request whose signature is good: whoever made it holds the key.
#[derive(Debug, Clone)]
pub struct SigningRequest {
    pub identity: Identity,
    pub public_key: PublicKey,
    /// What it asks to become.
    pub role: Role,
    der: Vec<u8>,
}

impl SigningRequest {
    pub fn new<C: SigningContext>(
        identity: &Identity,
        key: &PrivateKey,
        context: &C,
    ) -> Result<Self, C::Error> {
        let extensions =
            der::sequence(|list| der::holder_extensions(list, identity, key.public(), Role::Leaf));
        let attribute = der::sequence(|writer| {
            der::oid(writer.next(), EXTENSION_REQUEST);
            writer
                .next()
                .write_set_of(|writer| writer.next().write_der(&extensions));
        });
        let body = der::sequence(|writer| {
            writer.next().write_u8(0); // Version 1.
            writer.next().write_der(identity.subject.der());
            writer.next().write_der(key.public().der());
            writer
                .next()
                .write_tagged_implicit(Tag::context(0), |writer| {
                    writer.write_set_of(|writer| writer.next().write_der(&attribute));
                });
        });
        let der = der::signed(&body, key, context)?;
        Ok(Self {
            identity: identity.clone(),
            public_key: key.public().clone(),
            role: Role::Leaf,
            der,
        })
    }

    /// Reads the first request and verifies its signature.
    pub fn from_pem(text: impl AsRef<[u8]>) -> Result<Self, Error> {
        let block = armor::first_block(text.as_ref(), WHAT, |label| label.ends_with(LABEL))?;
        let Ok(([], parsed)) = X509CertificationRequest::from_der(block.contents()) else {
            return Err(Error::Malformed(WHAT));
        };
        parsed
            .verify_signature()
            .map_err(|_| Error::ForgedRequest)?;
        let info = &parsed.certification_request_info;
        // From every attribute, as a signer reads them: a second one must not slip names past an approver.
        let mut extensions = Vec::new();
        for attribute in info.iter_attributes() {
            if let ParsedCriAttribute::ExtensionRequest(request) = attribute.parsed_attribute() {
                extensions.extend(
                    request
                        .extensions
                        .iter()
                        .map(|extension| extension.parsed_extension()),
                );
            }
        }
        let mut role = Role::Leaf;
        for extension in &extensions {
            match extension {
                ParsedExtension::ParseError { .. } => return Err(Error::Malformed(WHAT)),
                ParsedExtension::BasicConstraints(constraints) if constraints.ca => {
                    role = Role::Authority {
                        path_length: constraints.path_len_constraint,
                    };
                }
                _ => {}
            }
        }
        Ok(Self {
            identity: Identity::read(
                Subject::from_der(info.subject.as_raw())?,
                extensions.into_iter(),
            ),
            public_key: PublicKey::from_info(&info.subject_pki),
            role,
            der: block.contents().to_vec(),
        })
    }

    pub fn der(&self) -> &[u8] {
        &self.der
    }

    pub fn to_pem(&self) -> String {
        armor::encode(LABEL, &self.der)
    }
}
