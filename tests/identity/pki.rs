//! What `pki` writes, read by openssl, and the other way round.

use std::fs;
use std::time::{Duration, SystemTime};

use kst_pki::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::tempdir;

use crate::identity::openssl::{handshake, sh, show, verify};

pub const DAY: Duration = Duration::from_secs(86_400);

pub fn now() -> Timestamp {
    SystemTime::now().into()
}

/// Signs in this process, at that time.
pub struct At(pub Timestamp);

impl SigningContext for At {
    type Error = Error;

    fn now(&self) -> Timestamp {
        self.0
    }

    fn serial(&self) -> [u8; 16] {
        *key()
            .public()
            .fingerprint()
            .as_bytes()
            .first_chunk()
            .unwrap()
    }

    fn sign(&self, key: &PrivateKey, message: &[u8]) -> Result<Vec<u8>, Error> {
        key.sign(key.scheme(), message)
    }

    fn refuse(error: Error) -> Error {
        error
    }
}

pub fn key() -> PrivateKey {
    PrivateKey::generate(Algorithm::default()).unwrap()
}

pub fn root(name: &str, key: &PrivateKey, lifetime: Duration) -> Bundle {
    self_signed(
        &Template::authority(Subject::new(name, &[]), lifetime),
        key,
        &At(now()),
    )
    .unwrap()
    .into()
}

fn leaf() -> Template {
    let names = AltNames {
        dns: vec!["localhost".into()],
        ips: vec!["10.0.0.1".parse().unwrap(), "fd00::1".parse().unwrap()],
        uris: vec!["spiffe://example.org/web".into()],
        ..AltNames::default()
    };
    let subject = Subject::new("wéb", &["zzz".into(), "a".into()]);
    Template::leaf(
        Identity {
            subject,
            names,
            usage: Usage::BOTH,
        },
        DAY,
    )
}

#[test]
fn every_algorithm_signs_every_other_and_completes_a_handshake() {
    let scratch = tempdir().unwrap();
    let dir = scratch.path();
    let keys =
        Algorithm::ALL.map(|algorithm| [(); 2].map(|()| PrivateKey::generate(algorithm).unwrap()));
    for (algorithm, [ca_key, _]) in Algorithm::ALL.into_iter().zip(&keys) {
        assert_eq!(ca_key.public().algorithm(), Some(algorithm));
        let ca = root("root", ca_key, DAY * 20_000);
        fs::write(dir.join("ca.crt"), ca.to_pem()).unwrap();
        let issuer = Issuer::new(ca.clone(), ca_key.clone()).unwrap();
        for [_, leaf_key] in &keys {
            let issued = issuer
                .issue(&leaf(), leaf_key.public(), &At(now()))
                .unwrap();
            assert!(issued.first().is_issued_by(ca.first()));
            assert_eq!(issued.first().identity, leaf().identity);
            fs::write(dir.join("web.crt"), issued.to_pem()).unwrap();
            fs::write(dir.join("web.key"), leaf_key.to_pem()).unwrap();
            verify(dir, "ca.crt", "web.crt");
            handshake(dir, "ca.crt", "web");
        }
    }
}

