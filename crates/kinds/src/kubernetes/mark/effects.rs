//! The effects that one `taint` resource has had, so that a new effect replaces the old one and no other taint.

use kst_core::ResourceId;
use kst_host::Digest;
use kst_resource::Decision;
use kst_system::kubernetes::marks::{Marks, Slot};
use kst_world::{Halt, Record, Stored, View};
use serde::{Deserialize, Serialize};

/// A stored format.
#[derive(Serialize, Deserialize)]
struct EffectsRecord {
    /// A digest of the node and the key, either of which may be secret.
    taint: String,
    /// The latest is last.
    effects: Vec<String>,
}

pub struct PastEffects {
    record: Record<EffectsRecord>,
    past: EffectsRecord,
    key: String,
}

impl PastEffects {
    pub fn read(view: &View, resource: &ResourceId, node: &str, key: &str) -> Result<Self, Halt> {
        let record = view.record::<EffectsRecord>(resource);
        let taint = Digest::of(format!("{node}\n{key}")).to_string();
        let past = match record.look(view)? {
            Stored::Sound(past) if past.taint == taint => past,
            _ => EffectsRecord {
                taint,
                effects: Vec::new(),
            },
        };
        Ok(Self {
            record,
            past,
            key: key.to_owned(),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.past.effects.is_empty()
    }

    /// The taints that `effect` takes the place of.
    pub fn replaced_by(&self, effect: &str, marks: &Marks) -> Vec<Slot> {
        let slot = |effect: &str| Slot::Taint {
            key: self.key.clone(),
            effect: effect.to_owned(),
        };
        // A rollback may have brought an older one back in place of the latest.
        let count = if marks.get(&slot(effect)).is_none() {
            usize::MAX
        } else {
            1
        };
        let past = self.past.effects.iter().rev().take(count);
        past.filter(|past| *past != effect)
            .map(|past| slot(past))
            .collect()
    }

    /// None is for a resource that is absent.
    pub fn update(mut self, effect: Option<&str>, decision: &mut Decision) {
        if self.past.effects.last().map(String::as_str) == effect {
            return;
        }
        let Some(effect) = effect else {
            return decision.op(self.record.remove());
        };
        self.past.effects.retain(|past| past != effect);
        self.past.effects.push(effect.to_owned());
        decision.op(self.record.write(&self.past));
    }
}
