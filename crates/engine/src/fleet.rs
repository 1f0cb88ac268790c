//! Taking the targets of a run through their batches.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use kst_core::{Diagnostic, HostName};
use tokio::task::JoinSet;

use crate::host_run::{self, Start};
use crate::state::RunState;
use crate::{HostOutcome, Mode, Run, batches, turns};

impl Run {
    /// The outcome of each target, in the order given. An error means that nothing was touched.
    pub fn execute(self) -> BoxFuture<'static, Result<Vec<HostOutcome>, Diagnostic>> {
        Box::pin(execute(Arc::new(RunState::new(self))))
    }
}

async fn execute(state: Arc<RunState>) -> Result<Vec<HostOutcome>, Diagnostic> {
    let mut outcomes = HashMap::new();
    for batch in arrange(&state).await? {
        state.turns.begin_batch(batch.len());
        // A batch that has begun is finished, whatever becomes of its other hosts.
        let start = if state.run.pace.batch.is_some() && !state.too_many_failed() {
            Start::Always
        } else {
            Start::UnlessTooManyFailed
        };
        let runs: JoinSet<_> = batch
            .into_iter()
            .map(|host| host_run::run(state.clone(), host, start))
            .collect();
        for outcome in runs.join_all().await {
            outcomes.insert(outcome.name.clone(), outcome);
        }
    }
    Ok(state
        .run
        .targets
        .iter()
        .filter_map(|host| outcomes.remove(host))
        .collect())
}

async fn arrange(state: &RunState) -> Result<Vec<Vec<HostName>>, Diagnostic> {
    let run = &state.run;
    let batches = batches::arrange(&run.graph, &run.targets, run.pace.batch)?;
    if run.mode == Mode::Plan {
        return Ok(vec![batches.concat()]);
    }
    if batches.len() > 1
        && let Ok(targets) = state.interrupt.unless_raised(down_first(run)).await
    {
        // Hosts that depend on each other may only fit into batches in the order given.
        return Ok(batches::arrange(&run.graph, &targets, run.pace.batch).unwrap_or(batches));
    }
    Ok(batches)
}

/// The targets, with those first on which something with `at_once` is down: the others would wait for them in vain.
async fn down_first(run: &Run) -> Vec<HostName> {
    let looks: Vec<_> = run
        .targets
        .iter()
        .map(|host| turns::is_down(run, host))
        .collect();
    let down: Vec<_> = futures_util::stream::iter(looks)
        .buffered(run.pace.jobs.get())
        .collect()
        .await;
    let mut targets: Vec<_> = run.targets.iter().zip(down).collect();
    targets.sort_by_key(|(_, is_down)| !is_down);
    targets.into_iter().map(|(host, _)| host.clone()).collect()
}
