//! What observations and tasks work with.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use kst_core::{AbsPath, locked};
use kst_host::{
    Answer, Command, Digest, ErrorKind, Host, Listed, Op, Output, OutputSink, Probe, Reach,
};

use super::{Failure, Fetched};

/// A connected host.
pub struct HostConnection {
    pub host: Arc<dyn Host>,
    /// Where kst keeps its own records there. It exists during a converge, and perhaps not during a plan.
    pub state_dir: AbsPath,
    /// Lives as long as the connection: open API connections, say.
    pub per_host: Shared,
    /// The same for all hosts of a run: digests of source files, say.
    pub per_run: Arc<Shared>,
}

impl HostConnection {
    /// Runs a command that must succeed.
    pub async fn run(
        &self,
        command: Command,
        live: Option<OutputSink<'_>>,
    ) -> Result<Output, Failure> {
        let program = format!("`{}`", command.argv.first().map_or("", String::as_str));
        let output = self.host.run(command, live).await??;
        if output.code == 0 {
            Ok(output)
        } else {
            Err(Failure::exited(&program, &output))
        }
    }

    /// `unpack` takes the sort of answer that these probes get.
    pub(super) async fn probe<T>(
        &self,
        probes: Vec<Probe>,
        unpack: fn(Answer) -> Option<T>,
    ) -> Fetched<T> {
        let answers = self.host.probe(probes).await?;
        Ok(answers
            .into_iter()
            .map(|answer| unpack(answer?).ok_or_else(unfit))
            .collect())
    }

    /// The answers to probes that each ask for a digest.
    pub async fn digests(&self, probes: Vec<Probe>) -> Fetched<Digest> {
        self.probe(probes, |answer| {
            if let Answer::Digest(digest) = answer {
                Some(digest)
            } else {
                None
            }
        })
        .await
    }

    /// What is below a directory; nothing if it is not there.
    pub async fn list(&self, path: &AbsPath, reach: Reach) -> Result<Vec<Listed>, Failure> {
        match self
            .host
            .probe(vec![Probe::Walk {
                path: path.clone(),
                reach,
            }])
            .await?
            .pop()
        {
            Some(Ok(Answer::Listing(listing))) => Ok(listing),
            Some(Err(error)) if error.kind == ErrorKind::NotFound => Ok(Vec::new()),
            Some(Err(error)) => Err(error.into()),
            _ => Err(unfit()),
        }
    }

    /// Changes files from within a task, which must own up to that in its effects.
    pub async fn apply(&self, ops: Vec<Op>) -> Result<(), Failure> {
        self.host
            .apply(ops)
            .await?
            .map_err(|stopped| stopped.error.into())
    }
}

fn unfit() -> Failure {
    Failure::new("the host's answer does not fit the question")
}

/// One value of each type, made on first use.
#[derive(Default)]
pub struct Shared(Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>);

impl Shared {
    pub fn get<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let mut values = locked(&self.0);
        let value = values
            .entry(TypeId::of::<T>())
            .or_insert_with(|| Arc::new(T::default()));
        value.clone().downcast().unwrap_or_default()
    }
}
