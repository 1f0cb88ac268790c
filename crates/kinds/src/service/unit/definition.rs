//! The files that a service writes: its unit file and its drop-in.

use kst_core::value::Value;
use kst_core::{AbsPath, ModeTarget};
use kst_host::{Content, Expect, FileKind, Op, Reach};
use kst_resource::{Attributes, Change, Decision, Diff, Invalid};
use kst_system::systemd::{Manager, UnitName, UnitText};
use kst_world::{Halt, Management, View};
use serde::{Deserialize, Serialize};

use super::render;
use crate::service::own_file::OwnFile;

pub struct Definition {
    pub unit: Option<Text>,
    pub overrides: Option<Text>,
}

pub struct Text {
    pub text: String,
    is_private: bool,
}

/// What systemd has yet to be told about rewritten files. It is on record from before they change until it is done.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Redefinition {
    /// Whether the `[Install]` section changed too.
    pub installation: bool,
}

pub fn unit_path(manager: &Manager, unit: &UnitName) -> AbsPath {
    manager.config_directory().join(unit.as_str())
}

pub fn drop_in_path(manager: &Manager, unit: &UnitName) -> AbsPath {
    manager
        .config_directory()
        .join(unit.drop_in_directory())
        .join("kst.conf")
}

impl Definition {
    pub fn read(attributes: &Attributes) -> Result<Self, Invalid> {
        let read = |attribute| -> Result<_, Invalid> {
            let is_private =
                attributes.is_secret(attribute) || attributes.get("private")? == Some(true);
            Ok(render::unit_file(attributes, attribute)?.map(|text| Text { text, is_private }))
        };
        let (unit, overrides) = (read("unit"), read("overrides"));
        if matches!(&unit, Ok(Some(unit)) if unit.text.trim().is_empty()) {
            let error =
                attributes.invalid("unit", "`unit` is empty, which to systemd means masked");
            return Err(error
                .help("give its sections, or use `masked = true`")
                .into());
        }
        Ok(Self {
            unit: unit?,
            overrides: overrides?,
        })
    }

    pub fn is_given(&self) -> bool {
        self.unit.is_some() || self.overrides.is_some()
    }

    /// Brings both files up to date.
    pub fn write(
        &self,
        view: &View,
        manager: &Manager,
        unit: &UnitName,
        decision: &mut Decision,
    ) -> Result<Option<Redefinition>, Halt> {
        let files = [
            self.unit.as_ref().map(|text| {
                text.write(
                    view,
                    OwnFile::new("unit", unit_path(manager, unit)),
                    decision,
                )
            }),
            self.overrides.as_ref().map(|text| {
                text.write(
                    view,
                    OwnFile::new("overrides", drop_in_path(manager, unit)),
                    decision,
                )
            }),
        ];
        let mut redefinition = None;
        for file in files.into_iter().flatten() {
            if let Some(Redefinition { installation }) = file? {
                redefinition
                    .get_or_insert_with(Redefinition::default)
                    .installation |= installation;
            }
        }
        Ok(redefinition)
    }
}

impl Text {
    fn write(
        &self,
        view: &View,
        own: OwnFile,
        decision: &mut Decision,
    ) -> Result<Option<Redefinition>, Halt> {
        let own = own.private_if(self.is_private);
        let path = own.file.path.clone();
        let (old, digest, entry) = (view.read(&path), view.digest(&path), view.entry(&path)?);
        let text = Some(self.text.as_str()).filter(|text| !text.trim().is_empty());
        // A link here is a mask, an alias or a package's unit: what it leads to must stay as it is.
        if let (Some(FileKind::Symlink { target }), Some(text)) =
            (entry.stat.map(|stat| stat.kind), text)
        {
            let diff = Diff {
                path: Some(path.clone()),
                old: [].into(),
                new: text.as_bytes().into(),
            };
            let change = Change::new(
                own.attribute,
                Value::from(format!("a link to {target}")),
                "a file",
            );
            decision.change(change.with_diff(Some(diff)));
            decision.op(Op::Remove { path: path.clone() });
            let permissions = own.file.ownership.wanted(view, None, ModeTarget::File)?;
            decision.op(Op::Write {
                path,
                content: Content::bytes(text),
                permissions,
                expect: Expect::Nothing,
                validate: None,
            });
            return Ok(Some(Redefinition { installation: true }));
        }
        digest?;
        let old = UnitText::of(&String::from_utf8_lossy(&old?.unwrap_or_default()));
        let installation = old.installation() != UnitText::of(&self.text).installation();
        Ok(own
            .set(view, text, decision)?
            .then_some(Redefinition { installation }))
    }
}

/// Removes the unit's file and kst's drop-in, unless another resource manages them. Returns whether there were any.
pub fn remove(
    view: &View,
    manager: &Manager,
    unit: &UnitName,
    decision: &mut Decision,
) -> Result<bool, Halt> {
    let drop_in = drop_in_path(manager, unit);
    let directory = drop_in.join("..");
    let files = [unit_path(manager, unit), drop_in].map(|path| (view.entry(&path), path));
    let siblings = view.walk(&directory, Reach::Children);
    let before = decision.actions.len();
    for (entry, path) in files {
        let is_file = entry?.stat.is_some_and(|stat| stat.kind == FileKind::File);
        if is_file && view.management(&path) == Management::None {
            decision.op(Op::Remove { path: path.clone() });
            let is_last = matches!(&*siblings.clone()?, [only] if only.path == path);
            if is_last && view.management(&directory) == Management::None {
                decision.op(Op::Remove {
                    path: directory.clone(),
                });
            }
        }
    }
    Ok(decision.actions.len() > before)
}
