//! A certificate authority run with openssl, so that a cluster owes nothing to the code under test.

use std::fs;
use std::process::Command;

use super::Outcome;

/// A certificate and its private key, as PEM.
#[derive(Clone)]
pub struct Credentials {
    pub cert: String,
    pub key: String,
}

/// A CA, as PEM.
#[derive(Clone)]
pub struct Authority {
    pub cert: String,
    pub key: String,
}

impl Authority {
    /// A new CA with an ECDSA key, valid for ten years.
    pub fn generate(common_name: &str) -> Authority {
        let extensions = [
            "basicConstraints=critical,CA:TRUE",
            "keyUsage=critical,digitalSignature,keyCertSign,cRLSign",
        ];
        let Credentials { cert, key } = certify(None, &format!("/CN={common_name}"), &extensions);
        Authority { cert, key }
    }

    /// A client certificate; `subject` is as openssl takes it: `/O=system:masters/CN=admin`.
    pub fn client(&self, subject: &str) -> Credentials {
        self.leaf(subject, &["extendedKeyUsage=clientAuth"])
    }

    /// A server certificate; `names` is as openssl takes it: `DNS:lab,IP:10.77.0.1`.
    pub fn server(&self, names: &str) -> Credentials {
        self.leaf(
            "/CN=server",
            &[
                "extendedKeyUsage=serverAuth",
                &format!("subjectAltName={names}"),
            ],
        )
    }

    fn leaf(&self, subject: &str, extensions: &[&str]) -> Credentials {
        let common = [
            "basicConstraints=critical,CA:FALSE",
            "keyUsage=critical,digitalSignature",
        ];
        certify(Some(self), subject, &[&common, extensions].concat())
    }
}

fn certify(issuer: Option<&Authority>, subject: &str, extensions: &[&str]) -> Credentials {
    let scratch = tempfile::tempdir().unwrap();
    let mut openssl = Command::new("openssl");
    openssl
        .current_dir(&scratch)
        .args([
            "req",
            "-x509",
            "-config",
            "/dev/null",
            "-days",
            "3650",
            "-noenc",
            "-subj",
            subject,
        ])
        .args([
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:P-256",
            "-keyout",
            "key",
        ]);
    for extension in extensions {
        openssl.args(["-addext", extension]);
    }
    if let Some(issuer) = issuer {
        fs::write(scratch.path().join("ca.crt"), &issuer.cert).unwrap();
        fs::write(scratch.path().join("ca.key"), &issuer.key).unwrap();
        openssl.args(["-CA", "ca.crt", "-CAkey", "ca.key"]);
    }
    Credentials {
        cert: Outcome::of(&mut openssl, b"").unwrap(),
        key: fs::read_to_string(scratch.path().join("key")).unwrap(),
    }
}
