//! What the kinds that manage a directory have in common.

use kst_core::{AbsPath, ModeTarget};
use kst_host::{FileKind, Op, Permissions, Stat};
use kst_resource::managed_file::{Target, follow};
use kst_resource::ownership::Ownership;
use kst_resource::{Attributes, Decision, Invalid};
use kst_world::{Halt, View};

use super::summary::ChangeSummary;

/// Where a declared directory is, through a symlink at its path.
pub fn locate(view: &View, path: &AbsPath) -> Result<Target, Halt> {
    let target = follow(view, path)?;
    match &target.stat {
        Some(stat) if stat.kind != FileKind::Directory => Err(not_a_directory(path)),
        _ => Ok(target),
    }
}

pub fn not_a_directory(path: &AbsPath) -> Halt {
    Halt::failed(format!(
        "{path} exists and is not a directory; move it away, or declare another path"
    ))
}

/// Creates the directory or corrects its own permissions.
pub fn create_or_correct(
    view: &View,
    target: &Target,
    ownership: &Ownership,
    decision: &mut Decision,
) -> Result<(), Halt> {
    let permissions = ownership.wanted(view, target.stat.as_ref(), ModeTarget::Directory)?;
    let changes = ownership.changes(view, target.stat.as_ref(), permissions)?;
    if target.stat.is_none() {
        decision.create();
    }
    if target.stat.is_none() || !changes.is_empty() {
        decision.changes.extend(changes);
        decision.op(Op::MakeDir {
            path: target.path.clone(),
            permissions,
        });
    }
    Ok(())
}

/// Corrects the permissions of one entry below a directory. A symlink has only an owner and a group.
pub fn correct(
    view: &View,
    (path, stat): (&AbsPath, &Stat),
    ownership: &Ownership,
    wanted: Permissions,
    (summary, decision): (&mut ChangeSummary, &mut Decision),
) {
    let mode = if stat.is_link() { None } else { wanted.mode };
    let differs = |wanted: Option<u32>, found| wanted.is_some_and(|wanted| wanted != found);
    if differs(wanted.uid, stat.uid) || differs(wanted.gid, stat.gid) || differs(mode, stat.mode) {
        let permissions = Permissions { mode, ..wanted };
        summary.add(path, || ownership.changes(view, Some(stat), permissions));
        decision.op(Op::SetPermissions {
            path: path.clone(),
            permissions,
        });
    }
}

/// Reads a switch that makes a resource reach everything below its directory, which must then not be `/`.
pub fn recursive_flag(attributes: &Attributes, name: &'static str) -> Result<bool, Invalid> {
    let on = attributes.get(name)?.unwrap_or(false);
    if on && attributes.path()?.is_root() {
        let error = attributes.invalid(
            name,
            format!("`{name}` on `/` would reach every file of the host"),
        );
        return Err(error
            .help("check that the path is not built from an empty value")
            .into());
    }
    Ok(on)
}
