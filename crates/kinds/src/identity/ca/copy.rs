//! A CA that mirrors one on another host.

use kst_core::ResourceRef;
use kst_pki::{Certificate, PublicKey};
use kst_resource::Decision;
use kst_world::{Halt, View};

use super::key_record::KeyRecord;
use crate::identity::exchange;
use crate::identity::key_files::KeyFiles;
use crate::identity::replica::Replica;

pub fn decide(
    view: &View,
    files: &KeyFiles,
    original: &ResourceRef,
    force: bool,
    decision: &mut Decision,
) -> Result<(), Halt> {
    let key_record = files
        .key
        .as_ref()
        .map(|key| KeyRecord::load(view, &files.public, key));
    let (held, wanted) = (
        files.public.read(view),
        exchange::bundle(view, original, "ca_pem"),
    );
    let (held, wanted, key_record) = (held?, wanted?, key_record.transpose()?);
    let replica = Replica::new(original, wanted, held.as_deref())?;
    let Some((key, key_record)) = files.key.as_ref().zip(key_record) else {
        return replica.put(view, files, false, decision);
    };

    let holds = |public: &PublicKey| {
        Ok::<_, Halt>(key_record.confirms(public) || key.is_key_of(view, public)?)
    };
    let needs_key = !replica.public_key().map_or(Ok(false), holds)?;
    if needs_key && !force && key.holds_key(view)? {
        let mut is_superseded = false;
        for predecessor in predecessors(&replica) {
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
    let files = if force {
        &KeyFiles {
            public: files.public.overwriting_unreadable(),
            key: Some(key.overwriting_unreadable()),
        }
    } else {
        files
    };
    replica.put(view, files, needs_key, decision)?;
    // A key that was just copied has not been checked against the certificate; the next look does that.
    if !needs_key && let Some(bundle) = replica.wanted.known() {
        key_record.note(bundle, key_record.key_digest, decision);
    }
    Ok(())
}

/// The certificates whose key may give way. In a rotation, one side has the other's signing certificate beside its own.
fn predecessors<'a>(replica: &'a Replica) -> Vec<&'a Certificate> {
    let Some(wanted) = replica.wanted.known() else {
        return Vec::new();
    };
    let mut predecessors: Vec<_> = wanted.peers().collect();
    if let Some(found) = &replica.found
        && found.peers().any(|peer| peer == wanted.first())
    {
        predecessors.push(found.first());
    }
    predecessors
}
