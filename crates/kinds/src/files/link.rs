//! `link`: a symbolic link.

use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::{Type, Value};
use kst_core::{AbsPath, ModeTarget};
use kst_host::{FileKind, Op, Permissions, Reach};
use kst_resource::ownership::Ownership;
use kst_resource::{
    Attributes, Change, Claim, Decision, Footprint, HostPath, Invalid, Kind, Links, Resource,
};
use kst_world::{Halt, View};

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Bounded,
};

const LONGEST_TARGET: usize = 4095;

fn schema() -> Schema {
    Schema::new("link", "A symbolic link, switched atomically.")
        .named(Type::Path, "The path of the link.")
        .needed(
            "target",
            Type::String,
            "What it points to, absolute or relative to the link. It need not exist.",
        )
        .including(Ownership::attributes)
        .optional(
            "force",
            Type::Bool,
            "Replaces a file or an empty directory at the path.",
        )
}

fn links(attributes: &Attributes, links: &mut Links) {
    let path = attributes.path().ok();
    let target = path.as_ref().zip(attributes.known::<String>("target"));
    links.by_attribute(
        "target",
        Claim::Uses,
        target.map(|(path, target)| path.join("..").join(target)),
    );
    links.by_name(Claim::Owns, path);
    Ownership::links(attributes, links);
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let path = attributes.path()?;
    if attributes.ensure() == Ensure::Absent {
        return Ok(Box::new(NoLink { path }));
    }
    let target: String = attributes.require("target")?;
    if target.is_empty() || target.contains('\0') || target.len() > LONGEST_TARGET {
        let error = attributes.invalid("target", "no link can have this target");
        return Err(error
            .help("give a path of 1 to 4095 bytes without a NUL character")
            .into());
    } else if !target.contains("..") && path.join("..").join(&target) == path {
        let error = attributes.invalid("target", "the link would point to itself");
        return Err(error
            .help("the name is where the link goes, and `target` is what it points to")
            .into());
    }
    let force = attributes.get("force")?.unwrap_or(false);
    Ok(Box::new(Symlink {
        path,
        target,
        ownership: Ownership::read(attributes)?,
        force,
    }))
}

struct Symlink {
    path: AbsPath,
    target: String,
    ownership: Ownership,
    force: bool,
}

impl Resource for Symlink {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let (entry, permissions) = (
            view.entry(&self.path),
            self.ownership.wanted(view, None, ModeTarget::File),
        );
        let (stat, permissions) = (entry?.stat, permissions?);
        let (mut decision, path) = (Decision::default(), &self.path);
        let old = match stat.as_ref().map(|stat| &stat.kind) {
            Some(FileKind::Symlink { target }) => Value::from(target.as_str()),
            other => {
                self.clear(view, other, &mut decision)?;
                Value::Null
            }
        };
        let link = stat.as_ref().filter(|stat| stat.is_link());
        let owners = self.ownership.changes(view, link, permissions)?;
        let mut needed = if owners.is_empty() {
            Permissions::default()
        } else {
            permissions
        };
        if old.as_str() != Some(&self.target) {
            self.check_leads_away(view)?;
            decision.change(Change::new("target", old, self.target.as_str()));
            decision.op(Op::Symlink {
                path: path.clone(),
                target: self.target.clone(),
            });
            // The new link is another file, which would belong to whoever runs kst.
            let account = view.account();
            let kept =
                link.filter(|link| account.uid == 0 && (link.uid, link.gid) != (0, account.gid));
            needed.uid = permissions.uid.or(kept.map(|link| link.uid));
            needed.gid = permissions.gid.or(kept.map(|link| link.gid));
        }
        if needed != Permissions::default() {
            decision.op(Op::SetPermissions {
                path: path.clone(),
                permissions: needed,
            });
        }
        decision.changes.extend(owners);
        Ok(decision)
    }

    fn paths(&self, _: &View) -> Result<Vec<HostPath>, Halt> {
        Ok(vec![HostPath::Link(self.path.clone(), self.target.clone())])
    }
}

impl Symlink {
    fn check_leads_away(&self, view: &View) -> Result<(), Halt> {
        if view.aside().would_loop(&self.path, &self.target)? {
            let Self { path, target, .. } = self;
            return Err(Halt::failed(format!(
                "{path} would point to itself, since {target} leads through it; give another target"
            )));
        }
        Ok(())
    }

    /// Makes way for a new link where there is something else, or nothing.
    fn clear(
        &self,
        view: &View,
        found: Option<&FileKind>,
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        let path = &self.path;
        let Some(found) = found else {
            decision.create();
            return Ok(());
        };
        let is_directory = *found == FileKind::Directory;
        let sort = if is_directory { "directory" } else { "file" };
        if is_directory && !view.walk(path, Reach::Children)?.is_empty() {
            return Err(Halt::failed(format!(
                "{path} is a directory that is not empty; move it away first"
            )));
        } else if !self.force {
            return Err(Halt::failed(format!(
                "{path} is a {sort}, not a symlink; add `force = true` to replace it"
            )));
        } else if is_directory {
            decision.op(Op::Remove { path: path.clone() });
        }
        decision.change(Change::new("type", sort, "link"));
        Ok(())
    }
}

struct NoLink {
    path: AbsPath,
}

impl Resource for NoLink {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let mut decision = Decision::default();
        match view.entry(&self.path)?.stat.map(|stat| stat.kind) {
            None => {}
            Some(FileKind::Symlink { .. }) => {
                decision.change(Change::removed());
                decision.op(Op::Remove {
                    path: self.path.clone(),
                });
            }
            Some(_) => decision.warn(format!("{} is not a symlink, so it stays", self.path)),
        }
        Ok(decision)
    }
}
