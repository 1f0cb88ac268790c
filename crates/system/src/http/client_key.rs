//! Signing a TLS handshake with a key that may be on a host.

use std::fmt;

use kst_host::Scheme;
use kst_pki::PrivateKey;
use rustls::sign::{Signer, SigningKey};
use rustls::{SignatureAlgorithm, SignatureScheme};
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use super::route::Route;
use crate::keys::{Signature, sign};

#[derive(Clone)]
pub struct ClientKey {
    pub key: PrivateKey,
    pub route: Route,
}

impl fmt::Debug for ClientKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.key.fmt(f)
    }
}

impl SigningKey for ClientKey {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        let possible: &[_] = match self.key.scheme() {
            Scheme::EcdsaP256 => &[(SignatureScheme::ECDSA_NISTP256_SHA256, Scheme::EcdsaP256)],
            Scheme::EcdsaP384 => &[(SignatureScheme::ECDSA_NISTP384_SHA384, Scheme::EcdsaP384)],
            Scheme::EcdsaP521 => &[(SignatureScheme::ECDSA_NISTP521_SHA512, Scheme::EcdsaP521)],
            Scheme::Ed25519 => &[(SignatureScheme::ED25519, Scheme::Ed25519)],
            Scheme::RsaPkcs1 | Scheme::RsaPss => &[
                (SignatureScheme::RSA_PSS_SHA256, Scheme::RsaPss),
                (SignatureScheme::RSA_PKCS1_SHA256, Scheme::RsaPkcs1),
            ],
        };
        let &(name, scheme) = possible.iter().find(|(name, _)| offered.contains(name))?;
        Some(Box::new(Chosen {
            key: self.clone(),
            name,
            scheme,
        }))
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        match self.key.scheme() {
            Scheme::EcdsaP256 | Scheme::EcdsaP384 | Scheme::EcdsaP521 => SignatureAlgorithm::ECDSA,
            Scheme::Ed25519 => SignatureAlgorithm::ED25519,
            Scheme::RsaPkcs1 | Scheme::RsaPss => SignatureAlgorithm::RSA,
        }
    }
}

#[derive(Debug)]
struct Chosen {
    key: ClientKey,
    name: SignatureScheme,
    scheme: Scheme,
}

impl Signer for Chosen {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rustls::Error> {
        let (ClientKey { key, route }, scheme) = (&self.key, self.scheme);
        let (Some(handle), Route::Host(host)) = (key.handle(), route) else {
            return key
                .sign(scheme, message)
                .map_err(|error| rustls::Error::General(error.to_string()));
        };
        let wanted = Signature {
            key: handle.clone(),
            scheme,
            message: message.into(),
        };
        // rustls cannot wait for a signature, so this thread does.
        let signed = block_in_place(|| Handle::current().block_on(sign(&**host, vec![wanted])));
        let signed = signed.and_then(|mut answers| answers.pop().unwrap_or(Ok(Vec::new())));
        signed.map_err(|failure| rustls::Error::General(failure.message))
    }

    fn scheme(&self) -> SignatureScheme {
        self.name
    }
}
