//! `cert`: a leaf certificate with its key, judged by what it says.

use kst_core::catalog::Ensure;
use kst_core::schema::{FieldOrigin, Schema};
use kst_core::value::{Type, Value};
use kst_core::{AbsPath, ResourceRef};
use kst_host::Content;
use kst_pki::{Assessment, Bundle, KeyChoice, Profile, Signer};
use kst_resource::ownership::Ownership;
use kst_resource::{
    Attributes, Change, Claim, Decision, Footprint, HostPath, Invalid, Kind, Links, Resource,
};
use kst_world::{Halt, View};

use super::acme::Ordered;
use super::digest_record::DigestRecord;
use super::exchange::{self, HAS_NEW_KEY, Pending, Planned};
use super::key_files::{KeyFiles, PemFile, replacement};
use super::parse;
use super::replica::Replica;
use super::signing::{self, check_verifiable, signer};
use super::{ca, profile};

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Bounded,
};

fn schema() -> Schema {
    Schema::new("cert", "A certificate and its key. It is issued anew when it is near its end or says something else.")
        .optional("ca", Type::union(["ca", "acme"].map(Type::reference)), "The CA that signs it, on any host, or an `acme` on this one. Without either it is self-signed.")
        .required("cert", Type::Path, "Where the certificate goes, followed by any intermediate CAs.")
        .required("key", Type::Path, "Where the private key goes.")
        .optional("ca_cert", Type::Path, "Where the CA's bundle goes. Certificates of one CA may share the path.")
        .including(profile::attributes)
        .optional("from", Type::reference("cert"), "Makes this a copy of that certificate, which decides what it says.").identifying()
        .including(KeyFiles::attributes)
        .including(KeyFiles::certificate_fields)
        .field("ca_cert", Type::Path, FieldOrigin::Attribute, "The path of the CA's bundle.")
}

fn links(attributes: &Attributes, links: &mut Links) {
    for attribute in ["cert", "key"] {
        links.by_attribute(
            attribute,
            Claim::Owns,
            attributes.known::<AbsPath>(attribute),
        );
    }
    // What is absent claims no bundle, so that the bundle goes only if nothing else needs it.
    if attributes.ensure() == Ensure::Present {
        let own = ResourceRef {
            id: attributes.id().clone(),
            host: attributes.host().clone(),
        };
        let source = attributes
            .known("ca")
            .or_else(|| attributes.known("from"))
            .unwrap_or(own);
        ca::share_bundle(attributes, "ca_cert", &source, links);
    }
    Ownership::links(attributes, links);
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let files = KeyFiles::read(attributes, "cert")?;
    let ca_cert = files.bundle_file(attributes)?;
    let source = match (
        attributes.get("from")?,
        attributes.get::<ResourceRef>("ca")?,
    ) {
        (Some(original), _) => Source::Copy(original),
        (None, Some(issuer)) if &*issuer.id.kind == "acme" => {
            Source::Ordered(Ordered::read(attributes, issuer)?)
        }
        (None, ca) => Source::Issued {
            ca,
            profile: profile::read(attributes)?,
        },
    };
    Ok(Box::new(Cert {
        ensure: attributes.ensure(),
        files,
        ca_cert,
        source,
    }))
}

struct Cert {
    ensure: Ensure,
    files: KeyFiles,
    ca_cert: Option<PemFile>,
    source: Source,
}

enum Source {
    Issued {
        ca: Option<ResourceRef>,
        profile: Profile,
    },
    Ordered(Ordered),
    Copy(ResourceRef),
}

impl Resource for Cert {
    fn paths(&self, _: &View) -> Result<Vec<HostPath>, Halt> {
        Ok(self
            .ca_cert
            .iter()
            .map(|file| HostPath::Data(file.path().clone()))
            .collect())
    }

    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let mut decision = Decision::default();
        if self.ensure == Ensure::Absent {
            self.files
                .remove(view, self.ca_cert.as_ref(), &mut decision)?;
            return Ok(decision);
        }
        let held_key = self
            .files
            .key
            .as_ref()
            .map_or(Ok(None), |file| file.read(view));
        let held_bundle = self.ca_cert.as_ref().map(|file| file.read(view));
        let shared = self.ca_cert.as_ref().filter(|file| file.is_shared(view));
        let digest_record = shared.map(|_| DigestRecord::load(view, self.files.public.path()));
        let held = self.files.public.read(view);
        let trusted = self
            .trust_source()
            .map(|other| exchange::bundle(view, other, "ca_pem"));
        let (held, held_key, trusted) = (held?, held_key?, trusted.transpose()?);
        let digest_record = digest_record.transpose()?;
        if held_bundle == Some(Err(Halt::Need)) {
            return Err(Halt::Need);
        }
        let own = match &self.source {
            Source::Copy(original) => self.copy(view, original, held.as_deref(), &mut decision)?,
            Source::Ordered(ordered) => {
                return ordered.decide(view, &self.files, (held.as_deref(), held_key.as_deref()));
            }
            Source::Issued { ca, profile } => {
                let authority = ca.as_ref().zip(trusted.as_ref());
                let signer = signer(view, authority, held.as_deref())?;
                let texts = (held.as_deref(), held_key.as_deref());
                let assessment = profile::assess(view, profile, texts, signer);
                let mut assessment = assessment.map_err(|error| {
                    self.files
                        .key
                        .as_ref()
                        .unwrap_or(&self.files.public)
                        .unusable(&error)
                })?;
                signing::check_revoked(view, authority, &mut assessment)?;
                check_verifiable(authority, &assessment, &mut decision)?;
                profile::report(&assessment, held.as_deref(), &mut decision);
                match &assessment.found {
                    Some(found) if assessment.differences.is_empty() => {
                        self.keep(view, found.clone(), signer, &mut decision)?
                    }
                    _ => self.issue(view, ca.as_ref(), profile, assessment, &mut decision)?,
                }
            }
        };
        if let Some(file) = &self.ca_cert {
            let trusted = trusted.unwrap_or(own);
            match digest_record {
                Some(digest_record) => put_shared_bundle(
                    view,
                    &file.as_shared(),
                    &trusted,
                    &digest_record,
                    &mut decision,
                )?,
                None => put_bundle(view, file, &trusted, &mut decision)?,
            }
        }
        Ok(decision)
    }

    fn field(&self, name: &str, view: &View) -> Result<Value, Halt> {
        match (name, &self.source, self.trust_source()) {
            ("ca_pem", _, Some(other)) | (HAS_NEW_KEY, Source::Copy(_), Some(other)) => {
                view.field(other, name)
            }
            ("ca_pem", _, None) => self.files.field("pem", view),
            _ => self.files.field(name, view),
        }
    }
}

