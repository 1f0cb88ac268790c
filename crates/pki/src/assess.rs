//! Whether a leaf certificate says what it should, and why not.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::Duration;

use super::issue::CLOCK_SKEW;
use super::{
    Algorithm, AltNames, Bundle, Certificate, Error, Identity, PrivateKey, Subject, Timestamp,
    Usage,
};

/// What is declared about a leaf. `None` leaves that part as it is found.
#[derive(Debug, Clone)]
pub struct Profile {
    pub common_name: String,
    pub organizations: Option<Vec<String>>,
    pub dns: Option<Vec<String>>,
    pub ips: Option<Vec<IpAddr>>,
    pub uris: Option<Vec<String>>,
    pub usage: Usage,
    pub algorithm: Option<Algorithm>,
    pub lifetime: Lifetime,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Lifetime {
    pub total: Duration,
    pub renew_before: Duration,
}

/// Who should have signed.
#[derive(Debug, Clone, Copy)]
pub enum Signer<'a> {
    Itself,
    /// The first certificate of this bundle.
    Authority(&'a Bundle),
    /// A CA that does not exist yet.
    Pending,
    /// Someone who may grant less time than is asked for: any CA of this bundle, or anyone if there is none.
    External(Option<&'a Bundle>),
}

/// One reason to issue anew.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Difference {
    pub attribute: &'static str,
    pub from: Option<String>,
    pub to: Option<String>,
    pub reason: String,
}

impl Difference {
    pub fn new(attribute: &'static str, reason: impl Into<String>) -> Self {
        Self {
            attribute,
            from: None,
            to: None,
            reason: reason.into(),
        }
    }

    fn between(self, from: impl ToString, to: impl ToString) -> Self {
        Self {
            from: Some(from.to_string()),
            to: Some(to.to_string()),
            ..self
        }
    }

    /// Whether time alone brought it about.
    pub fn is_expiry(&self) -> bool {
        self.attribute == "not_after"
    }
}

#[derive(Debug, Clone)]
pub enum KeyChoice {
    Keep(PrivateKey),
    Generate(Algorithm),
}

#[derive(Debug, Clone)]
pub struct Assessment {
    /// Empty if the certificate and its key are good as they are.
    pub differences: Vec<Difference>,
    pub key: KeyChoice,
    /// What a new certificate would say.
    pub identity: Identity,
    /// The certificates that the file holds, if it can be read.
    pub found: Option<Bundle>,
    /// Set when a renewal is due and would gain nothing.
    pub warning: Option<String>,
}

impl Assessment {
    /// Has it issued anew for a new key, since the old one may be in other hands.
    pub fn revoke(&mut self) {
        if let KeyChoice::Keep(key) = &self.key {
            self.key = KeyChoice::Generate(key.public().algorithm().unwrap_or_default());
            self.differences
                .push(Difference::new("key", "its certificate is revoked"));
        }
    }

    /// Has a good certificate issued anew.
    pub fn force(&mut self) {
        if let (Some(found), true) = (&self.found, self.differences.is_empty()) {
            self.differences.push(Difference {
                from: Some(found.first().not_after.to_string()),
                ..Difference::new("not_after", "its renewal was asked for")
            });
        }
    }
}

impl Profile {
    /// Compares what was read from a certificate file and a key file with the profile; `None` is a file that is not there.
    ///
    /// Fails over a key that may be of value to its owner but that kst cannot use.
    pub fn assess(
        &self,
        certificate: Option<Result<Bundle, Error>>,
        key: Option<Result<PrivateKey, Error>>,
        signer: Signer<'_>,
        now: Timestamp,
    ) -> Result<Assessment, Error> {
        let mut differences = Vec::new();
        let found = match certificate {
            Some(Ok(bundle)) => Some(bundle),
            Some(Err(error)) => {
                differences.push(Difference::new(
                    "cert",
                    format!("the certificate file is unreadable: {error}"),
                ));
                None
            }
            None => {
                differences.push(Difference::new("cert", "there is no certificate"));
                None
            }
        };
        let leaf = found.as_ref().map(Bundle::first);
        let held = match key {
            Some(Err(error)) if error.is_opaque_key() => return Err(error),
            held => held,
        };
        let is_holder = matches!((&held, leaf), (Some(Ok(key)), Some(leaf)) if *key.public() == leaf.public_key);
        let key = self.choose_key(held, leaf, &mut differences);

        let issuer_difference = leaf.and_then(|leaf| signer.difference(leaf));
        // A host must not gain names or groups by planting a certificate: only one that the CA issued for a key that
        // the host holds passes on what is not declared.
        let is_genuine =
            |leaf: &&Certificate| is_holder && (issuer_difference.is_none() || signer.trusts(leaf));
        let identity = self.identity(leaf.filter(is_genuine).map(|leaf| &leaf.identity));

        let mut warning = None;
        if let Some(leaf) = leaf {
            differences.extend(issuer_difference);
            if leaf.is_authority() && !matches!(signer, Signer::Itself) {
                differences.push(Difference::new("usage", "it is a CA's certificate"));
            }
            differences.extend(identity_differences(&leaf.identity, &identity));
            match self.lifetime.assess(leaf, signer, now) {
                Timing::Good => {}
                Timing::Renew(difference) => differences.push(difference),
                Timing::HeldBack(text) => warning = Some(text),
            }
        }
        Ok(Assessment {
            differences,
            key,
            identity,
            found,
            warning,
        })
    }

