//! A CA that mirrors one on another host.

use super::Consent;
use super::memory::Memory;
use crate::base::ResourceRef;
use crate::pki::Bundle;
use crate::resource::identity::exchange::{self, Coming, Foreseen};
use crate::resource::identity::material::{Material, new_key, replacement};
use crate::resource::{Change, Decision};
use crate::world::{Halt, View};

pub fn decide(
    view: &View,
    files: &Material,
    original: &ResourceRef,
    consent: Consent,
    decision: &mut Decision,
) -> Result<(), Halt> {
    let memory = files.key.as_ref().map(|key| Memory::recall(view, &files.public, key));
    let (held, wanted) = (files.public.read(view), exchange::bundle(view, original, "ca_pem"));
    let (held, wanted, memory) = (held?, wanted?, memory.transpose()?);
    let found = held.as_ref().and_then(|bytes| Bundle::from_pem(bytes).ok());
    let differs = found.is_none() || wanted.comparable()? != found.as_ref();
    let holds_key_of = |bundle: &Bundle| match (&files.key, &memory) {
        (Some(key), Some(memory)) => Ok(memory.vouches_for(bundle) || key.is_key_of(view, &bundle.first().public_key)?),
        _ => Ok::<_, Halt>(false),
    };
    let needs_key = match (&wanted, &found) {
        _ if files.key.is_none() => false,
        (Foreseen::Known(bundle), _) | (Foreseen::Coming(Coming::Revised), Some(bundle)) => !holds_key_of(bundle)?,
        (Foreseen::Coming(_), _) => true,
    };
    if let Some(found) = found.as_ref().filter(|_| needs_key && consent == Consent::Withheld) {
        // In a rotation, one side has the other's signing certificate in its bundle.
        let is_superseded =
            wanted.known().is_some_and(|wanted| wanted.contains(found.first()) || found.contains(wanted.first()));
        if !is_superseded && holds_key_of(found)? {
            return Err(Halt::failed(format!(
                "{} and its key are another CA than {original}; move them away, or add `force = true` to overwrite them",
                files.public.path()
            )));
        }
    }

    let reason = format!("it is a copy of {original}");
    if held.is_none() {
        decision.change(Change::created().because(reason));
    } else {
        decision.changes.extend(differs.then(|| replacement("cert", found.as_ref(), wanted.known()).because(&reason)));
        decision.changes.extend(needs_key.then(|| new_key(reason)));
    }
    let key = needs_key.then(|| exchange::key_to_copy(view, original)).transpose()?;
    files.put(view, key, differs.then(|| wanted.content(Bundle::to_pem)), decision)?;
    // A key that was just copied has not been checked against the certificate; the next look does that.
    if let (Some(memory), Some(bundle), false) = (memory, wanted.known(), needs_key) {
        memory.note(bundle, memory.key_digest, decision);
    }
    Ok(())
}
