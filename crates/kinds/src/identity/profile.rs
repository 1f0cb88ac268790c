//! The attributes that say what is in a certificate, and the changes that follow from judging one.

use std::time::Duration;

use kst_core::duration;
use kst_core::schema::Schema;
use kst_core::value::{Type, Value};
use kst_pki::{Algorithm, Assessment, InvalidName, Lifetime, Profile, Signer, Usage};
use kst_resource::{Attributes, Cause, Change, Decision, Invalid};
use kst_world::View;

use super::parse;

pub const YEAR: Duration = Duration::from_secs(365 * 86_400);
const SHORTEST_LIFETIME: Duration = Duration::from_secs(1);

pub fn algorithm_type() -> Type {
    Type::one_of(Algorithm::ALL.map(Algorithm::name))
}

/// Adds the attributes that [`read`] reads.
pub fn attributes(schema: Schema) -> Schema {
    let strings = || Type::list(Type::String);
    schema
        .optional(
            "common_name",
            Type::String,
            "The subject's common name. The default is the resource's name.",
        )
        .optional(
            "organizations",
            strings(),
            "One `O=` each, in this order. Kubernetes reads them as groups.",
        )
        .optional(
            "dns",
            strings(),
            "The DNS names that it is good for. The first label may be `*`.",
        )
        .optional(
            "ips",
            Type::list(Type::Ip),
            "The addresses that it is good for.",
        )
        .optional(
            "uris",
            strings(),
            "The URIs that it names, such as a SPIFFE ID.",
        )
        .optional(
            "usage",
            Type::list(Type::one_of(["server", "client"])),
            "The ends of TLS it is for. The default is both.",
        )
        .optional(
            "algorithm",
            algorithm_type(),
            "Of the key. Without it any key is kept, and the first is `\"ecdsa-p256\"`.",
        )
        .optional(
            "lifetime",
            Type::Duration,
            "How long a new certificate lasts. The default is `365d`. An ACME server decides for itself.",
        )
        .optional(
            "renew_before",
            Type::Duration,
            "Renew when this much is left. The default is a third of `lifetime`.",
        )
}

pub fn read(attributes: &Attributes) -> Result<Profile, Invalid> {
    read_lasting(attributes, YEAR)
}

/// From `lifetime` and `renew_before`.
pub(super) fn renewal(attributes: &Attributes, default: Duration) -> Result<Lifetime, Invalid> {
    let mut lifetime = Lifetime::of(lifetime(attributes, default)?);
    lifetime.renew_before = attributes
        .get("renew_before")?
        .unwrap_or(lifetime.renew_before);
    if lifetime.renew_before.as_secs() >= lifetime.total.as_secs() {
        let error = attributes.invalid(
            "renew_before",
            "every new certificate would be due for renewal at once",
        );
        let total = duration::format(lifetime.total);
        return Err(error
            .help(format!(
                "make `renew_before` shorter than `lifetime`, which is {total}"
            ))
            .into());
    }
    Ok(lifetime)
}

/// With another default for `lifetime`.
pub(super) fn read_lasting(attributes: &Attributes, default: Duration) -> Result<Profile, Invalid> {
    let lifetime = renewal(attributes, default)?;
    let usage = match attributes.get::<Vec<String>>("usage")? {
        None => Usage::BOTH,
        Some(words) if words.is_empty() => {
            let error =
                attributes.invalid("usage", "a certificate without a usage is good for nothing");
            return Err(error.help("list \"server\", \"client\" or both").into());
        }
        Some(words) => Usage {
            server: words.iter().any(|word| word == "server"),
            client: words.iter().any(|word| word == "client"),
        },
    };
    Ok(Profile {
        common_name: common_name(attributes)?.unwrap_or_else(|| attributes.name().to_owned()),
        organizations: organizations(attributes)?,
        dns: names(attributes, "dns", kst_pki::check_dns_name)?,
        ips: attributes.get("ips")?.map(distinct),
        uris: names(attributes, "uris", kst_pki::check_uri)?,
        usage,
        algorithm: attributes.get("algorithm")?,
        lifetime,
    })
}

pub(super) fn lifetime(attributes: &Attributes, default: Duration) -> Result<Duration, Invalid> {
    match attributes.get("lifetime")?.unwrap_or(default) {
        lifetime if lifetime < SHORTEST_LIFETIME => {
            let error =
                attributes.invalid("lifetime", "a certificate counts its time in whole seconds");
            Err(error.help("give a longer `lifetime`, such as `90d`").into())
        }
        lifetime => Ok(lifetime),
    }
}

