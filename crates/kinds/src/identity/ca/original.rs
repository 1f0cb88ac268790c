//! A CA that is no copy: adopting it, or making it.

use std::time::Duration;

use kst_core::ResourceRef;
use kst_core::value::Value;
use kst_host::{Content, Digest};
use kst_pki::{
    Algorithm, Bundle, Certificate, NameConstraints, PrivateKey, Role, Serial, Subject, Template,
};
use kst_resource::{Attributes, Change, Decision, Invalid};
use kst_world::{Halt, View};

use super::key_record::KeyRecord;
use crate::identity::parse;

use crate::identity::exchange;
use crate::identity::key_files::{KeyFiles, PemFile, generate_key, replacement};
use crate::identity::profile;
use crate::identity::signing::Signing;

const A_CA: Role = Role::Authority { path_length: None };
const MOST_REVOKED: usize = 10_000;

pub struct Original {
    name: String,
    pub cert: PemFile,
    pub key: PemFile,
    pub common_name: Option<String>,
    pub organizations: Option<Vec<String>>,
    pub algorithm: Option<Algorithm>,
    pub lifetime: Duration,
    pub parent: Option<ResourceRef>,
    pub may_generate: bool,
    /// None leaves them as they are found.
    pub constraints: Option<NameConstraints>,
    /// As [`exchange::REVOKED`] gives it.
    pub revoked: Value,
}

fn constraints(attributes: &Attributes) -> Result<Option<NameConstraints>, Invalid> {
    let mut constraints = None::<NameConstraints>;
    for attribute in ["permitted", "excluded"]
        .into_iter()
        .filter(|name| attributes.has(name))
    {
        let constraints = constraints.get_or_insert_default();
        for text in attributes.require::<Vec<String>>(attribute)? {
            constraints
                .add(&text, attribute == "permitted")
                .map_err(|_| {
                    let error = attributes.invalid(
                        attribute,
                        format!("{text:?} is neither a domain nor a network"),
                    );
                    error
                        .help("write `example.org` for a domain with all below it, or `10.0.0.0/8`")
                })?;
        }
    }
    Ok(constraints)
}

fn revoked(attributes: &Attributes) -> Result<Value, Invalid> {
    let serials = attributes
        .get::<Vec<String>>("revoked")?
        .unwrap_or_default();
    let (message, help) = match serials.iter().find(|text| text.parse::<Serial>().is_err()) {
        Some(text) => (
            format!("{text:?} is no serial number"),
            "write it in hexadecimal, as `kst certs --format json` shows it",
        ),
        None if serials.len() > MOST_REVOKED => (
            format!("a CA can list at most {MOST_REVOKED} serial numbers"),
            "leave out those that have expired",
        ),
        None => return Ok(serials.join("\n").into()),
    };
    Err(attributes.invalid("revoked", message).help(help).into())
}

impl Original {
    pub fn read(attributes: &Attributes, cert: PemFile, key: PemFile) -> Result<Self, Invalid> {
        Ok(Self {
            name: attributes.name().to_owned(),
            cert,
            key,
            lifetime: profile::lifetime(attributes, profile::YEAR * 10)?,
            common_name: profile::common_name(attributes)?,
            organizations: profile::organizations(attributes)?,
            algorithm: attributes.get("algorithm")?,
            parent: attributes.get("parent")?,
            may_generate: attributes.get("generate")?.unwrap_or(true),
            constraints: constraints(attributes)?,
            revoked: revoked(attributes)?,
        })
    }

    /// The certificates in its file, with the one that belongs to the key in front.
    pub fn bundle(&self, view: &View) -> Result<Bundle, Halt> {
        let (bundle, key_record) = (
            self.cert.bundle(view),
            KeyRecord::load(view, &self.cert, &self.key),
        );
        let bundle = bundle?;
        if bundle.iter().count() == 1 {
            return Ok(bundle);
        }
        match key_record.and_then(|key_record| key_record.public_key(view, &self.key)) {
            Ok(key) => Ok(bundle.with_signer(&key, view.now().into())),
            Err(Halt::Need) => Err(Halt::Need),
            // What is wrong with the key is for `decide` to say.
            Err(_) => Ok(bundle),
        }
    }

