//! `git`: a checkout at a revision.

use std::time::Duration;

use kst_core::catalog::Ensure;
use kst_core::first_few;
use kst_core::schema::{FieldOrigin, Schema};
use kst_core::value::{Type, Value};
use kst_host::{Op, Reach};
use kst_resource::{
    Attributes, Change, Claim, Decision, Footprint, HostPath, Invalid, Kind, Links, Resource, Thing,
};
use kst_system::git::{
    Checkout, Edits, HeadOf, LossOf, Operation, OriginOf, RefsOf, Resolution, Resolved,
    StraySubmodules, Switch, UpdateSubmodules, Worktree, without_credentials,
};
use kst_world::{Halt, Lock, View};

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Unbounded,
};

const SHORTEST_COMMIT: usize = 7;
const FULL_COMMIT: usize = 40;
const MOST_NAMED: usize = 5;

fn schema() -> Schema {
    Schema::new("git", "A checkout. Only its commit and its origin are compared, so edited files are no drift.")
        .named(Type::Path, "The directory.")
        .needed("url", Type::String, "The repository, as the host's git takes it. A password in it is not stored.")
        .optional(
            "revision",
            Type::String,
            "A branch, which is followed, a tag or a commit. The default is the repository's `HEAD`.",
        )
        .optional(
            "force",
            Type::Bool,
            "True gives up work that exists nowhere else, such as edits and unpushed commits, to move to another commit \
             or to remove it. It also checks out into a directory that has files.",
        )
        .optional("submodules", Type::Bool, "True also checks out its submodules, and theirs, at the commits that it names.")
        .optional("user", Type::String, "Who runs git, and so owns the files.")
        .field("commit", Type::String, FieldOrigin::Host, "The commit that is checked out, in full.")
}

fn links(attributes: &Attributes, links: &mut Links) {
    links.by_name(Claim::Contributes, attributes.path().ok());
    if attributes.ensure() == Ensure::Present {
        links.lock(attributes.path().ok().map(Lock::Path));
    }
    let checkout = attributes
        .path()
        .ok()
        .map(|path| Thing::Named("checkout", path.to_string()));
    links.holds_for_good(checkout, "a checkout may hold work that is nowhere else");
    links.by_name(Claim::Uses, Some(Thing::Named("package", "git".into())));
    links.by_attribute(
        "user",
        Claim::Uses,
        attributes
            .known("user")
            .map(|user| Thing::Named("user", user)),
    );
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let url = attributes.get::<String>("url")?.unwrap_or_default();
    if attributes.has("url")
        && (url.is_empty() || url.starts_with('-') || url.contains(char::is_control))
    {
        let error = attributes.invalid("url", "`url` names no repository");
        return Err(error
            .help("give a URL, `host:path`, or an absolute path")
            .into());
    }
    let revision = attributes
        .get::<String>("revision")?
        .unwrap_or_else(|| "HEAD".into());
    let is_forbidden = |c: char| c.is_control() || " ~^:?*[\\".contains(c);
    if revision.is_empty() || revision.starts_with('-') || revision.contains(is_forbidden) {
        let error = attributes.invalid(
            "revision",
            format!("{revision:?} cannot be a branch, a tag or a commit"),
        );
        return Err(error
            .help("give a plain name, such as \"main\" or \"v1.2.0\"")
            .into());
    }
    let tree = Worktree {
        path: attributes.path()?,
        user: attributes.get("user")?,
    };
    let edits = if attributes.get("force")? == Some(true) {
        Edits::Discard
    } else {
        Edits::Keep
    };
    Ok(Box::new(Git {
        ensure: attributes.ensure(),
        tree,
        url,
        revision,
        edits,
        has_submodules: attributes.get("submodules")? == Some(true),
        timeout: attributes.timeout(),
    }))
}

struct Git {
    ensure: Ensure,
    tree: Worktree,
    url: String,
    revision: String,
    edits: Edits,
    has_submodules: bool,
    timeout: Option<Duration>,
}

enum Found<'a> {
    NoCheckout,
    /// A repository with no commit: a checkout that was cut off, or somebody's `git init`.
    Unfinished,
    At(&'a str),
}

