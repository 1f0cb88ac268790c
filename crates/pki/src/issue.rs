//! Making certificates.

use std::time::Duration;

use yasna::Tag;

use super::{
    AltNames, Bundle, Certificate, Error, Identity, PrivateKey, PublicKey, Role, SigningContext,
    Subject, Timestamp, Usage, der,
};

/// Validity starts this far back, for hosts whose clocks lag.
pub const CLOCK_SKEW: Duration = Duration::from_secs(5 * 60);

/// What a new certificate is to say.
#[derive(Debug, Clone)]
pub struct Template {
    pub identity: Identity,
    pub role: Role,
    pub lifetime: Duration,
    /// Derived from the key, if not given.
    pub key_id: Option<Vec<u8>>,
    /// The DER of its name constraints.
    pub constraints: Option<Vec<u8>>,
}

impl Template {
    pub fn leaf(identity: Identity, lifetime: Duration) -> Self {
        Self {
            identity,
            role: Role::Leaf,
            lifetime,
            key_id: None,
            constraints: None,
        }
    }

    pub fn authority(subject: Subject, lifetime: Duration) -> Self {
        let identity = Identity {
            subject,
            names: AltNames::default(),
            usage: Usage::BOTH,
        };
        Self {
            identity,
            role: Role::Authority { path_length: None },
            lifetime,
            key_id: None,
            constraints: None,
        }
    }

    /// Another certificate for the same key, which can stand in for this one in every chain.
    pub fn replacing(certificate: &Certificate, lifetime: Duration) -> Self {
        let (identity, key_id) = (certificate.identity.clone(), certificate.key_id.clone());
        Self {
            identity,
            role: certificate.role,
            lifetime,
            key_id,
            constraints: certificate.constraints_der.clone(),
        }
    }

    fn key_id(&self, holder: &PublicKey) -> Vec<u8> {
        self.key_id.clone().unwrap_or_else(|| holder.identifier())
    }
}

/// A CA's certificates with the key of the first.
#[derive(Debug, Clone)]
pub struct Issuer {
    pub(super) bundle: Bundle,
    pub(super) key: PrivateKey,
}

impl Issuer {
    pub fn new(bundle: Bundle, key: PrivateKey) -> Result<Self, Error> {
        if bundle.first().public_key == *key.public() {
            Ok(Self { bundle, key })
        } else {
            Err(Error::KeyMismatch)
        }
    }

    /// The new certificate, followed by the intermediates that lead from it to the root.
    pub fn issue<C: SigningContext>(
        &self,
        template: &Template,
        holder: &PublicKey,
        context: &C,
    ) -> Result<Bundle, C::Error> {
        let now = context.now();
        self.bundle
            .check_may_issue(template.role, now)
            .map_err(C::refuse)?;
        let own = self.bundle.first();
        let signing = Signing {
            name: own.subject(),
            key_id: own.key_identifier(),
            key: &self.key,
            end: now
                .plus(template.lifetime)
                .min(self.bundle.first_to_end().not_after),
        };
        Ok(
            Bundle::from(signing.sign(template, holder, context)?)
                .with(self.bundle.intermediates()),
        )
    }
}

/// A root CA, or a leaf that is its own issuer.
pub fn self_signed<C: SigningContext>(
    template: &Template,
    key: &PrivateKey,
    context: &C,
) -> Result<Certificate, C::Error> {
    let name = &template.identity.subject;
    let signing = Signing {
        name,
        key_id: template.key_id(key.public()),
        key,
        end: context.now().plus(template.lifetime),
    };
    signing.sign(template, key.public(), context)
}

/// The issuer's part in a certificate.
struct Signing<'a> {
    name: &'a Subject,
    key_id: Vec<u8>,
    key: &'a PrivateKey,
    end: Timestamp,
}

impl Signing<'_> {
    fn sign<C: SigningContext>(
        &self,
        template: &Template,
        holder: &PublicKey,
        context: &C,
    ) -> Result<Certificate, C::Error> {
        let (serial, now) = (context.serial(), context.now());
        let algorithm = der::signature_algorithm(self.key);
        let body = der::sequence(|writer| {
            writer
                .next()
                .write_tagged(Tag::context(0), |writer| writer.write_u8(2)); // Version 3.
            writer.next().write_bigint_bytes(&serial, true);
            writer.next().write_der(&algorithm);
            writer.next().write_der(self.name.der());
            writer.next().write_sequence(|writer| {
                der::time(writer.next(), now.minus(CLOCK_SKEW));
                der::time(writer.next(), self.end);
            });
            writer.next().write_der(template.identity.subject.der());
            writer.next().write_der(holder.der());
            writer.next().write_tagged(Tag::context(3), |writer| {
                writer.write_sequence(|list| {
                    der::holder_extensions(list, &template.identity, holder, template.role);
                    der::key_identifiers(list, &template.key_id(holder), &self.key_id);
                    if let Some(constraints) = &template.constraints {
                        der::extension(list, der::NAME_CONSTRAINTS, |writer| {
                            writer.write_der(constraints)
                        });
                    }
                });
            });
        });
        Certificate::from_der(&der::signed(&body, self.key, context)?).map_err(C::refuse)
    }
}
