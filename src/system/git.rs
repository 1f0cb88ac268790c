//! Checkouts, through the host's own git.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use percent_encoding::percent_decode_str;

use super::tool::printed_by;
use crate::base::AbsPath;
use crate::host::{Command, ErrorKind, Output, OutputSink};
use crate::world::{Effects, Failure, Fetched, Observation, Site, Subject, Task, Touched};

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

/// The tracked files that differ from the commit.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct EditsOf(pub Worktree);

/// The commit that a branch or tag names in a repository.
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
    command.env("GIT_TERMINAL_PROMPT", "0").env("GIT_OPTIONAL_LOCKS", "0")
}

/// Names the URL `kst` through the environment. git hands the URL to its own programs as an argument, so the
/// credentials in it travel apart, through a helper.
fn with_remote(mut command: Command, url: &str) -> Command {
    const HELPER: &str = r#"!printf 'username=%s\npassword=%s\n' "$KST_GIT_USER" "$KST_GIT_PASSWORD"; :"#;
    let bare = without_credentials(url);
    let mut settings = Vec::new();
    if let Some(parsed) = url::Url::parse(url).ok().filter(|_| bare != url) {
        let decoded = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let (user, password) = (decoded(parsed.username()), parsed.password().map(decoded));
        let setting = |name| format!("credential.{}.{name}", parsed.origin().ascii_serialization());
        settings.push(match password {
            // The account's own helpers would store the password.
            Some(_) => (setting("helper"), String::new()),
            None => (setting("username"), user.clone()),
        });
        settings.push((setting("helper"), HELPER.into()));
        command = command.env("KST_GIT_USER", user).env("KST_GIT_PASSWORD", password.unwrap_or_default());
    }
    settings.push(("remote.kst.url".into(), bare));
    command = command.env("GIT_CONFIG_COUNT", settings.len().to_string());
    for (place, (key, value)) in settings.into_iter().enumerate() {
        command = command.env(format!("GIT_CONFIG_KEY_{place}"), key).env(format!("GIT_CONFIG_VALUE_{place}"), value);
    }
    command
}

/// The URL as it may be shown and stored.
pub fn without_credentials(url: &str) -> String {
    match url::Url::parse(url) {
        Ok(mut parsed) if parsed.scheme().starts_with("http") && parsed.authority().contains('@') => {
            _ = (parsed.set_username(""), parsed.set_password(None));
            parsed.into()
        }
        _ => url.into(),
    }
}

async fn run(site: &Site, command: Command, live: Option<OutputSink<'_>>) -> Result<Output, Failure> {
    match site.host.run(command, live).await? {
        Err(error) if error.kind == ErrorKind::NotFound => {
            Err(Failure::new(format!("{error}; is `package \"git\"` declared before this?")))
        }
        output => Ok(output?),
    }
}

async fn output(site: &Site, command: Command, live: Option<OutputSink<'_>>) -> Result<String, Failure> {
    printed_by("git", &run(site, command, live).await?)
}

impl Worktree {
    fn git(&self) -> Command {
        git(self.user.as_ref()).args(["-C".into(), self.path.to_string()])
    }
}

impl Observation for HeadOf {
    type Output = Option<String>;

    async fn fetch(batch: &[Self], site: &Site) -> Fetched<Option<String>> {
        let ask = async |Self(tree): &Self| {
            let output = run(site, tree.git().args(["rev-parse", "--verify", "--quiet", "HEAD"]), None).await?;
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

impl Observation for EditsOf {
    type Output = Vec<String>;

    async fn fetch(batch: &[Self], site: &Site) -> Fetched<Vec<String>> {
        let ask = async |Self(tree): &Self| {
            let status = output(site, tree.git().args(["status", "--porcelain", "--untracked-files=no"]), None).await?;
            Ok(status.lines().filter_map(|line| line.get(3..)).map(String::from).collect())
        };
        Ok(join_all(batch.iter().map(ask)).await)
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.within(&self.0.path)
    }
}

impl Observation for Resolution {
    type Output = Option<String>;

    async fn fetch(batch: &[Self], site: &Site) -> Fetched<Option<String>> {
        let ask = async |Self { url, revision, user }: &Self| {
            // An annotated tag is listed twice; the line that ends in `^{}` has its commit.
            let names = [
                format!("refs/tags/{revision}^{{}}"),
                format!("refs/tags/{revision}"),
                format!("refs/heads/{revision}"),
                revision.clone(),
            ];
            let list = with_remote(git(user.as_ref()), url).args(["ls-remote", "kst"]).args(&names);
            let listing = output(site, list, None).await?;
            let commit_of =
                |name: &String| listing.lines().find_map(|line| line.strip_suffix(name.as_str())?.strip_suffix('\t'));
            Ok(names.iter().find_map(commit_of).map(String::from))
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
    /// Perhaps abbreviated.
    pub commit: String,
    pub edits: Edits,
    pub timeout: Option<Duration>,
}

#[async_trait]
impl Task for Checkout {
    async fn perform(&self, site: &Site, live: OutputSink<'_>) -> Result<(), Failure> {
        let step =
            async |command: Command| output(site, Command { timeout: self.timeout, ..command }, Some(live)).await;
        let (tree, object) = (&self.tree, format!("{}^{{commit}}", self.commit));
        step(git(tree.user.as_ref()).args(["init", "--quiet", &tree.path.to_string()])).await?;
        step(tree.git().args(["config", "remote.origin.url", &without_credentials(&self.url)])).await?;
        let branches = "+refs/heads/*:refs/remotes/origin/*";
        step(tree.git().args(["config", "--replace-all", "remote.origin.fetch", branches])).await?;
        let fetch =
            || with_remote(tree.git(), &self.url).args(["fetch", "--quiet", "--force", "--prune", "--tags", "kst"]);
        step(fetch().args([branches])).await?;
        if run(site, tree.git().args(["cat-file", "-e", &object]), None).await?.code != 0 {
            // It may be on no branch, as the head of a pull request is.
            let absent = |failure| Failure {
                message: format!("{} has no commit {}", without_credentials(&self.url), self.commit),
                ..failure
            };
            step(fetch().args([&self.commit])).await.map_err(absent)?;
        }
        let force = (self.edits == Edits::Discard).then_some("--force");
        step(tree.git().args(["checkout", "--quiet", "--detach"]).args(force).args([object])).await.map(drop)
    }

    fn effects(&self, effects: &mut Effects) {
        effects.unsettle(Subject::Everything);
        effects.obscure(HeadOf(self.tree.clone()), format!("{} is checked out earlier in this run", self.tree.path));
    }
}
