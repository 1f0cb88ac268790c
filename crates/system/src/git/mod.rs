//! Checkouts, through the host's own git.

mod submodules;
mod work;

use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use percent_encoding::percent_decode_str;

pub use submodules::{StraySubmodules, UpdateSubmodules};
pub use work::{LossOf, Operation};

use super::tool::printed_by;
use kst_core::AbsPath;
use kst_host::{Command, ErrorKind, Output, OutputSink};
use kst_world::{Effects, Failure, Fetched, HostConnection, Observation, Subject, Task, Touched};

const LOOK_TIMEOUT: Duration = Duration::from_secs(60);

/// A working tree, and who works on it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Worktree {
    pub path: AbsPath,
    pub user: Option<String>,
}

/// The commit that a working tree is at; none before its first checkout.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct HeadOf(pub Worktree);

/// The URL of a checkout's `origin`, without credentials.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct OriginOf(pub Worktree);

/// What a checkout has fetched of the tag, and of origin's branch, of this name.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct RefsOf(pub Worktree, pub String);

/// A branch or tag, by its full name in a checkout.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ref {
    pub name: String,
    /// For an annotated tag, this is not the commit.
    pub object: String,
}

#[derive(Debug, Clone)]
pub struct Resolved {
    pub commit: String,
    /// What a fetch makes of it; none for `HEAD` and the like.
    pub fetched_as: Option<Ref>,
}

/// What a branch or tag names in a repository.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Resolution {
    pub url: String,
    pub revision: String,
    pub user: Option<String>,
}

fn git(user: Option<&String>) -> Command {
    let command = Command {
        user: user.cloned(),
        cwd: Some(AbsPath::root()),
        timeout: Some(LOOK_TIMEOUT),
        ..Command::tool(["git"])
    };
    // Without optional locks, looking does not rewrite the index.
    command
        .env("GIT_TERMINAL_PROMPT", "0")
        .env("GIT_OPTIONAL_LOCKS", "0")
}

/// Names the URL `kst` through the environment. git hands the URL to its own programs as an argument, so the
/// credentials in it travel apart, through a helper.
fn with_remote(mut command: Command, url: &str) -> Command {
    const HELPER: &str =
        r#"!printf 'username=%s\npassword=%s\n' "$KST_GIT_USER" "$KST_GIT_PASSWORD"; :"#;
    let bare = without_credentials(url);
    let mut settings = Vec::new();
    if bare != url
        && let Ok(parsed) = url::Url::parse(url)
    {
        let decoded = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let (user, password) = (decoded(parsed.username()), parsed.password().map(decoded));
        let setting = |name| {
            format!(
                "credential.{}.{name}",
                parsed.origin().ascii_serialization()
            )
        };
        settings.push(match password {
            // The account's own helpers would store the password.
            Some(_) => (setting("helper"), String::new()),
            None => (setting("username"), user.clone()),
        });
        settings.push((setting("helper"), HELPER.into()));
        command = command
            .env("KST_GIT_USER", user)
            .env("KST_GIT_PASSWORD", password.unwrap_or_default());
    }
    settings.push(("remote.kst.url".into(), bare));
    command = command.env("GIT_CONFIG_COUNT", settings.len().to_string());
    for (place, (key, value)) in settings.into_iter().enumerate() {
        command = command
            .env(format!("GIT_CONFIG_KEY_{place}"), key)
            .env(format!("GIT_CONFIG_VALUE_{place}"), value);
    }
    command
}

/// The URL as it may be shown and stored.
pub fn without_credentials(url: &str) -> String {
    match url::Url::parse(url) {
        Ok(mut parsed)
            if parsed.scheme().starts_with("http") && parsed.authority().contains('@') =>
        {
            _ = (parsed.set_username(""), parsed.set_password(None));
            parsed.into()
        }
        _ => url.into(),
    }
}

async fn run(
    connection: &HostConnection,
    command: Command,
    live: Option<OutputSink<'_>>,
) -> Result<Output, Failure> {
    match connection.host.run(command, live).await? {
        Err(error) if error.kind == ErrorKind::NotFound => Err(Failure::new(format!(
            "{error}; is `package \"git\"` declared before this?"
        ))),
        output => Ok(output?),
    }
}

async fn output(
    connection: &HostConnection,
    command: Command,
    live: Option<OutputSink<'_>>,
) -> Result<String, Failure> {
    printed_by("git", &run(connection, command, live).await?)
}

impl Worktree {
    fn git(&self) -> Command {
        git(self.user.as_ref()).args(["-C".into(), self.path.to_string()])
    }
}

impl Observation for HeadOf {
    type Output = Option<String>;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Option<String>> {
        let ask = async |Self(tree): &Self| {
            let output = run(
                connection,
                tree.git()
                    .args(["rev-parse", "--verify", "--quiet", "HEAD"]),
                None,
            )
            .await?;
            match output.code {
                0 => Ok(Some(String::from_utf8_lossy(&output.stdout).trim().into())),
                1 => Ok(None),
                _ => Err(Failure::exited("git", &output)),
            }
        };
        Ok(join_all(batch.iter().map(ask)).await)
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.within(&self.0.path.join(".git"))
    }
}

impl Observation for OriginOf {
    type Output = Option<String>;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Option<String>> {
        let ask = async |Self(tree): &Self| {
            let output = run(
                connection,
                tree.git()
                    .args(["config", "--get-all", "remote.origin.url"]),
                None,
            )
            .await?;
            match output.code {
                // git fetches from the first, if there are several.
                0 | 1 => Ok(String::from_utf8_lossy(&output.stdout)
                    .lines()
                    .next()
                    .map(without_credentials)),
                _ => Err(Failure::exited("git", &output)),
            }
        };
        Ok(join_all(batch.iter().map(ask)).await)
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.within(&self.0.path.join(".git"))
    }
}

