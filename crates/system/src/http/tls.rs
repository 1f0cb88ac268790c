//! Whom a client trusts, and who it says it is.

use std::sync::Arc;

use kst_core::{AbsPath, limits, without_bom};
use kst_host::{Answer, Probe, Stream};
use kst_pki::{Certificate, PrivateKey};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};

use super::client_key::ClientKey;
use super::error::HttpError;
use super::origin::Origin;
use super::route::Route;

/// Where Debian and its kin, Red Hat, SUSE and Alpine keep the CAs that they trust.
const SYSTEM_BUNDLES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Tls {
    pub trust: Trust,
    pub identity: Option<ClientIdentity>,
    /// Asked for and checked in place of the URL's host.
    pub server_name: Option<String>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub enum Trust {
    /// The CAs of the machine that the connection starts on, or the controller's if that has none.
    #[default]
    System,
    /// Only these, as PEM.
    Bundle(Vec<u8>),
    /// Any certificate at all.
    Anyone,
}

/// Both as PEM. The key may be PKCS#1, SEC1, PKCS#8 or a handle.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ClientIdentity {
    pub chain: Vec<u8>,
    pub key: Vec<u8>,
}

impl std::fmt::Debug for Tls {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Tls").finish_non_exhaustive()
    }
}

impl Tls {
    pub(super) async fn config(&self, route: &Route) -> Result<Arc<ClientConfig>, HttpError> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let anchors = match &self.trust {
            Trust::System => Some(Anchors::new(system_certificates(route).await?)),
            Trust::Bundle(pem) => Some(Anchors::new(certificates(pem, "the CA bundle")?)),
            Trust::Anyone => None,
        };
        let verifier = Verifier {
            anchors,
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| HttpError::Invalid(error.to_string()))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        Ok(Arc::new(match &self.identity {
            Some(identity) => builder.with_client_cert_resolver(Arc::new(identity.load(route)?)),
            None => builder.with_no_client_auth(),
        }))
    }

    pub(super) async fn secure(
        &self,
        config: Arc<ClientConfig>,
        stream: Box<dyn Stream>,
        origin: &Origin,
    ) -> Result<Box<dyn Stream>, HttpError> {
        let name = self.server_name.clone().unwrap_or_else(|| origin.name());
        let name = ServerName::try_from(name.clone()).map_err(|_| {
            HttpError::Invalid(format!(
                "{name:?} is not a name that a certificate can have"
            ))
        })?;
        let secured = tokio_rustls::TlsConnector::from(config)
            .connect(name, stream)
            .await;
        Ok(Box::new(
            secured.map_err(|error| HttpError::interrupted(origin, &error))?,
        ))
    }
}

impl ClientIdentity {
    /// Compares certificate and key itself, since rustls would refuse the version 1 certificates that openssl signs.
    fn load(&self, route: &Route) -> Result<SingleCertAndKey, HttpError> {
        let invalid = |reason: &str| HttpError::Invalid(reason.to_owned());
        let chain = certificates(&self.chain, "the client certificate")?;
        let key =
            PrivateKey::from_pem(without_bom(self.key.as_slice())).map_err(
                |error| match error {
                    kst_pki::Error::UnsupportedKey => {
                        invalid("the client key is not RSA of 2048 bits or more, ECDSA or Ed25519")
                    }
                    _ => invalid("the client key is not an unencrypted private key in PEM"),
                },
            )?;
        let leaf = chain
            .first()
            .and_then(|leaf| Certificate::from_der(leaf).ok());
        if leaf
            .ok_or_else(|| invalid("the client certificate is damaged"))?
            .public_key
            != *key.public()
        {
            return Err(invalid(
                "the client key does not belong to the client certificate",
            ));
        }
        Ok(CertifiedKey::new(
            chain,
            Arc::new(ClientKey {
                key,
                route: route.clone(),
            }),
        )
        .into())
    }
}

fn certificates(pem: &[u8], what: &str) -> Result<Vec<CertificateDer<'static>>, HttpError> {
    let found: Vec<_> = CertificateDer::pem_slice_iter(without_bom(pem))
        .map_while(Result::ok)
        .collect();
    if found.is_empty() {
        Err(HttpError::Invalid(format!(
            "{what} holds no certificate in PEM"
        )))
    } else {
        Ok(found)
    }
}

async fn system_certificates(route: &Route) -> Result<Vec<CertificateDer<'static>>, HttpError> {
    if let Route::Host(host) = route {
        for path in SYSTEM_BUNDLES {
            let read = Probe::Read {
                path: AbsPath::fixed(path),
                limit: limits::DATA_BYTES as u64,
            };
            if let Some(Ok(Answer::Bytes(pem))) = host.probe(vec![read]).await?.pop()
                && let Ok(found) = certificates(&pem, path)
            {
                return Ok(found);
            }
        }
    }
    Ok(rustls_native_certs::load_native_certs().certs)
}

#[derive(Debug)]
struct Anchors {
    certificates: Vec<CertificateDer<'static>>,
    store: RootCertStore,
}

impl Anchors {
    fn new(certificates: Vec<CertificateDer<'static>>) -> Self {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(certificates.iter().cloned());
        Self {
            certificates,
            store,
        }
    }
}

/// The usual checks, except that a certificate which is itself in the bundle needs no chain. curl and Go accept
/// that, and `openssl req -x509` marks a self-signed server certificate as a CA, which rustls alone would refuse.
#[derive(Debug)]
struct Verifier {
    /// None trusts anyone.
    anchors: Option<Anchors>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(anchors) = &self.anchors {
            let parsed = ParsedCertificate::try_from(leaf)?;
            if anchors.certificates.contains(leaf) {
                check_validity(leaf, now)?;
            } else {
                let algorithms = self.algorithms.all;
                verify_server_cert_signed_by_trust_anchor(
                    &parsed,
                    &anchors.store,
                    intermediates,
                    now,
                    algorithms,
                )?;
            }
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, leaf, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, leaf, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn check_validity(leaf: &CertificateDer<'_>, now: UnixTime) -> Result<(), CertificateError> {
    let (_, leaf) =
        x509_parser::parse_x509_certificate(leaf).map_err(|_| CertificateError::BadEncoding)?;
    let now = i64::try_from(now.as_secs()).unwrap_or(i64::MAX);
    if now < leaf.validity().not_before.timestamp() {
        Err(CertificateError::NotValidYet)
    } else if now > leaf.validity().not_after.timestamp() {
        Err(CertificateError::Expired)
    } else {
        Ok(())
    }
}