    /// This CA's certificates, then those of its parent.
    pub fn trusted(&self, view: &View) -> Result<Bundle, Halt> {
        let Some(parent) = &self.parent else {
            return self.bundle(view);
        };
        let (own, above) = (self.bundle(view), view.field(parent, "ca_pem"));
        let (own, above) = (own?, above?);
        let above = parse::bundle(view, above.as_str().unwrap_or_default())
            .map_err(|error| exchange::unusable(parent, &error))?;
        // A chain in the file may be out of date; the parent knows better.
        let peers = own
            .iter()
            .filter(|peer| !above.contains(peer) && peer.is_issued_by(above.first()));
        Ok(Bundle::from(own.first().clone()).with(peers.chain(above.iter()).cloned()))
    }

    pub fn check_key(
        &self,
        view: &View,
        bundle: &Bundle,
        key_record: &KeyRecord,
    ) -> Result<(), Halt> {
        if key_record.public_key(view, &self.key)? == bundle.first().public_key {
            return Ok(());
        }
        Err(Halt::failed(format!(
            "{} is not the key of {}; restore the right one from a backup, or move both away to start a new CA",
            self.key.path(),
            self.cert.path()
        )))
    }

    pub fn check_declared(&self, own: &Certificate) -> Result<(), Halt> {
        let subject = own.subject();
        if self.common_name.is_some() && self.common_name != subject.common_name() {
            return Err(self.differs("common_name", &subject.short_name()));
        }
        if self
            .organizations
            .as_ref()
            .is_some_and(|wanted| !subject.has_organizations(wanted))
        {
            return Err(self.differs("organizations", &format!("{:?}", subject.organizations())));
        }
        if self
            .constraints
            .as_ref()
            .is_some_and(|wanted| !wanted.is_same_as(&own.name_constraints))
        {
            return Err(self.differs("permitted` or `excluded", "its name constraints differ"));
        }
        self.check_algorithm(&own.public_key)
    }

    pub fn check_algorithm(&self, key: &kst_pki::PublicKey) -> Result<(), Halt> {
        match self.algorithm {
            Some(wanted) if key.algorithm() != Some(wanted) => {
                Err(self.differs("algorithm", key.description()))
            }
            _ => Ok(()),
        }
    }

    fn differs(&self, attribute: &str, found: &str) -> Halt {
        Halt::failed(format!(
            "the CA in {} has another `{attribute}`: {found}; declare that or leave it out, or replace the CA {}",
            self.cert.path(),
            self.by_rotation()
        ))
    }

    fn by_rotation(&self) -> String {
        format!(
            "with a rotation: `kst certs rotate-ca {}`",
            shlex::try_quote(&self.name).unwrap_or_default()
        )
    }

    pub fn unfit(&self, error: &kst_pki::Error) -> Halt {
        let way_out = match error {
            kst_pki::Error::Expired { .. } => format!("replace it {}", self.by_rotation()),
            _ => "point `cert` and `key` at a CA".to_owned(),
        };
        Halt::failed(format!(
            "cannot use {}: {error}; {way_out}",
            self.cert.path()
        ))
    }

    /// Whether the parent is in a rotation, and has to sign this CA with its new key.
    pub fn has_former_parent(&self, view: &View, own: &Certificate) -> Result<bool, Halt> {
        let Some(parent) = &self.parent else {
            return Ok(false);
        };
        let above = exchange::bundle(view, parent, "ca_pem")?;
        let above = above
            .known()
            .ok_or_else(|| Halt::Unknown(format!("{} is known after converge", parent.id)))?;
        if own.is_issued_by(above.first()) {
            return Ok(false);
        }
        match above.issuer_of(own) {
            Some(former) if !above.chain().contains(&former) => Ok(true),
            _ => Err(self.differs("parent", &own.issuer.to_string())),
        }
    }

    /// The key and the name stay, so all that this CA has signed stays good.
    pub fn sign_again(
        &self,
        view: &View,
        bundle: &Bundle,
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        self.check_replaceable(bundle.first())?;
        decision
            .change(replacement("parent", Some(bundle), None).because("its parent has a new key"));
        let (template, mut content) = (
            Template::replacing(bundle.first(), self.lifetime),
            Content::Unknown,
        );
        if view.entropy().is_some() {
            content = Content::bytes(self.sign(view, &template, self.key.key(view))?.0.to_pem());
        }
        self.put(view, None, Some(content), decision)
    }

