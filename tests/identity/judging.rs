//! When a leaf is issued anew, with the clock in the test's hand.

use std::time::Duration;

use kst_pki::*;

use crate::identity::pki::{At, DAY, key, now, root};

struct Issued {
    profile: Profile,
    ca: Bundle,
    cert: String,
    key: String,
}

impl Issued {
    fn under_ca_of(lifetime: Duration) -> Self {
        let profile = Profile {
            common_name: "web".into(),
            organizations: Some(vec!["zzz".into(), "a".into()]),
            dns: Some(vec!["a.example".into(), "b.example".into()]),
            ips: Some(vec!["10.0.0.1".parse().unwrap()]),
            uris: Some(vec!["spiffe://example.org/Web".into()]),
            usage: Usage::SERVER,
            algorithm: None,
            lifetime: Lifetime::of(DAY * 90),
        };
        let (ca_key, key) = (key(), key());
        let ca = root("root", &ca_key, lifetime);
        let template = Template::leaf(profile.identity(None), profile.lifetime.total);
        let cert = Issuer::new(ca.clone(), ca_key)
            .unwrap()
            .issue(&template, key.public(), &At(now()))
            .unwrap();
        Self {
            profile,
            ca,
            cert: cert.to_pem(),
            key: key.to_pem(),
        }
    }

    fn new() -> Self {
        Self::under_ca_of(DAY * 900)
    }

    fn assess(&self, signer: Signer<'_>, at: Timestamp) -> Assessment {
        self.profile
            .assess(
                Some(Bundle::from_pem(&self.cert)),
                Some(PrivateKey::from_pem(&self.key)),
                signer,
                at,
            )
            .unwrap()
    }

    fn reasons_at(&self, at: Timestamp) -> Vec<String> {
        let differences = self.assess(Signer::Authority(&self.ca), at).differences;
        differences
            .iter()
            .map(|difference| format!("{}: {}", difference.attribute, difference.reason))
            .collect()
    }
}

#[test]
fn order_and_case_of_names_do_not_count() {
    let mut issued = Issued::new();
    issued.profile.dns = Some(vec![
        "B.example".into(),
        "a.example".into(),
        "a.example".into(),
    ]);
    issued.profile.organizations = Some(vec!["a".into(), "zzz".into()]);
    issued.profile.uris = Some(vec!["SPIFFE://Example.org/Web".into()]);
    assert_eq!(issued.reasons_at(now()), [""; 0]);
}

#[test]
fn each_difference_has_its_reason() {
    let reasons = |edit: fn(&mut Issued)| {
        let mut issued = Issued::new();
        edit(&mut issued);
        issued.reasons_at(now()).join("\n")
    };
    assert_eq!(
        reasons(|it| it.profile.common_name = "Web".into()),
        "common_name: the subject differs"
    );
    assert_eq!(
        reasons(|it| it.profile.organizations = Some(vec![])),
        "organizations: the subject differs"
    );
    assert_eq!(
        reasons(|it| it.profile.dns = Some(vec!["a.example".into(), "c".into()])),
        "dns: adds c; drops b.example"
    );
    assert!(
        reasons(|it| it.profile.uris = Some(vec!["spiffe://example.org/web".into()]))
            .starts_with("uris: adds")
    );
    assert_eq!(
        reasons(|it| it.profile.usage = Usage::BOTH),
        "usage: the usage differs"
    );
    assert_eq!(
        reasons(|it| it.profile.algorithm = Some(Algorithm::Ed25519)),
        "algorithm: another algorithm needs a new key"
    );
    assert_eq!(
        reasons(|it| it.key = key().to_pem()),
        "cert: the certificate is for another key"
    );
    assert_eq!(
        reasons(|it| it.ca = root("root", &key(), DAY * 900)),
        "ca: it is not signed by the current CA"
    );
    assert_eq!(
        reasons(|it| it.ca = root("other", &key(), DAY * 900)),
        "ca: it names another issuer"
    );
}

#[test]
fn what_is_not_declared_is_inherited_only_from_a_genuine_certificate() {
    let mut issued = Issued::new();
    (issued.profile.organizations, issued.profile.dns) = (None, None);
    let inherited = |issued: &Issued, ca: &Bundle| {
        let identity = issued.assess(Signer::Authority(ca), now()).identity;
        (
            identity.subject.organizations().len(),
            identity.names.dns.len(),
        )
    };
    let foreign = root("root", &key(), DAY * 900);
    assert_eq!(inherited(&issued, &issued.ca), (2, 2));
    assert_eq!(
        inherited(&issued, &foreign.clone().with(issued.ca.iter().cloned())),
        (2, 2)
    );
    assert_eq!(inherited(&issued, &foreign), (0, 0));
    issued.key = key().to_pem();
    assert_eq!(inherited(&issued, &issued.ca), (0, 0));
}

#[test]
fn renewal_is_due_when_a_third_is_left() {
    let start = now();
    let issued = Issued::new();
    assert_eq!(issued.reasons_at(start.plus(DAY * 59)), [""; 0]);
    assert_eq!(
        issued.reasons_at(start.plus(DAY * 61)),
        ["not_after: it expires in 29 days"]
    );
    assert_eq!(
        issued.reasons_at(start.plus(DAY * 91)),
        ["not_after: it has expired"]
    );
    assert!(
        issued.reasons_at(start.minus(DAY))[0].starts_with("not_before: it is not valid until")
    );
}

#[test]
fn a_renewal_that_gains_nothing_is_a_warning() {
    let issued = Issued::under_ca_of(DAY * 20);
    let assessment = issued.assess(Signer::Authority(&issued.ca), now());
    assert_eq!(assessment.differences, []);
    assert!(
        assessment
            .warning
            .unwrap()
            .contains("the CA `root` ends on")
    );
}

#[test]
fn the_margin_shrinks_with_what_an_outside_signer_grants() {
    let mut issued = Issued::new();
    issued.profile.lifetime = Lifetime::of(DAY * 900);
    let is_due = |days| {
        !issued
            .assess(Signer::External(None), now().plus(DAY * days))
            .differences
            .is_empty()
    };
    assert_eq!([0, 59, 61].map(is_due), [false, false, true]);
}
