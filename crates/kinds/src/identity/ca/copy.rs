//! A CA that mirrors one on another host.

use kst_core::ResourceRef;
use kst_pki::{Certificate, PublicKey};
use kst_resource::Decision;
use kst_world::{Halt, View};

use super::Consent;
use super::memory::Memory;
use crate::identity::exchange;
use crate::identity::material::Material;
use crate::identity::mirror::Mirror;

pub fn decide(
    view: &View,
    files: &Material,
    original: &ResourceRef,
    consent: Consent,
    decision: &mut Decision,
) -> Result<(), Halt> {
    let memory = files
        .key
        .as_ref()
        .map(|key| Memory::recall(view, &files.public, key));
    let (held, wanted) = (
        files.public.read(view),
        exchange::bundle(view, original, "ca_pem"),
    );
    let (held, wanted, memory) = (held?, wanted?, memory.transpose()?);
    let mirror = Mirror::new(original, wanted, held.as_deref())?;
    let Some((key, memory)) = files.key.as_ref().zip(memory) else {
        return mirror.put(view, files, false, decision);
    };

    let holds = |public: &PublicKey| {
        Ok::<_, Halt>(memory.vouches_for(public) || key.is_key_of(view, public)?)
    };
    let needs_key = !mirror.public_key().map_or(Ok(false), holds)?;
    if needs_key && consent == Consent::Withheld && key.holds_key(view)? {
        let mut is_superseded = false;
        for predecessor in predecessors(&mirror) {
            is_superseded |= holds(&predecessor.public_key)?;
        }
        if !is_superseded {
            return Err(Halt::failed(format!(
                "{} and its key are another CA than {original}; move them away, \
                 or add `force = true` to overwrite them",
                files.public.path()
            )));
        }
    }
    let files = match consent {
        Consent::Given => &Material {
            public: files.public.overwriting_unreadable(),
            key: Some(key.overwriting_unreadable()),
        },
        Consent::Withheld => files,
    };
    mirror.put(view, files, needs_key, decision)?;
    // A key that was just copied has not been checked against the certificate; the next look does that.
    if let Some(bundle) = mirror.wanted.known().filter(|_| !needs_key) {
        memory.note(bundle, memory.key_digest, decision);
    }
    Ok(())
}

/// The certificates whose key may give way. In a rotation, one side has the other's signing certificate beside its own.
fn predecessors<'a>(mirror: &'a Mirror) -> Vec<&'a Certificate> {
    let Some(wanted) = mirror.wanted.known() else {
        return Vec::new();
    };
    let mut predecessors: Vec<_> = wanted.peers().collect();
    if let Some(found) = &mirror.found
        && found.peers().any(|peer| peer == wanted.first())
    {
        predecessors.push(found.first());
    }
    predecessors
}