    /// Whether kst can make a certificate that takes the place of this one.
    pub fn check_replaceable(&self, own: &Certificate) -> Result<(), Halt> {
        let obstacle = if !self.may_generate {
            "it has `generate = false`; allow that, or put a new one in place by hand"
        } else if self.parent.is_none() && own.issuer != *own.subject() {
            "it is an intermediate; declare its `parent`"
        } else {
            return Ok(());
        };
        Err(Halt::failed(format!(
            "kst cannot replace the certificate in {}: {obstacle}",
            self.cert.path()
        )))
    }

    /// Makes the CA, around the key of a run that stopped early if there is one.
    pub fn create(
        &self,
        view: &View,
        key: Option<PrivateKey>,
        key_record: &KeyRecord,
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        let name = self.common_name.as_deref().unwrap_or(&self.name);
        let subject = Subject::new(name, self.organizations.as_deref().unwrap_or_default());
        let reason = if key.is_some() {
            "there is a key, but no certificate"
        } else {
            "there is no CA"
        };
        decision.change(Change::created().because(reason));
        decision.change(Change::new("subject", Value::Null, subject.to_string()));
        let template = Template {
            constraints: self.constraints.as_ref().and_then(NameConstraints::to_der),
            ..Template::authority(subject, self.lifetime)
        };
        self.check_parent_may_sign(view, &template)?;
        let is_new = key.is_none();
        if view.entropy().is_none() {
            return self.put(
                view,
                is_new.then_some(Content::Unknown),
                Some(Content::Unknown),
                decision,
            );
        }
        let key = match key {
            Some(key) => Ok(key),
            None => generate_key(view, self.key.path(), self.algorithm.unwrap_or_default()),
        };
        let (own, key) = self.sign(view, &template, key)?;
        let key = is_new.then(|| Content::masked(key.to_pem()));
        let key_digest = self.key_digest_after(view, key.as_ref(), key_record)?;
        self.put(view, key, Some(Content::bytes(own.to_pem())), decision)?;
        key_record.note(&own.into(), key_digest, decision);
        Ok(())
    }

    pub fn check_parent_may_sign(&self, view: &View, template: &Template) -> Result<(), Halt> {
        let Some(parent) = &self.parent else {
            return Ok(());
        };
        let above = exchange::bundle(view, parent, "ca_pem")?;
        let Some(above) = above.known() else {
            return Ok(());
        };
        let allowed = above.check_may_issue(A_CA, view.now().into());
        let allowed = allowed.and_then(|()| above.check_may_certify(&template.identity, A_CA));
        allowed.map_err(|error| exchange::unusable(parent, &error))
    }

    /// `key` may still be missing, and is then fetched together with that of the parent.
    pub fn sign(
        &self,
        view: &View,
        template: &Template,
        key: Result<PrivateKey, Halt>,
    ) -> Result<(Certificate, PrivateKey), Halt> {
        let signing = Signing::new(view, self.cert.path());
        let issuer = self
            .parent
            .as_ref()
            .map(|parent| exchange::issuer(view, parent))
            .transpose()?;
        let (key, signing) = (key?, signing?);
        let certificate = match issuer {
            Some(issuer) => issuer
                .issue(template, key.public(), &signing)
                .map(|chain| chain.first().clone()),
            None => kst_pki::self_signed(template, &key, &signing),
        };
        Ok((certificate?, key))
    }

    /// Of the key file, once `key` is put into it.
    pub fn key_digest_after(
        &self,
        view: &View,
        key: Option<&Content>,
        key_record: &KeyRecord,
    ) -> Result<Option<Digest>, Halt> {
        let Some(key) = key else {
            return Ok(key_record.key_digest);
        };
        Ok(self.key.with_part(view, key.clone())?.digest())
    }

    pub fn put(
        &self,
        view: &View,
        key: Option<Content>,
        cert: Option<Content>,
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        KeyFiles {
            public: self.cert.clone(),
            key: Some(self.key.clone()),
        }
        .put(view, key, cert, decision)
    }
}