    fn choose_key(
        &self,
        held: Option<Result<PrivateKey, Error>>,
        leaf: Option<&Certificate>,
        differences: &mut Vec<Difference>,
    ) -> KeyChoice {
        let fresh = self
            .algorithm
            .or_else(|| leaf?.public_key.algorithm())
            .unwrap_or_default();
        let difference = match held {
            None => Difference::new("key", "there is no key"),
            Some(Err(error)) => {
                Difference::new("key", format!("the key file is unreadable: {error}"))
            }
            Some(Ok(key))
                if self
                    .algorithm
                    .is_some_and(|wanted| key.public().algorithm() != Some(wanted)) =>
            {
                Difference::new("algorithm", "another algorithm needs a new key")
                    .between(key.public().description(), fresh)
            }
            Some(Ok(key)) => {
                if leaf.is_some_and(|leaf| leaf.public_key != *key.public()) {
                    differences.push(Difference::new(
                        "cert",
                        "the certificate is for another key",
                    ));
                }
                return KeyChoice::Keep(key);
            }
        };
        differences.push(difference);
        KeyChoice::Generate(fresh)
    }

    /// What is declared, completed by what an earlier certificate says.
    pub fn identity(&self, earlier: Option<&Identity>) -> Identity {
        let inherited = earlier
            .map(|earlier| earlier.names.clone())
            .unwrap_or_default();
        let organizations = self.organizations.clone();
        let subject = match earlier.map(|earlier| &earlier.subject) {
            Some(old) => old.saying(
                &self.common_name,
                &organizations.unwrap_or_else(|| old.organizations()),
            ),
            None => Subject::new(&self.common_name, &organizations.unwrap_or_default()),
        };
        let names = AltNames {
            dns: self.dns.clone().unwrap_or(inherited.dns),
            ips: self.ips.clone().unwrap_or(inherited.ips),
            uris: self.uris.clone().unwrap_or(inherited.uris),
            emails: inherited.emails,
            others: Vec::new(),
        };
        Identity {
            subject,
            names,
            usage: self.usage,
        }
    }
}

impl Signer<'_> {
    fn trusts(self, leaf: &Certificate) -> bool {
        matches!(self, Self::Authority(bundle) if bundle.issuer_of(leaf).is_some())
    }

    fn difference(self, leaf: &Certificate) -> Option<Difference> {
        let difference = |reason| Difference::new("ca", reason);
        match self {
            Self::Itself if !leaf.is_self_signed() => {
                Some(difference("it is not self-signed").between(&leaf.issuer, leaf.subject()))
            }
            Self::Authority(bundle) if leaf.issuer != *bundle.first().subject() => Some(
                difference("it names another issuer")
                    .between(&leaf.issuer, bundle.first().subject()),
            ),
            Self::Authority(bundle) if !leaf.is_issued_by(bundle.first()) => {
                Some(difference("it is not signed by the current CA"))
            }
            Self::External(Some(bundle)) if bundle.issuer_of(leaf).is_none() => {
                Some(difference("it is not signed by a CA of the bundle"))
            }
            Self::Pending => Some(difference("the CA is new")),
            _ => None,
        }
    }
}