#[test]
fn keys_in_every_form_are_read_and_keep_their_form() {
    let scratch = tempdir().unwrap();
    for (make, label, description) in [
        ("genrsa -traditional 2048", "RSA PRIVATE KEY", "rsa-2048"),
        ("genrsa 2048", "PRIVATE KEY", "rsa-2048"),
        (
            "ecparam -genkey -name prime256v1",
            "EC PRIVATE KEY",
            "ecdsa-p256",
        ),
        (
            "ecparam -genkey -noout -name secp384r1",
            "EC PRIVATE KEY",
            "ecdsa-p384",
        ),
        (
            "genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-521",
            "PRIVATE KEY",
            "ecdsa-p521",
        ),
        ("genpkey -algorithm ed25519", "PRIVATE KEY", "ed25519"),
    ] {
        let text = sh(scratch.path(), &format!("openssl {make} | tee k"));
        let key = PrivateKey::from_pem(
            format!("\u{feff}a comment\n{text}")
                .replace('\n', "\r\n")
                .trim_end(),
        )
        .unwrap();
        assert_eq!(key.public().description(), description);
        assert!(
            key.to_pem()
                .starts_with(&format!("-----BEGIN {label}-----"))
                && text.ends_with(&key.to_pem())
        );
        assert_eq!(
            key.public().to_pem(),
            sh(scratch.path(), "openssl pkey -in k -pubout")
        );
        let own = sh(
            scratch.path(),
            "openssl req -x509 -sha512 -key k -subj /CN=x",
        );
        assert!(
            Bundle::from_pem(own).unwrap().first().is_self_signed(),
            "{make}"
        );
    }
}

#[test]
fn keys_that_cannot_be_used_say_why() {
    let scratch = tempdir().unwrap();
    for (make, error) in [
        (
            "openssl genpkey -algorithm ed25519 -aes128 -pass pass:abcd",
            Error::EncryptedKey,
        ),
        (
            "openssl ecparam -genkey -name prime256v1 | openssl ec -aes128 -passout pass:abcd",
            Error::EncryptedKey,
        ),
        ("openssl genrsa 1024", Error::UnsupportedKey),
        (
            "openssl genpkey -algorithm ed25519 | head -n 2",
            Error::Malformed("private key"),
        ),
        ("echo prose", Error::Missing("private key")),
    ] {
        assert_eq!(
            PrivateKey::from_pem(sh(scratch.path(), make)).unwrap_err(),
            error,
            "{make}"
        );
    }
}

#[test]
fn a_leaf_repeats_its_issuers_name_byte_for_byte_and_keeps_organizations_apart() {
    let scratch = tempdir().unwrap();
    let dir = scratch.path();
    let both = sh(
        dir,
        "openssl req -x509 -newkey ed25519 -nodes -keyout ca.key -out ca.crt -subj /DC=a/DC=b/O=x+O=y/CN=c \
         -addext keyUsage=critical,keyCertSign; cat ca.key ca.crt",
    );
    let issuer = Issuer::new(
        Bundle::from_pem(&both).unwrap(),
        PrivateKey::from_pem(&both).unwrap(),
    )
    .unwrap();
    let [first, second] =
        [(); 2].map(|()| issuer.issue(&leaf(), key().public(), &At(now())).unwrap());
    fs::write(dir.join("web.crt"), first.to_pem()).unwrap();
    verify(dir, "ca.crt", "web.crt");
    assert_eq!(
        show(dir, "web.crt", "-subject"),
        "subject=O=zzz, O=a, CN=wéb\n"
    );
    assert_ne!(first.first().serial, second.first().serial);
    assert_eq!(
        first.first().not_before.until(first.first().not_after),
        DAY + Duration::from_secs(300)
    );
}

#[test]
fn a_chain_limits_what_is_issued_below_it() {
    let (root_key, middle_key) = (key(), key());
    let top = root("root", &root_key, DAY * 2);
    let template = Template {
        role: Role::Authority {
            path_length: Some(0),
        },
        ..Template::authority(Subject::new("middle", &[]), DAY * 9)
    };
    let middle = Issuer::new(top.clone(), root_key)
        .unwrap()
        .issue(&template, middle_key.public(), &At(now()))
        .unwrap();
    assert_eq!(middle.first().not_after, top.first().not_after);
    assert_eq!(
        Issuer::new(middle.clone(), key()).unwrap_err(),
        Error::KeyMismatch
    );

    let issuer = Issuer::new(middle.with(top.iter().cloned()), middle_key).unwrap();
    let issued = issuer.issue(&leaf(), key().public(), &At(now())).unwrap();
    assert_eq!(
        issued
            .iter()
            .map(|link| link.subject().short_name())
            .collect::<Vec<_>>(),
        ["wéb", "middle"]
    );
    assert_eq!(
        issuer
            .issue(&template, key().public(), &At(now()))
            .unwrap_err(),
        Error::PathTooLong("middle".into())
    );
    assert!(matches!(
        issuer.issue(&leaf(), key().public(), &At(now().plus(DAY * 3))),
        Err(Error::Expired { .. })
    ));
}