impl Git {
    fn found<'a>(&self, view: &View<'a>) -> Result<Found<'a>, Halt> {
        let (exists, head) = (
            view.exists(&self.tree.path.join(".git")),
            view.observe(HeadOf(self.tree.clone())),
        );
        if !exists? && !matches!(head, Err(Halt::Unknown(_))) {
            return Ok(Found::NoCheckout);
        }
        Ok(head?.as_deref().map_or(Found::Unfinished, Found::At))
    }

    fn wanted(&self, view: &View) -> Result<Resolved, Halt> {
        let Self { url, revision, .. } = self;
        let is_hex = revision.bytes().all(|byte| byte.is_ascii_hexdigit());
        let as_commit = || Resolved {
            commit: revision.to_lowercase(),
            fetched_as: None,
        };
        if is_hex && revision.len() >= FULL_COMMIT {
            return Ok(as_commit());
        }
        view.prefetch(RefsOf(self.tree.clone(), revision.clone()));
        match view.observe(Resolution {
            url: url.clone(),
            revision: revision.clone(),
            user: self.tree.user.clone(),
        })? {
            Some(resolved) => Ok(resolved.clone()),
            None if is_hex && revision.len() >= SHORTEST_COMMIT => Ok(as_commit()),
            None => Err(Halt::failed(format!(
                "{} has no branch or tag `{revision}`",
                without_credentials(url)
            ))),
        }
    }

    /// With no commit checked out, files are git's own only if something has been fetched.
    fn check_no_other_files(&self, view: &View) -> Result<(), Halt> {
        if self.edits == Edits::Discard {
            return Ok(());
        }
        let (path, repository) = (&self.tree.path, self.tree.path.join(".git"));
        let (listing, has_fetched) = (
            view.walk(path, Reach::Children),
            view.exists(&repository.join("FETCH_HEAD")),
        );
        if listing?.iter().all(|listed| listed.path == repository) || has_fetched? {
            return Ok(());
        }
        Err(Halt::failed(format!(
            "{path} has files and is no checkout; set `force = true` to check out over them"
        )))
    }

    fn check_no_work_is_lost(
        &self,
        view: &View,
        operation: Operation,
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        if self.edits == Edits::Discard {
            return Ok(());
        }
        let (path, loss) = (
            &self.tree.path,
            view.observe(LossOf(self.tree.clone(), operation))?,
        );
        if !loss.work.is_empty() {
            let (work, verb) = (
                first_few(&loss.work, MOST_NAMED),
                if operation == Operation::Move {
                    "move"
                } else {
                    "remove"
                },
            );
            return Err(Halt::failed(format!(
                "{path} has work that exists nowhere else ({work}); set `force = true` to {verb} it all the same"
            )));
        }
        if !loss.ignored.is_empty() {
            decision.warn(format!(
                "files that git ignores go with {path}: {}",
                first_few(&loss.ignored, MOST_NAMED)
            ));
        }
        Ok(())
    }

    fn compare_origin(&self, view: &View, decision: &mut Decision) -> Result<(), Halt> {
        let (current, wanted) = (
            view.observe(OriginOf(self.tree.clone()))?,
            without_credentials(&self.url),
        );
        if current.as_ref() != Some(&wanted) {
            decision.change(Change::new(
                "url",
                current.clone().map_or(Value::Null, Value::from),
                wanted,
            ));
        }
        Ok(())
    }

    fn compare_submodules(&self, view: &View, decision: &mut Decision) -> Result<(), Halt> {
        if !self.has_submodules {
            return Ok(());
        }
        let stray = view.observe(StraySubmodules(self.tree.clone()))?;
        if stray.iter().any(|it| it.is_checked_out) {
            self.check_no_work_is_lost(view, Operation::Move, decision)?;
        }
        if !stray.is_empty() {
            let paths = stray.iter().map(|it| it.path.as_str()).collect::<Value>();
            decision.change(Change::new("submodules", Value::Null, paths));
        }
        Ok(())
    }

    /// A build may ask `git describe` for its version, so the name must be there as well as the commit.
    fn compare_name(
        &self,
        view: &View,
        wanted: &Resolved,
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        if let Some(name) = &wanted.fetched_as
            && !view
                .observe(RefsOf(self.tree.clone(), self.revision.clone()))?
                .contains(name)
        {
            let change = Change::new("revision", Value::Null, self.revision.as_str());
            decision.change(
                change.because("the commit is checked out, but this name for it is not fetched"),
            );
        }
        Ok(())
    }
}

impl Resource for Git {
    fn paths(&self, _: &View) -> Result<Vec<HostPath>, Halt> {
        Ok(vec![HostPath::Exact(self.tree.path.join(".git"))])
    }

    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let mut decision = Decision::default();
        let found = self.found(view);
        if self.ensure == Ensure::Absent {
            if !matches!(found?, Found::NoCheckout) {
                self.check_no_work_is_lost(view, Operation::Remove, &mut decision)?;
                decision.change(Change::removed());
                decision.op(Op::RemoveTree {
                    path: self.tree.path.clone(),
                });
            }
            return Ok(decision);
        }
        view.prefetch(OriginOf(self.tree.clone()));
        let wanted = self.wanted(view)?;
        let revision = |from: Value| {
            Change::new("revision", from, wanted.commit.as_str()).because(&self.revision)
        };
        let edits = match found? {
            Found::At(head) if head.starts_with(&wanted.commit) => {
                self.compare_origin(view, &mut decision)?;
                self.compare_name(view, &wanted, &mut decision)?;
                self.compare_submodules(view, &mut decision)?;
                None
            }
            Found::At(head) => {
                self.check_no_work_is_lost(view, Operation::Move, &mut decision)?;
                self.compare_origin(view, &mut decision)?;
                decision.change(revision(head.into()));
                Some(self.edits)
            }
            Found::NoCheckout | Found::Unfinished => {
                self.check_no_other_files(view)?;
                decision.create();
                decision.change(revision(Value::Null));
                Some(Edits::Discard)
            }
        };
        if !decision.changes.is_empty() {
            let switch = edits.map(|edits| Switch {
                commit: wanted.commit,
                edits,
            });
            decision.task(Checkout {
                tree: self.tree.clone(),
                url: self.url.clone(),
                switch,
                timeout: self.timeout,
            });
            if self.has_submodules {
                decision.task(UpdateSubmodules {
                    tree: self.tree.clone(),
                    edits: self.edits,
                    timeout: self.timeout,
                });
            }
        }
        Ok(decision)
    }

    fn field(&self, _commit: &str, view: &View) -> Result<Value, Halt> {
        match self.found(view)? {
            Found::At(commit) => Ok(commit.into()),
            _ => Err(Halt::failed(format!(
                "{} is not checked out",
                self.tree.path
            ))),
        }
    }
}
