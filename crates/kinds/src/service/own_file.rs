//! A file that a resource writes on the side, and reports under one of its attributes.

use kst_core::AbsPath;
use kst_core::value::Value;
use kst_host::Content;
use kst_resource::managed_file::ManagedFile;
use kst_resource::ownership::Ownership;
use kst_resource::{Change, Decision};
use kst_world::{Halt, View};

pub struct OwnFile {
    pub attribute: &'static str,
    pub file: ManagedFile,
}

impl OwnFile {
    pub fn new(attribute: &'static str, path: AbsPath) -> Self {
        Self {
            attribute,
            file: ManagedFile::new(path, Ownership::default()),
        }
    }

    /// Only its owner may read a file that holds a secret.
    pub fn private_if(mut self, holds_secret: bool) -> Self {
        if holds_secret {
            self.file.ownership = self.file.ownership.with_mode(0o600);
        }
        self
    }

    /// Makes it hold `text`, or removes it. Returns whether the content changes.
    pub fn set(
        &self,
        view: &View,
        text: Option<&str>,
        decision: &mut Decision,
    ) -> Result<bool, Halt> {
        let Some(text) = text else {
            let removed = self.file.remove(view, decision)?;
            if removed {
                decision.change(Change::new(
                    self.attribute,
                    self.file.path.to_string(),
                    Value::Null,
                ));
            }
            return Ok(removed);
        };
        let mut own = Decision::default();
        self.file.fill(view, Content::bytes(text), &mut own)?;
        decision.actions.extend(own.actions);
        let mut rewritten = false;
        for mut change in own
            .changes
            .into_iter()
            .filter(|change| *change != Change::created())
        {
            if change.attribute == "content" {
                (change.attribute, rewritten) = (self.attribute.into(), true);
            }
            decision.change(change);
        }
        Ok(rewritten)
    }
}
