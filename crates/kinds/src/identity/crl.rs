//! `crl`: the signed list of what a CA has revoked.

use std::collections::BTreeSet;
use std::time::Duration;

use kst_core::ResourceRef;
use kst_core::catalog::Ensure;
use kst_core::schema::{FieldOrigin, Schema};
use kst_core::value::{Type, Value};
use kst_host::Content;
use kst_pki::{Lifetime, RevocationList, Serial, Timestamp};
use kst_resource::managed_file::ManagedFile;
use kst_resource::ownership::Ownership;
use kst_resource::{
    Attributes, Cause, Change, Claim, Decision, Footprint, Invalid, Kind, Links, Resource,
};
use kst_world::{Halt, View};

use super::pem_file::put_whole;
use super::signing::Signing;
use super::{exchange, profile};

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Bounded,
};

const USUAL_LIFETIME: Duration = Duration::from_secs(30 * 86_400);

fn schema() -> Schema {
    Schema::new("crl", "The list of what a CA has `revoked`, in PEM form. It is signed anew when that changes, and before it ends.")
        .named(Type::Path, "The path.")
        .needed("ca", Type::reference("ca"), "The CA that signs it, on any host.")
        .optional("lifetime", Type::Duration, "How long a new list lasts. The default is `30d`.")
        .optional("renew_before", Type::Duration, "Renew when this much is left. The default is a third of `lifetime`.")
        .including(Ownership::attributes)
        .field("content", Type::String, FieldOrigin::Host, "The text of the file.")
}

fn links(attributes: &Attributes, links: &mut Links) {
    links.by_name(Claim::Owns, attributes.path().ok());
    Ownership::links(attributes, links);
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    Ok(Box::new(Crl {
        file: ManagedFile::new(attributes.path()?, Ownership::read(attributes)?),
        ca: (attributes.ensure() == Ensure::Present)
            .then(|| attributes.require("ca"))
            .transpose()?,
        lifetime: profile::renewal(attributes, USUAL_LIFETIME)?,
    }))
}

struct Crl {
    file: ManagedFile,
    /// None if it is absent.
    ca: Option<ResourceRef>,
    lifetime: Lifetime,
}

impl Resource for Crl {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let mut decision = Decision::default();
        let Some(ca) = &self.ca else {
            let removed = self.file.remove(view, &mut decision)?;
            decision.changes.extend(removed.then(Change::removed));
            return Ok(decision);
        };
        let (held, trusted, revoked) = (
            self.file.read_masked(view),
            exchange::bundle(view, ca, "ca_pem"),
            exchange::revoked(view, ca),
        );
        let (held, trusted) = (held?, trusted?);
        let lists = match held
            .as_deref()
            .filter(|text| !text.trim_ascii().is_empty())
            .map(RevocationList::from_pem)
        {
            Some(Err(error)) => {
                return Err(Halt::failed(format!(
                    "cannot use {}: {error}; move it away",
                    self.file.path
                )));
            }
            lists => lists.and_then(Result::ok).unwrap_or_default(),
        };
        let trusted = if held.is_some() {
            trusted.comparable()?
        } else {
            trusted.known()
        };
        let own = trusted
            .and_then(|trusted| lists.iter().find(|list| list.is_issued_by(trusted.first())));
        // In a rotation the old CA is still trusted, but can sign no more. So its last list stays.
        let is_of_peer = |list: &&RevocationList| {
            trusted.is_some_and(|trusted| trusted.peers().any(|peer| list.is_issued_by(peer)))
        };
        let others = Vec::from_iter(lists.iter().filter(is_of_peer));
        match own {
            _ if held.is_none() => decision.change(Change::created()),
            None => decision.change(
                Change::new("ca", Value::Null, "reissued")
                    .because("it is not signed by the current CA"),
            ),
            Some(_) if lists.len() > 1 + others.len() => {
                decision.change(
                    Change::new("ca", Value::Null, "reissued")
                        .because("it also holds the list of another CA"),
                );
            }
            Some(own) => decision
                .changes
                .extend(self.difference(view, own, &*revoked.clone()?)),
        }
        let mut content = (!decision.changes.is_empty()).then_some(Content::Unknown);
        if content.is_some() && view.entropy().is_some() {
            let (issuer, signing) = (
                exchange::issuer(view, ca),
                Signing::new(view, &self.file.path),
            );
            let new = issuer?.revoke(
                &*revoked?,
                own.or(lists.first()),
                self.lifetime.total,
                &signing?,
            )?;
            content = Some(Content::bytes(String::from_iter(
                [&new].into_iter().chain(others).map(RevocationList::to_pem),
            )));
        }
        put_whole(&self.file, view, content, &mut decision)?;
        Ok(decision)
    }

    fn field(&self, _: &str, view: &View) -> Result<Value, Halt> {
        let text = self
            .file
            .read_masked(view)?
            .ok_or_else(|| Halt::failed(format!("{} does not exist", self.file.path)))?;
        Ok(String::from_utf8_lossy(&text).into_owned().into())
    }
}

impl Crl {
    fn difference(
        &self,
        view: &View,
        list: &RevocationList,
        revoked: &BTreeSet<Serial>,
    ) -> Option<Change> {
        let listed = BTreeSet::from_iter(list.revoked.keys().cloned());
        if listed != *revoked {
            let shown = |serials: BTreeSet<Serial>| match Vec::from_iter(
                serials.iter().map(Serial::to_string),
            ) {
                serials if serials.is_empty() => Value::Null,
                serials => serials.join(", ").into(),
            };
            return Some(Change::new(
                "revoked",
                shown(&listed - revoked),
                shown(revoked - &listed),
            ));
        }
        let now = Timestamp::from(view.now());
        let end = list
            .next_update
            .filter(|_| list.this_update <= now)
            .unwrap_or(now);
        let change = Change::new("next_update", end.to_string(), "reissued");
        match now.until(end) <= self.lifetime.renew_before {
            true => Some(
                change
                    .because("it is near its end")
                    .caused_by(Cause::Expiry),
            ),
            false => view
                .is_forced()
                .then(|| change.because("its renewal was asked for")),
        }
    }
}