impl Observation for RefsOf {
    type Output = Vec<Ref>;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Vec<Ref>> {
        let ask = async |Self(tree, revision): &Self| {
            let list = tree
                .git()
                .args(["for-each-ref", "--format=%(refname) %(objectname)"]);
            let list = list.args([
                format!("refs/tags/{revision}"),
                format!("refs/remotes/origin/{revision}"),
            ]);
            let listing = output(connection, list, None).await?;
            let pairs = listing.lines().filter_map(|line| line.split_once(' '));
            Ok(pairs
                .map(|(name, object)| Ref {
                    name: name.into(),
                    object: object.into(),
                })
                .collect())
        };
        Ok(join_all(batch.iter().map(ask)).await)
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.within(&self.0.path.join(".git"))
    }
}

impl Observation for Resolution {
    type Output = Option<Resolved>;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Option<Resolved>> {
        let ask = async |Self {
                             url,
                             revision,
                             user,
                         }: &Self| {
            let (tag, branch) = (
                format!("refs/tags/{revision}"),
                format!("refs/heads/{revision}"),
            );
            // An annotated tag is listed twice; the line that ends in `^{}` has its commit.
            let names = [&format!("{tag}^{{}}"), &tag, &branch, revision];
            let list = with_remote(git(user.as_ref()), url)
                .args(["ls-remote", "kst"])
                .args(names);
            let listing = output(connection, list, None).await?;
            let object_of = |name: &String| {
                listing.lines().find_map(|line| {
                    Some(
                        line.strip_suffix(name.as_str())?
                            .strip_suffix('\t')?
                            .to_owned(),
                    )
                })
            };
            let fetched_as = match (object_of(&tag), object_of(&branch)) {
                (Some(object), _) => Some(Ref {
                    name: tag.clone(),
                    object,
                }),
                (None, Some(object)) => Some(Ref {
                    name: format!("refs/remotes/origin/{revision}"),
                    object,
                }),
                (None, None) => None,
            };
            Ok(names
                .into_iter()
                .find_map(object_of)
                .map(|commit| Resolved { commit, fetched_as }))
        };
        Ok(join_all(batch.iter().map(ask)).await)
    }

    /// The repository may be a directory of this host.
    fn is_stale(&self, touched: &Touched) -> bool {
        AbsPath::new(self.url.trim_start_matches("file://")).is_ok_and(|path| touched.within(&path))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Edits {
    Keep,
    Discard,
}

/// Each step can be repeated, so a run that is cut off is finished by the next.
pub struct Checkout {
    pub tree: Worktree,
    pub url: String,
    /// None only fetches.
    pub switch: Option<Switch>,
    pub timeout: Option<Duration>,
}

pub struct Switch {
    /// Perhaps abbreviated.
    pub commit: String,
    pub edits: Edits,
}

#[async_trait]
impl Task for Checkout {
    async fn perform(
        &self,
        connection: &HostConnection,
        live: OutputSink<'_>,
    ) -> Result<(), Failure> {
        let step = async |command: Command| {
            output(
                connection,
                Command {
                    timeout: self.timeout,
                    ..command
                },
                Some(live),
            )
            .await
        };
        let (tree, url) = (&self.tree, without_credentials(&self.url));
        tracing::info!("fetching into {}", tree.path);
        step(git(tree.user.as_ref()).args(["init", "--quiet", &tree.path.to_string()])).await?;
        let branches = "+refs/heads/*:refs/remotes/origin/*";
        let fetch = || {
            with_remote(tree.git(), &self.url)
                .args(["fetch", "--quiet", "--force", "--prune", "--tags", "kst"])
        };
        step(fetch().args([branches])).await?;
        // Only now, so that a URL which does not work never counts as converged.
        step(
            tree.git()
                .args(["config", "--replace-all", "remote.origin.fetch", branches]),
        )
        .await?;
        step(
            tree.git()
                .args(["config", "--replace-all", "remote.origin.url", &url]),
        )
        .await?;
        let Some(Switch { commit, edits }) = &self.switch else {
            return Ok(());
        };
        let object = format!("{commit}^{{commit}}");
        if run(
            connection,
            tree.git().args(["cat-file", "-e", &object]),
            None,
        )
        .await?
        .code
            != 0
        {
            // It may be on no branch, as the head of a pull request is.
            let absent = |failure| Failure {
                message: format!("{url} has no commit {commit}"),
                ..failure
            };
            step(fetch().args([commit])).await.map_err(absent)?;
        }
        let overwrite = if *edits == Edits::Discard {
            "--force"
        } else {
            "--no-overwrite-ignore"
        };
        step(
            tree.git()
                .args(["checkout", "--quiet", "--detach", overwrite, &object]),
        )
        .await?;
        // Shows that the commit is nobody's work, even once a forced push has left it on no branch.
        step(tree.git().args(["update-ref", "refs/kst/checkout", "HEAD"]))
            .await
            .map(drop)
    }

    fn effects(&self, effects: &mut Effects) {
        effects.mark_uncertain(Subject::Tree(self.tree.path.clone()));
        if self.switch.is_some() {
            let reason = format!("{} is checked out earlier in this run", self.tree.path);
            effects.obscure(HeadOf(self.tree.clone()), reason);
        }
    }
}
