//! Who signs a leaf certificate, and the signing itself.

use kst_core::{AbsPath, ResourceRef};
use kst_pki::{Assessment, Bundle, KeyChoice, PrivateKey, Profile, Role, Signer, Template};
use kst_resource::Decision;
use kst_world::{Halt, View};

use super::exchange::{self, Pending, Planned};
use super::key_files::{generate_key, not_made};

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
    let issuer = ca.map(|ca| exchange::issuer(view, ca));
    let key = match assessment.key {
        KeyChoice::Keep(key) => Ok(key),
        KeyChoice::Generate(algorithm) => generate_key(view, path, algorithm),
    };
    let (issuer, key) = (issuer.transpose()?, key?);
    let (template, now) = (
        Template::leaf(assessment.identity, profile.lifetime.total),
        view.now().into(),
    );
    let issued = match issuer {
        Some(issuer) => issuer.issue(&template, key.public(), now),
        None => kst_pki::self_signed(&template, &key, now).map(Bundle::from),
    };
    Ok(Some((issued.map_err(not_made)?, needs_key.then_some(key))))
}
