//! The submodules of a checkout.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use kst_host::{Command, OutputSink};
use kst_world::{Effects, Failure, Fetched, HostConnection, Observation, Subject, Task, Touched};

use super::{Edits, Worktree, output};

/// Those that are not at the commit which the checkout names.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct StraySubmodules(pub Worktree);

pub struct Submodule {
    pub path: String,
    pub is_checked_out: bool,
}

impl Observation for StraySubmodules {
    type Output = Vec<Submodule>;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Vec<Submodule>> {
        // `-COMMIT PATH` is missing, and `+COMMIT PATH (DESCRIPTION)` is at another commit.
        let stray = |line: &str| {
            let (commit, rest) = line
                .split_once(' ')
                .filter(|(commit, _)| !commit.is_empty())?;
            let path = rest.rsplit_once(" (").map_or(rest, |(path, _)| path);
            Some(Submodule {
                path: path.into(),
                is_checked_out: !commit.starts_with('-'),
            })
        };
        let ask = async |Self(tree): &Self| {
            let status = tree.git().args(["submodule", "status", "--recursive"]);
            Ok(output(connection, status, None)
                .await?
                .lines()
                .filter_map(stray)
                .collect())
        };
        Ok(join_all(batch.iter().map(ask)).await)
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.within(&self.0.path)
    }
}

pub struct UpdateSubmodules {
    pub tree: Worktree,
    pub edits: Edits,
    pub timeout: Option<Duration>,
}

#[async_trait]
impl Task for UpdateSubmodules {
    async fn perform(
        &self,
        connection: &HostConnection,
        live: OutputSink<'_>,
    ) -> Result<(), Failure> {
        let force = (self.edits == Edits::Discard).then_some("--force");
        let submodule = || self.tree.git().args(["submodule", "--quiet"]);
        for step in [
            submodule().args(["sync", "--recursive"]),
            submodule()
                .args(["update", "--init", "--checkout", "--recursive"])
                .args(force),
        ] {
            output(
                connection,
                Command {
                    timeout: self.timeout,
                    ..step
                },
                Some(live),
            )
            .await?;
        }
        Ok(())
    }

    fn effects(&self, effects: &mut Effects) {
        effects.mark_uncertain(Subject::Tree(self.tree.path.clone()));
    }
}
