//! A CA that mirrors one on another host.

use super::Consent;
use super::memory::Memory;
use crate::base::ResourceRef;
use crate::pki::PublicKey;
use crate::resource::Decision;
use crate::resource::identity::exchange;
use crate::resource::identity::material::Material;
use crate::resource::identity::mirror::Mirror;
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
    let mirror = Mirror::new(original, wanted, held.as_deref())?;
    let Some((key, memory)) = files.key.as_ref().zip(memory) else { return mirror.put(view, files, false, decision) };

    let holds = |public: &PublicKey| Ok::<_, Halt>(memory.vouches_for(public) || key.is_key_of(view, public)?);
    let needs_key = !mirror.public_key().map_or(Ok(false), holds)?;
    if let Some(found) = mirror.found.as_ref().filter(|_| needs_key && consent == Consent::Withheld) {
        // In a rotation, one side has the other's signing certificate in its bundle.
        let is_superseded = mirror
            .wanted
            .known()
            .is_some_and(|wanted| wanted.contains(found.first()) || found.contains(wanted.first()));
        if !is_superseded && (holds(&found.first().public_key)? || key.holds_opaque_key(view)?) {
            return Err(Halt::failed(format!(
                "{} and its key are another CA than {original}; move them away, or add `force = true` to overwrite them",
                files.public.path()
            )));
        }
    }
    mirror.put(view, files, needs_key, decision)?;
    // A key that was just copied has not been checked against the certificate; the next look does that.
    if let Some(bundle) = mirror.wanted.known().filter(|_| !needs_key) {
        memory.note(bundle, memory.key_digest, decision);
    }
    Ok(())
}
