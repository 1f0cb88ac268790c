//! Who signs a leaf certificate, and the signing itself.

use kst_core::{AbsPath, ResourceRef};
use kst_pki::{
    Assessment, Bundle, KeyChoice, PrivateKey, Profile, Role, Serial, Signer, SigningContext,
    Template, Timestamp,
};
use kst_resource::Decision;
use kst_system::keys::{SerialFor, Signature};
use kst_world::{Halt, View};

use super::exchange::{self, Pending, Planned};
use super::key_files::{generate_key, not_made};

/// Signs through a view, which halts until the host of a key has answered.
pub struct Signing<'a, 'v> {
    view: &'a View<'v>,
    serial: [u8; 16],
    now: Timestamp,
}

impl<'a, 'v> Signing<'a, 'v> {
    /// For what is to be written to `path`. Only a resource that has entropy may ask.
    pub fn new(view: &'a View<'v>, path: &AbsPath) -> Result<Self, Halt> {
        let &(serial, now) = view.observe(SerialFor(path.clone()))?;
        Ok(Self { view, serial, now })
    }

    /// A request has neither a serial number nor a time.
    pub fn of_request(view: &'a View<'v>) -> Self {
        Self {
            view,
            serial: [0; 16],
            now: view.now().into(),
        }
    }
}

impl SigningContext for Signing<'_, '_> {
    type Error = Halt;

    fn now(&self) -> Timestamp {
        self.now
    }

    fn serial(&self) -> [u8; 16] {
        self.serial
    }

    fn sign(&self, key: &PrivateKey, message: &[u8]) -> Result<Vec<u8>, Halt> {
        let scheme = key.scheme();
        match key.handle() {
            Some(handle) => self
                .view
                .observe(Signature {
                    key: handle.clone(),
                    scheme,
                    message: message.into(),
                })
                .cloned(),
            None => key.sign(scheme, message).map_err(not_made),
        }
    }

    fn refuse(error: kst_pki::Error) -> Halt {
        not_made(error)
    }
}

/// Calls for a new key if the CA has revoked the certificate.
pub fn check_revoked(
    view: &View,
    authority: Option<(&ResourceRef, &Planned<Bundle>)>,
    assessment: &mut Assessment,
) -> Result<(), Halt> {
    if let (Some((ca, Planned::Known(_))), Some(found)) = (authority, &assessment.found)
        && exchange::revoked(view, ca)?.contains(&Serial::of(&found.first().serial))
    {
        assessment.revoke();
    }
    Ok(())
}

/// Who must have signed the certificate that is held.
pub fn signer<'a>(
    view: &View,
    authority: Option<(&ResourceRef, &'a Planned<Bundle>)>,
    held: Option<&[u8]>,
) -> Result<Signer<'a>, Halt> {
    match authority {
        None => Ok(Signer::Itself),
        Some((ca, Planned::Known(bundle))) => {
            bundle
                .check_may_issue(Role::Leaf, view.now().into())
                .map_err(|error| exchange::unusable(ca, &error))?;
            Ok(Signer::Authority(bundle))
        }
        Some((_, Planned::Pending(pending))) if *pending == Pending::Rekeyed || held.is_none() => {
            Ok(Signer::Pending)
        }
        Some((ca, Planned::Pending(_))) => {
            Err(Halt::Unknown(format!("{} is known after converge", ca.id)))
        }
    }
}

/// Refuses to issue what no verifier would accept. What is there already, or is good for one usage, gets a warning.
pub fn check_verifiable(
    authority: Option<(&ResourceRef, &Planned<Bundle>)>,
    assessment: &Assessment,
    decision: &mut Decision,
) -> Result<(), Halt> {
    let Some((ca, Planned::Known(bundle))) = authority else {
        return Ok(());
    };
    let Err(error) = bundle.check_may_certify(&assessment.identity, Role::Leaf) else {
        return Ok(());
    };
    let is_partly_good = matches!(error, kst_pki::Error::ForbiddenUsage { usage, .. } if usage != assessment.identity.usage);
    if !is_partly_good && !assessment.differences.is_empty() {
        return Err(exchange::unusable(ca, &error));
    }
    decision.warn(format!("{error}, so verifiers reject it for that"));
    Ok(())
}

/// A new certificate for the file at `path`, with its key if that is new too. None where there is no entropy.
pub fn issue(
    view: &View,
    (ca, profile): (Option<&ResourceRef>, &Profile),
    assessment: Assessment,
    path: &AbsPath,
) -> Result<Option<(Bundle, Option<PrivateKey>)>, Halt> {
    if view.entropy().is_none() {
        return Ok(None);
    }
    let needs_key = matches!(assessment.key, KeyChoice::Generate(_));
    let signing = Signing::new(view, path);
    let issuer = ca.map(|ca| exchange::issuer(view, ca));
    let key = match assessment.key {
        KeyChoice::Keep(key) => Ok(key),
        KeyChoice::Generate(algorithm) => generate_key(view, path, algorithm),
    };
    let (issuer, key, signing) = (issuer.transpose()?, key?, signing?);
    let template = Template::leaf(assessment.identity, profile.lifetime.total);
    let issued = match issuer {
        Some(issuer) => issuer.issue(&template, key.public(), &signing),
        None => kst_pki::self_signed(&template, &key, &signing).map(Bundle::from),
    };
    Ok(Some((issued?, needs_key.then_some(key))))
}