impl Cert {
    /// The resource that knows whom to trust.
    fn trust_source(&self) -> Option<&ResourceRef> {
        match &self.source {
            Source::Issued { ca, .. } => ca.as_ref(),
            Source::Ordered(_) => None,
            Source::Copy(original) => Some(original),
        }
    }

    /// The certificate is good, but its file may lack the chain.
    fn keep(
        &self,
        view: &View,
        found: Bundle,
        signer: Signer,
        decision: &mut Decision,
    ) -> Result<Planned<Bundle>, Halt> {
        let chain = if let Signer::Authority(bundle) = signer {
            bundle.intermediates()
        } else {
            Vec::new()
        };
        let mut content = None;
        if !chain.iter().all(|link| found.contains(link)) {
            let whole = Bundle::from(found.first().clone()).with(chain);
            decision.change(
                replacement("chain", Some(&found), Some(&whole))
                    .because("it lacks an intermediate CA"),
            );
            content = Some(Content::bytes(whole.to_pem()));
        }
        self.files.put(view, None, content, decision)?;
        Ok(Planned::Known(found))
    }

    fn issue(
        &self,
        view: &View,
        ca: Option<&ResourceRef>,
        profile: &Profile,
        assessment: Assessment,
        decision: &mut Decision,
    ) -> Result<Planned<Bundle>, Halt> {
        let needs_key = matches!(assessment.key, KeyChoice::Generate(_));
        let path = self.files.public.path();
        let Some((issued, key)) = signing::issue(view, (ca, profile), assessment, path)? else {
            self.files.put(
                view,
                needs_key.then_some(Content::Unknown),
                Some(Content::Unknown),
                decision,
            )?;
            return Ok(Planned::Pending(Pending::Revised));
        };
        let key = key.map(|key| Content::masked(key.to_pem()));
        self.files
            .put(view, key, Some(Content::bytes(issued.to_pem())), decision)?;
        Ok(Planned::Known(issued))
    }

    fn copy(
        &self,
        view: &View,
        original: &ResourceRef,
        held: Option<&[u8]>,
        decision: &mut Decision,
    ) -> Result<Planned<Bundle>, Halt> {
        let replica = Replica::new(original, exchange::bundle(view, original, "pem")?, held)?;
        let has_key = match (&self.files.key, replica.public_key()) {
            (Some(file), Some(public)) => file.is_key_of(view, public)?,
            _ => false,
        };
        replica.put(view, &self.files, !has_key, decision)?;
        Ok(replica.wanted)
    }
}

/// Makes a file hold the certificates that are to be trusted, in any order.
fn put_bundle(
    view: &View,
    file: &PemFile,
    wanted: &Planned<Bundle>,
    decision: &mut Decision,
) -> Result<(), Halt> {
    let found = file
        .read(view)?
        .and_then(|bytes| parse::bundle(view, bytes).ok());
    let is_right = match &found {
        Some(found) => wanted
            .comparable()?
            .is_some_and(|wanted| wanted.has_same_members(found)),
        None => false,
    };
    if !is_right {
        decision.change(
            replacement("ca_cert", found.as_ref(), wanted.known())
                .because(format!("in {}", file.path())),
        );
    }
    file.put(
        view,
        (!is_right).then(|| wanted.content(Bundle::to_pem)),
        decision,
    )
}

/// Whichever of its sharers writes the bundle, it is a change of each: their services must all read it anew.
fn put_shared_bundle(
    view: &View,
    file: &PemFile,
    wanted: &Planned<Bundle>,
    digest_record: &DigestRecord,
    decision: &mut Decision,
) -> Result<(), Halt> {
    // Unknown content is what another of them has planned to write.
    if !matches!(file.read(view), Err(Halt::Unknown(_))) {
        put_bundle(view, file, wanted, decision)?;
    }
    let is_renewed =
        digest_record.note(wanted.known().map(Bundle::to_pem).as_deref(), decision) == Some(true);
    if is_renewed && decision.changes.is_empty() {
        wanted.comparable()?;
        let reason = format!("the bundle in {} has changed", file.path());
        decision.change(Change::new("ca_cert", "old", "renewed").because(reason));
    }
    Ok(())
}