pub(super) fn common_name(attributes: &Attributes) -> Result<Option<String>, Invalid> {
    let name = attributes.get::<String>("common_name")?;
    check_subject_part(
        attributes,
        "common_name",
        name.as_deref().unwrap_or(attributes.name()),
    )?;
    Ok(name)
}

pub(super) fn organizations(attributes: &Attributes) -> Result<Option<Vec<String>>, Invalid> {
    let names = attributes.get::<Vec<String>>("organizations")?;
    names
        .iter()
        .flatten()
        .try_for_each(|name| check_subject_part(attributes, "organizations", name))?;
    Ok(names.map(distinct))
}

fn check_subject_part(attributes: &Attributes, attribute: &str, text: &str) -> Result<(), Invalid> {
    if text.is_empty() || text.contains(char::is_control) {
        let error = attributes.invalid(
            attribute,
            "a part of a subject is empty or has a control character",
        );
        return Err(error
            .help(format!("give `{attribute}` printable text"))
            .into());
    }
    Ok(())
}

fn names(
    attributes: &Attributes,
    attribute: &str,
    check: fn(&str) -> Result<(), InvalidName>,
) -> Result<Option<Vec<String>>, Invalid> {
    let names = attributes.get::<Vec<String>>(attribute)?;
    for name in names.iter().flatten() {
        check(name).map_err(|error| {
            let shown = if attributes.is_secret(attribute) {
                Value::HIDDEN.to_owned()
            } else {
                format!("{name:?}")
            };
            attributes
                .invalid(attribute, format!("{shown} cannot stand in `{attribute}`"))
                .help(error.to_string())
        })?;
    }
    Ok(names.map(distinct))
}

fn distinct<T: std::hash::Hash + Eq>(items: Vec<T>) -> Vec<T> {
    items
        .into_iter()
        .collect::<indexmap::IndexSet<_>>()
        .into_iter()
        .collect()
}

/// Judges a certificate and its key, each given as the text that holds it.
pub fn assess(
    view: &View,
    profile: &Profile,
    (cert, key): (Option<&[u8]>, Option<&[u8]>),
    signer: Signer,
) -> Result<Assessment, kst_pki::Error> {
    let mut assessment = profile.assess(
        cert.map(|text| parse::bundle(view, text)),
        key.map(|text| parse::key(view, text)),
        signer,
        view.now().into(),
    )?;
    if view.is_forced() {
        assessment.force();
    }
    Ok(assessment)
}

/// Reports why a certificate is issued, and any warning. `held` is the content of its file.
pub fn report(assessment: &Assessment, held: Option<&[u8]>, decision: &mut Decision) {
    decision.warnings.extend(assessment.warning.clone());
    let (identity, names) = (&assessment.identity, &assessment.identity.names);
    // The default usage is both, which says nothing of a certificate that is named like a user.
    let is_for_server =
        identity.usage.server && (!identity.usage.client || identity.subject.host_name().is_some());
    if is_for_server && names.dns.is_empty() && names.ips.is_empty() && names.uris.is_empty() {
        decision.warn(
            "it is for a server but names no host, and clients do not look at the common name; \
             add `dns` or `ips`, or `usage = [\"client\"]`",
        );
    }
    if held.is_none() {
        decision.change(Change::created().because("there is no certificate"));
        decision.change(Change::new(
            "subject",
            Value::Null,
            identity.subject.to_string(),
        ));
        let ips = names.ips.iter().map(ToString::to_string).collect();
        for (attribute, names) in [("dns", &names.dns), ("ips", &ips), ("uris", &names.uris)] {
            decision.changes.extend(
                (!names.is_empty()).then(|| Change::new(attribute, Value::Null, names.join(", "))),
            );
        }
        return;
    }
    for difference in &assessment.differences {
        let from = difference.from.clone().map_or(Value::Null, Value::from);
        let to = difference
            .to
            .as_deref()
            .unwrap_or(if difference.attribute == "key" {
                "new"
            } else {
                "reissued"
            });
        let change = Change::new(difference.attribute, from, to).because(&difference.reason);
        decision.change(if difference.is_expiry() {
            change.caused_by(Cause::Expiry)
        } else {
            change
        });
    }
}
