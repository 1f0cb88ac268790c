//! Which of its courses a CA that is no copy takes: recovery, a rotation, a new signature, or none.

use kst_pki::Role;
use kst_resource::Decision;
use kst_world::{Halt, View};

use super::key_record::KeyRecord;
use super::original::Original;
use super::rotation::{Progress, Stage};

pub fn decide(ca: &Original, view: &View, decision: &mut Decision) -> Result<(), Halt> {
    let progress = Progress::of(view.state_dir(), ca.cert.path());
    let (held, key_record, stage) = (
        ca.cert.read(view),
        KeyRecord::load(view, &ca.cert, &ca.key),
        progress.stage(view),
    );
    let (held, key_record, stage) = (held?, key_record?, stage?);
    if held.is_none() {
        return ca.recover_or_create(view, &key_record, decision);
    }
    let bundle = ca.bundle(view)?;
    if let Some(stage) = stage {
        match progress.successor(view)? {
            Some(successor) => return ca.follow(view, stage, &successor, &key_record, decision),
            None if stage == Stage::Trust => {
                return ca.begin_rotation(view, &progress, &bundle, &key_record, decision);
            }
            None if stage == Stage::Reissue => return Err(progress.lost_successor()),
            // Only the record of the stage is left of it.
            None => {}
        }
    }
    if key_record.key_digest.is_none() {
        return ca.recover_key(view, &bundle, decision);
    }
    ca.check_key(view, &bundle, &key_record)?;
    ca.check_declared(bundle.first())?;
    bundle
        .check_may_issue(Role::Leaf, view.now().into())
        .map_err(|error| ca.unfit(&error))?;
    if ca.has_former_parent(view, bundle.first())? {
        return ca.sign_again(view, &bundle, decision);
    }
    ca.put(view, None, None, decision)?;
    key_record.note(&bundle, key_record.key_digest, decision);
    Ok(())
}
