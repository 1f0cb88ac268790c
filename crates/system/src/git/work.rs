//! The work in a checkout that exists nowhere else.

use futures_util::future::join_all;
use kst_host::Command;
use kst_world::{Failure, Fetched, HostConnection, Observation, Touched};

use super::{Worktree, git, output};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operation {
    /// To another commit.
    Move,
    Remove,
}

/// What an operation would lose.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct LossOf(pub Worktree, pub Operation);

#[derive(Debug, Default)]
pub struct Loss {
    /// Each as a clause: "notes.txt is untracked".
    pub work: Vec<String>,
    /// The files and directories that git is told to ignore.
    pub ignored: Vec<String>,
}

impl Loss {
    fn parse(text: &str) -> Self {
        let mut loss = Self::default();
        for (sort, thing) in text.lines().filter_map(|line| line.split_once(' ')) {
            match sort {
                "ignored" => loss.ignored.push(thing.into()),
                "commit" => loss.work.push(format!("commit {thing} is not pushed")),
                "stash" if thing.is_empty() => loss.work.push("there is a stash".into()),
                "stash" => loss.work.push(format!("{thing} has a stash")),
                "worktree" => loss
                    .work
                    .push(format!("the worktree {thing} is linked to it")),
                _ => loss.work.push(format!("{thing} is {sort}")),
            }
        }
        loss.work.sort();
        loss.work.dedup();
        loss
    }
}

impl Observation for LossOf {
    type Output = Loss;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Loss> {
        let ask = async |Self(tree, operation): &Self| -> Result<Loss, Failure> {
            let operation = if *operation == Operation::Move {
                "move"
            } else {
                "remove"
            };
            let argv = [
                "sh",
                "-c",
                include_str!("work.sh"),
                "sh",
                operation,
                &tree.path.to_string(),
            ]
            .map(String::from);
            let command = Command {
                argv: argv.into(),
                ..git(tree.user.as_ref())
            };
            Ok(Loss::parse(&output(connection, command, None).await?))
        };
        Ok(join_all(batch.iter().map(ask)).await)
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.within(&self.0.path)
    }
}
