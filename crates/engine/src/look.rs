//! Getting a verdict the observations that it needs: in batches, and again while it waits.

use std::time::Duration;

use kst_core::duration;
use kst_world::{Failure, FailureKind, Halt, Purpose};
use tokio::time::{Instant, sleep};

use super::board::Progress;
use super::inquiry::{Inquiry, Wants};
use super::tally::Stop;
use super::verdict::Verdict;
use super::walk::Walk;
use super::{Event, Mode};
use crate::graph::NodeId;

/// How long a resource without a `timeout` waits for something to appear.
const PATIENCE: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy)]
pub(super) enum Stage<'a> {
    Before,
    /// For the actions that will really run, with their new keys.
    Acting,
    /// After the actions, with the others that are still to be verified.
    After(&'a [NodeId]),
}

impl Walk<'_, '_> {
    fn attempt(&self, node: NodeId, stage: Stage, purpose: Purpose, wants: &Wants) -> Verdict {
        let inquiry = Inquiry::new(self.board, node, &self.world, wants);
        match stage {
            Stage::Before => inquiry.verdict(purpose),
            // Making an RSA key takes long enough to starve the other hosts.
            Stage::Acting => tokio::task::block_in_place(|| inquiry.verdict(Purpose::Act)),
            Stage::After(_) => inquiry.after_acting().verdict(purpose),
        }
    }

    /// Never [`Halt::Need`]. Whenever the resource needs something, all outstanding ones are asked what they need.
    pub async fn verdict(&mut self, node: NodeId, stage: Stage<'_>) -> Result<Verdict, Stop> {
        match (self.outline(node, stage).await?, stage) {
            (Verdict::Decided(ruling), Stage::Before) => Ok(self.complete_edit(node, ruling)),
            (verdict, _) => Ok(verdict),
        }
    }

    /// As [`Self::verdict`], but an edit is still without the new content of its file.
    pub async fn outline(&mut self, node: NodeId, stage: Stage<'_>) -> Result<Verdict, Stop> {
        loop {
            let (needs, questions) = {
                let wants = Wants::default();
                match self.attempt(node, stage, Purpose::Look, &wants) {
                    Verdict::Halted {
                        halt: Halt::Need, ..
                    } => {}
                    verdict => return Ok(verdict),
                }
                if let Err(failure) = wants.check() {
                    return Ok(Verdict::Halted {
                        halt: failure.into(),
                        certain: true,
                    });
                }
                self.scout(stage, &wants);
                wants.into_parts()
            };
            self.announce();
            let both = async {
                tokio::join!(
                    self.world.observe(needs, &self.connection),
                    self.board.answer(questions)
                )
                .0
            };
            self.board
                .unless_interrupted(both)
                .await?
                .map_err(|lost| Stop::Broken(lost.message))?;
        }
    }

    /// Fetches what all resources ask of their own host first.
    pub async fn look_ahead(&mut self) -> Result<(), Failure> {
        let needs = {
            let wants = Wants::default();
            self.scout(Stage::Before, &wants);
            wants.into_parts().0
        };
        self.world.observe(needs, &self.connection).await
    }

    fn scout(&mut self, stage: Stage, wants: &Wants) {
        let board = self.board;
        let (nodes, stage) = match stage {
            Stage::After(nodes) => (nodes, stage),
            _ => (self.tally.part.order.as_slice(), Stage::Before),
        };
        for &node in nodes {
            let is_open = matches!(stage, Stage::After(_))
                || board.progress(node) == Progress::Pending && board.will_run(node);
            if is_open
                && !self.scouted.contains(&node)
                && !matches!(
                    self.attempt(node, stage, Purpose::Look, wants),
                    Verdict::Halted {
                        halt: Halt::Need,
                        ..
                    }
                )
            {
                self.scouted.insert(node);
            }
        }
    }

    /// In a converge, looks again for as long as the resource waits for something and its timeout allows.
    pub async fn outwait(
        &mut self,
        node: NodeId,
        stage: Stage<'_>,
        mut verdict: Verdict,
    ) -> Result<Verdict, Stop> {
        let subject = &self.board.graph()[node];
        let patience = subject.declaration.timeout.unwrap_or(PATIENCE);
        let (mut since, mut pause) = (None, FIRST_PAUSE);
        loop {
            let obstacle = match &verdict {
                _ if self.board.run.mode == Mode::Plan => return Ok(verdict),
                Verdict::Halted {
                    halt: Halt::Waiting(reason),
                    ..
                } => Failure::new(reason),
                Verdict::Halted {
                    halt: Halt::Failed(failure),
                    ..
                } if failure.kind == FailureKind::Transient => failure.clone(),
                _ => return Ok(verdict),
            };
            let left = patience.saturating_sub(since.get_or_insert_with(Instant::now).elapsed());
            let key = format!(
                "{} (waited {})",
                obstacle.message,
                duration::format(patience)
            );
            if left.is_zero() || self.given_up.contains(&key) {
                self.given_up.insert(key.clone());
                let failure = Failure {
                    kind: FailureKind::Definite,
                    message: key,
                    ..obstacle
                };
                return Ok(Verdict::Halted {
                    halt: failure.into(),
                    certain: true,
                });
            }
            if pause == FIRST_PAUSE {
                let doing = format!("waiting: {}", self.tally.scrubber.scrub(&obstacle.message));
                self.board.run.listener.hear(Event::Working {
                    host: self.tally.name,
                    resource: subject.id(),
                    doing: &doing,
                });
            }
            self.idle(sleep(pause.min(left))).await?;
            pause = (pause * 2).min(LONGEST_PAUSE);
            let read = {
                let wants = Wants::default();
                self.attempt(node, stage, Purpose::Trace, &wants);
                wants.into_parts().0
            };
            self.world.forget(read);
            verdict = self.verdict(node, stage).await?;
        }
    }
}
