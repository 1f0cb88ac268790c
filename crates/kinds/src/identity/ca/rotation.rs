//! What a CA's files hold at each stage of a rotation.
//!
//! `kst certs rotate-ca` only records the stage and converges. The CA follows the record, and all else follows the
//! CA's files: the first certificate signs, and all of them are trusted. So any converge carries a stage forward.

use std::fmt;

use kst_core::AbsPath;
use kst_host::{Content, Op};
use kst_pki::{Bundle, NameConstraints, Role, Template};
use kst_resource::{Decision, ROTATIONS};
use kst_world::{Halt, Record, View};
use serde::{Deserialize, Serialize};

use super::key_record::KeyRecord;
use super::original::Original;
use crate::identity::key_files::{generate_key, new_key, replacement};

/// A field of a CA: the name of the stage that its rotation is at, or null.
pub const STAGE_FIELD: &str = "rotation";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// The old CA signs; both are trusted.
    Trust,
    /// The new CA signs; both are trusted.
    Reissue,
    /// Only the new CA is trusted.
    Drop,
}

impl Stage {
    pub const ALL: [Self; 3] = [Self::Trust, Self::Reissue, Self::Drop];

    pub fn name(self) -> &'static str {
        match self {
            Self::Trust => "trust",
            Self::Reissue => "reissue",
            Self::Drop => "drop",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|stage| stage.name() == name)
    }

    pub fn purpose(self) -> &'static str {
        match self {
            Self::Trust => "the old CA and the new are both trusted",
            Self::Reissue => "the new CA signs",
            Self::Drop => "the old CA is no longer trusted",
        }
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[derive(Serialize, Deserialize)]
struct Reached {
    stage: Stage,
}

/// The new CA, kept from the first stage to the last. All are PEM.
#[derive(Serialize, Deserialize)]
pub(super) struct Successor {
    predecessor: String,
    certificate: String,
    key: String,
}

/// The records of one CA's rotation, on its host.
pub struct Progress {
    reached: Record<Reached>,
    successor: Record<Successor>,
}

impl Progress {
    /// For the CA whose certificate is at `cert`.
    pub fn of(state_dir: &AbsPath, cert: &AbsPath) -> Self {
        Self {
            reached: Record::new(state_dir, ROTATIONS, cert.as_bytes()),
            successor: Record::new(state_dir, "successor", cert.as_bytes()),
        }
    }

    pub fn enter(&self, stage: Stage) -> Op {
        self.reached.write(&Reached { stage })
    }

    /// The stage goes last, so that no key is ever left behind without it.
    pub fn finish(&self) -> Vec<Op> {
        vec![self.successor.remove(), Op::Barrier, self.reached.remove()]
    }

    pub(super) fn stage(&self, view: &View) -> Result<Option<Stage>, Halt> {
        Ok(self.reached.read(view)?.map(|reached| reached.stage))
    }

    pub(super) fn successor(&self, view: &View) -> Result<Option<Successor>, Halt> {
        self.successor.read_masked(view)
    }

    pub(super) fn lost_successor(&self) -> Halt {
        let (lost, stage) = (&self.successor.path, &self.reached.path);
        Halt::failed(format!(
            "the new CA of the rotation is gone from {lost}; restore that, or remove {stage} and rotate again"
        ))
    }
}

impl Original {
    /// The new CA says what is declared now, and otherwise what the old one says.
    pub(super) fn begin_rotation(
        &self,
        view: &View,
        progress: &Progress,
        bundle: &Bundle,
        key_record: &KeyRecord,
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        let old = bundle.first();
        self.check_replaceable(old)?;
        self.check_key(view, bundle, key_record)?;
        let name = self
            .common_name
            .clone()
            .unwrap_or_else(|| old.subject().short_name());
        let organizations = self
            .organizations
            .clone()
            .unwrap_or_else(|| old.subject().organizations());
        let mut template =
            Template::authority(old.subject().saying(&name, &organizations), self.lifetime);
        template.constraints = self
            .constraints
            .as_ref()
            .map_or(old.constraints_der.clone(), NameConstraints::to_der);
        if old.role != Role::Leaf {
            template.role = old.role;
        }
        self.check_parent_may_sign(view, &template)?;
        if view.entropy().is_none() {
            let switches = effective(view, Stage::Trust, bundle) > Stage::Trust;
            decision.change(replacement("cert", Some(bundle), None).because(reason(Stage::Trust)));
            decision
                .changes
                .extend(switches.then(|| new_key(reason(Stage::Trust))));
            return self.put(
                view,
                switches.then_some(Content::Unknown),
                Some(Content::Unknown),
                decision,
            );
        }
        let algorithm = self
            .algorithm
            .or(old.public_key.algorithm())
            .unwrap_or_default();
        let key = generate_key(view, &progress.successor.path, algorithm);
        let (new, key) = self.sign(view, &template, key)?;
        let successor = Successor {
            predecessor: old.to_pem(),
            certificate: new.to_pem(),
            key: key.to_pem(),
        };
        decision.op(progress.successor.write_masked(&successor));
        decision.op(Op::Barrier);
        self.follow(view, Stage::Trust, &successor, key_record, decision)
    }

    pub(super) fn follow(
        &self,
        view: &View,
        stage: Stage,
        successor: &Successor,
        key_record: &KeyRecord,
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        let [old, new] = [&successor.predecessor, &successor.certificate].map(Bundle::from_pem);
        let (Ok(old), Ok(new)) = (old, new) else {
            return Err(Progress::of(view.state_dir(), self.cert.path()).lost_successor());
        };
        let found = &self.cert.bundle(view)?;
        let files_stage = effective(view, stage, &old);
        let others = found
            .iter()
            .filter(|member| *member != old.first())
            .cloned();
        let wanted = match files_stage {
            Stage::Trust => old.clone().with(others).with(new.iter().cloned()),
            Stage::Reissue => new.with(old.iter().cloned()).with(others),
            Stage::Drop => new.with(others),
        };
        let signer = &wanted.first().public_key;
        let has_key = match files_stage {
            Stage::Trust => self.check_key(view, &old, key_record).map(|()| true)?,
            Stage::Reissue | Stage::Drop => {
                key_record.confirms(signer) || self.key.is_key_of(view, signer)?
            }
        };
        let key = (!has_key).then(|| Content::masked(&successor.key));
        let key_digest = self.key_digest_after(view, key.as_ref(), key_record)?;
        let cert = (wanted != *found).then(|| Content::bytes(wanted.to_pem()));
        decision.changes.extend(
            cert.is_some()
                .then(|| replacement("cert", Some(found), Some(&wanted)).because(reason(stage))),
        );
        decision
            .changes
            .extend(key.is_some().then(|| new_key(reason(stage))));
        self.put(view, key, cert, decision)?;
        key_record.note(&wanted, key_digest, decision);
        Ok(())
    }
}

/// An expired CA can sign nothing and is trusted by nobody, so its successor takes over at once.
fn effective(view: &View, stage: Stage, old: &Bundle) -> Stage {
    if old.first().not_after <= view.now().into() {
        stage.max(Stage::Reissue)
    } else {
        stage
    }
}

fn reason(stage: Stage) -> String {
    format!("rotation stage `{stage}`: {}", stage.purpose())
}