#[test]
fn requests_pass_both_ways_and_a_forged_one_is_refused() {
    let scratch = tempdir().unwrap();
    let dir = scratch.path();
    let own = SigningRequest::new(&leaf().identity, &key(), &At(now()))
        .unwrap()
        .to_pem();
    fs::write(dir.join("own.csr"), &own).unwrap();
    let text = sh(dir, "openssl req -in own.csr -noout -verify -text 2>&1");
    assert!(
        text.contains("verify OK") && text.contains("IP Address:10.0.0.1"),
        "{text}"
    );
    assert_eq!(
        SigningRequest::from_pem(&own).unwrap().identity,
        leaf().identity
    );

    let foreign = "openssl req -new -newkey ed25519 -nodes -keyout k -subj /CN=a/CN=b \
                   -addext subjectAltName=email:a@example.org,RID:1.2.3 -addext basicConstraints=CA:TRUE";
    let foreign = SigningRequest::from_pem(sh(dir, foreign)).unwrap();
    assert_eq!(foreign.identity.subject.common_name(), None);
    assert_eq!(
        (
            foreign.identity.names.emails.len(),
            foreign.identity.names.others.len()
        ),
        (1, 1)
    );
    assert_eq!(foreign.role, Role::Authority { path_length: None });

    let forge = "openssl req -in own.csr -outform der | LC_ALL=C sed s/localhost/elsewhere/ | openssl req -inform der";
    assert_eq!(
        SigningRequest::from_pem(sh(dir, forge)).unwrap_err(),
        Error::ForgedRequest
    );
}

#[test]
fn a_bundle_has_a_limit() {
    let one = root("root", &key(), DAY).to_pem();
    assert_eq!(Bundle::from_pem(one.repeat(1_000)).unwrap().to_pem(), one);
    assert_eq!(
        Bundle::from_pem(one.repeat(1_001)),
        Err(Error::TooMany(1_000))
    );
}

#[test]
fn names_are_checked() {
    for name in ["a", "*.example.org", "_x.Example-1.org"] {
        assert_eq!(check_dns_name(name), Ok(()));
    }
    for (name, error) in [
        ("10.0.0.1", InvalidName::Address),
        ("bücher.example", InvalidName::NotAscii),
        ("a.*.example", InvalidName::Wildcard),
        ("", InvalidName::NotDns),
        ("example.org.", InvalidName::NotDns),
        ("a b", InvalidName::NotDns),
    ] {
        assert_eq!(check_dns_name(name), Err(error), "{name}");
    }
    assert_eq!(check_uri("urn:x:y"), Ok(()));
    assert_eq!(check_uri("example.org/web"), Err(InvalidName::NotUri));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_damaged_certificate_never_passes_for_the_original(at: prop::sample::Index, flip in 1..=255_u8) {
        let key = key();
        let ca = root("root", &key, DAY);
        let issued = Issuer::new(ca.clone(), key.clone()).unwrap().issue(&leaf(), key.public(), &At(now())).unwrap();
        let mut der = issued.first().der().to_vec();
        *at.get_mut(&mut der) ^= flip;
        if let Ok(damaged) = Certificate::from_der(&der) && damaged.is_issued_by(ca.first()) {
            prop_assert_eq!(&damaged.identity, &issued.first().identity);
            prop_assert_eq!(damaged.not_after, issued.first().not_after);
        }
    }
}
