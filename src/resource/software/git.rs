//! `git`: a checkout at a revision.

use std::time::Duration;

use crate::catalog::Ensure;
use crate::host::{Op, Reach};
use crate::resource::{Attributes, Change, Claim, Decision, Footprint, Invalid, Kind, Links, Resource, Thing};
use crate::schema::{FieldOrigin, Schema};
use crate::system::git::{Checkout, Edits, EditsOf, HeadOf, Resolution, Worktree, without_credentials};
use crate::value::{Type, Value};
use crate::world::{Halt, View};

pub const KIND: Kind = Kind { schema, links, build, footprint: Footprint::Unbounded };

const SHORTEST_COMMIT: usize = 7;
const FULL_COMMIT: usize = 40;

fn schema() -> Schema {
    Schema::new("git", "A checkout. Only its commit is compared, so edited files are no drift.")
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
            "True gives up edits to move to another commit or to remove it, and checks out into a directory that has \
             files.",
        )
        .optional("user", Type::String, "Who runs git, and so owns the files.")
        .field("commit", Type::String, FieldOrigin::Host, "The commit that is checked out, in full.")
}

fn links(attributes: &Attributes, links: &mut Links) {
    links.by_name(Claim::Contributes, attributes.path().ok());
    let checkout = attributes.path().ok().map(|path| Thing::Named("checkout", path.to_string()));
    links.holds_for_good(checkout, "a checkout may hold work that is nowhere else");
    links.by_name(Claim::Uses, Some(Thing::Named("package", "git".into())));
    links.by_attribute("user", Claim::Uses, attributes.known("user").map(|user| Thing::Named("user", user)));
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let url = attributes.get::<String>("url")?.unwrap_or_default();
    if attributes.has("url") && (url.is_empty() || url.starts_with('-') || url.contains(char::is_control)) {
        let error = attributes.invalid("url", "`url` names no repository");
        return Err(error.help("give a URL, `host:path`, or an absolute path").into());
    }
    let revision = attributes.get::<String>("revision")?.unwrap_or_else(|| "HEAD".into());
    let is_forbidden = |c: char| c.is_control() || " ~^:?*[\\".contains(c);
    if revision.is_empty() || revision.starts_with('-') || revision.contains(is_forbidden) {
        let error = attributes.invalid("revision", format!("{revision:?} cannot be a branch, a tag or a commit"));
        return Err(error.help("give a plain name, such as \"main\" or \"v1.2.0\"").into());
    }
    let tree = Worktree { path: attributes.path()?, user: attributes.get("user")? };
    let edits = if attributes.get("force")? == Some(true) { Edits::Discard } else { Edits::Keep };
    Ok(Box::new(Git { ensure: attributes.ensure(), tree, url, revision, edits, timeout: attributes.timeout() }))
}

struct Git {
    ensure: Ensure,
    tree: Worktree,
    url: String,
    revision: String,
    edits: Edits,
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
        let (exists, head) = (view.exists(&self.tree.path.join(".git")), view.observe(HeadOf(self.tree.clone())));
        if !exists? && !matches!(head, Err(Halt::Unknown(_))) {
            return Ok(Found::NoCheckout);
        }
        Ok(head?.as_deref().map_or(Found::Unfinished, Found::At))
    }

    fn wanted_commit(&self, view: &View) -> Result<String, Halt> {
        let Self { url, revision, .. } = self;
        let is_hex = revision.bytes().all(|byte| byte.is_ascii_hexdigit());
        if is_hex && revision.len() >= FULL_COMMIT {
            return Ok(revision.to_lowercase());
        }
        match view.observe(Resolution { url: url.clone(), revision: revision.clone(), user: self.tree.user.clone() })? {
            Some(commit) => Ok(commit.clone()),
            None if is_hex && revision.len() >= SHORTEST_COMMIT => Ok(revision.to_lowercase()),
            None => Err(Halt::failed(format!("{} has no branch or tag `{revision}`", without_credentials(url)))),
        }
    }

    /// With no commit checked out, files are git's own only if something has been fetched.
    fn spare_other_files(&self, view: &View, deed: &str) -> Result<(), Halt> {
        if self.edits == Edits::Discard {
            return Ok(());
        }
        let (path, repository) = (&self.tree.path, self.tree.path.join(".git"));
        let (listing, has_fetched) = (view.walk(path, Reach::Children), view.exists(&repository.join("FETCH_HEAD")));
        if listing?.iter().all(|listed| listed.path == repository) || has_fetched? {
            return Ok(());
        }
        Err(Halt::failed(format!("{path} has files and is no checkout; set `force = true` to {deed}")))
    }

    fn spare_edits(&self, view: &View, deed: &str) -> Result<(), Halt> {
        if self.edits == Edits::Discard {
            return Ok(());
        }
        match view.observe(EditsOf(self.tree.clone()))?.first() {
            Some(file) => Err(Halt::failed(format!(
                "{file} is edited in {}; set `force = true` to {deed} all the same",
                self.tree.path
            ))),
            None => Ok(()),
        }
    }
}

impl Resource for Git {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let mut decision = Decision::default();
        let (path, found) = (&self.tree.path, self.found(view));
        if self.ensure == Ensure::Absent {
            match found? {
                Found::NoCheckout => return Ok(decision),
                Found::Unfinished => self.spare_other_files(view, "remove it")?,
                Found::At(_) => self.spare_edits(view, "remove it")?,
            }
            decision.change(Change::removed());
            decision.op(Op::RemoveTree { path: path.clone() });
            return Ok(decision);
        }
        let commit = self.wanted_commit(view)?;
        let (from, edits) = match found? {
            Found::At(head) if head.starts_with(&commit) => return Ok(decision),
            Found::At(head) => {
                self.spare_edits(view, "move it")?;
                (head.into(), self.edits)
            }
            Found::NoCheckout | Found::Unfinished => {
                self.spare_other_files(view, "check out over them")?;
                (Value::Null, Edits::Discard)
            }
        };
        decision.changes.extend((from == Value::Null).then(Change::created));
        decision.change(Change::new("revision", from, commit.as_str()).because(&self.revision));
        decision.task(Checkout {
            tree: self.tree.clone(),
            url: self.url.clone(),
            commit,
            edits,
            timeout: self.timeout,
        });
        Ok(decision)
    }

    fn field(&self, _commit: &str, view: &View) -> Result<Value, Halt> {
        match self.found(view)? {
            Found::At(commit) => Ok(commit.into()),
            _ => Err(Halt::failed(format!("{} is not checked out", self.tree.path))),
        }
    }
}