fn identity_differences(found: &Identity, wanted: &Identity) -> Vec<Difference> {
    let mut differences = Vec::new();
    let (old, new) = (&found.subject, &wanted.subject);
    if old.common_name() != new.common_name() {
        let difference = Difference::new("common_name", "the subject differs");
        differences.push(difference.between(old.short_name(), new.short_name()));
    }
    if !old.has_organizations(&new.organizations()) {
        let difference = Difference::new("organizations", "the subject differs");
        differences
            .push(difference.between(listed(old.organizations()), listed(new.organizations())));
    }
    let (old, new) = (&found.names, &wanted.names);
    let lower = |name: &String| name.to_ascii_lowercase();
    differences.extend(name_difference("dns", &old.dns, &new.dns, lower));
    differences.extend(name_difference("ips", &old.ips, &new.ips, |address| {
        address.to_canonical().to_string()
    }));
    differences.extend(name_difference("uris", &old.uris, &new.uris, |uri| {
        folded_uri(uri)
    }));
    if found.usage != wanted.usage {
        differences
            .push(Difference::new("usage", "the usage differs").between(found.usage, wanted.usage));
    }
    differences
}

/// Only the scheme and the host of a URI are free of case.
fn folded_uri(uri: &str) -> String {
    let host_end = uri
        .match_indices('/')
        .nth(2)
        .map(|(at, _)| at)
        .or(uri.contains("//").then_some(uri.len()));
    let (head, tail) = uri.split_at(host_end.or(uri.find(':')).unwrap_or(0));
    head.to_ascii_lowercase() + tail
}

fn name_difference<T>(
    attribute: &'static str,
    found: &[T],
    wanted: &[T],
    spelling: impl Fn(&T) -> String,
) -> Option<Difference> {
    let [found, wanted] =
        [found, wanted].map(|names| names.iter().map(&spelling).collect::<BTreeSet<_>>());
    let parts = [("adds", &wanted - &found), ("drops", &found - &wanted)];
    let parts = parts.into_iter().filter(|(_, names)| !names.is_empty());
    let reason = parts
        .map(|(verb, names)| format!("{verb} {}", listed(names)))
        .collect::<Vec<_>>()
        .join("; ");
    (found != wanted)
        .then(|| Difference::new(attribute, reason).between(listed(found), listed(wanted)))
}

fn listed(items: impl IntoIterator<Item = String>) -> String {
    let items: Vec<String> = items.into_iter().collect();
    if items.is_empty() {
        "(none)".to_owned()
    } else {
        items.join(", ")
    }
}

enum Timing {
    Good,
    Renew(Difference),
    HeldBack(String),
}

impl Lifetime {
    /// Renews when a third is left.
    pub fn of(total: Duration) -> Self {
        Self {
            total,
            renew_before: total / 3,
        }
    }

    fn assess(self, leaf: &Certificate, signer: Signer<'_>, now: Timestamp) -> Timing {
        if leaf.not_before > now.plus(CLOCK_SKEW) {
            return Timing::Renew(Difference::new(
                "not_before",
                format!("it is not valid until {}", leaf.not_before),
            ));
        }
        let (margin, limit) = match signer {
            Signer::Authority(bundle) => (self.renew_before, Some(bundle.first_to_end())),
            Signer::External(bundle) => (
                self.margin_as_granted(leaf),
                bundle.and_then(|all| all.issuer_of(leaf)),
            ),
            Signer::Itself | Signer::Pending => (self.renew_before, None),
        };
        let end = limit.map_or(leaf.not_after, |limit| limit.not_after.min(leaf.not_after));
        if now.until(end) > margin {
            return Timing::Good;
        }
        if let Some(limit) = limit.filter(|limit| limit.not_after <= leaf.not_after) {
            let name = limit.subject().short_name();
            return Timing::HeldBack(format!(
                "the CA `{name}` ends on {end}, so a renewal would gain no time"
            ));
        }
        let reason = match now.until(end).as_secs() / 86_400 {
            _ if end <= now => "it has expired".to_owned(),
            0 => "it expires within a day".to_owned(),
            1 => "it expires in 1 day".to_owned(),
            days => format!("it expires in {days} days"),
        };
        Timing::Renew(Difference {
            from: Some(end.to_string()),
            ..Difference::new("not_after", reason)
        })
    }

    /// Shrinks the margin in step with a lifetime that the signer cut, or each fresh certificate would be due at once.
    fn margin_as_granted(self, leaf: &Certificate) -> Duration {
        let granted = leaf
            .not_before
            .plus(CLOCK_SKEW)
            .until(leaf.not_after)
            .min(self.total);
        let scaled = (self.renew_before.as_millis() * granted.as_millis())
            .checked_div(self.total.as_millis());
        scaled
            .and_then(|millis| u64::try_from(millis).ok())
            .map_or(self.renew_before, Duration::from_millis)
    }
}
