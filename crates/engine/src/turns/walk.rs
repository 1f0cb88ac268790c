//! A walk's side of taking turns: asking before a change, and keeping the host's record true.

use kst_core::ResourceRef;
use kst_resource::Turn;

use super::declared::Declared;
use super::record::TurnRecord;
use super::request::{Answer, Request};
use crate::board::{Ending, Progress};
use crate::graph::NodeId;
use crate::step::Step;
use crate::tally::Stop;
use crate::walk::Walk;
use crate::{Event, Outcome, Status};

impl Walk<'_, '_> {
    /// None for a resource that neither takes turns nor has `ready`, and never did.
    fn tracked(&self, node: NodeId) -> Option<(Declared, TurnRecord)> {
        let subject = &self.board.graph()[node];
        if !Declared::is_tracked(&subject.declaration) {
            return None;
        }
        let record = self.board.turns.record(self.tally.name, subject.id())?;
        let declaration = self
            .board
            .built(node)
            .map_or_else(|| subject.declaration.clone(), |built| built.declaration);
        let declared = Declared::new(&declaration, &self.tally.part.catalog);
        let takes_turns = declared.at_once.or(record.at_once).is_some();
        (takes_turns || declared.ready.is_some() || record.ready.is_some())
            .then_some((declared, record))
    }

    /// The record once the resource is as declared.
    fn settled(&self, declared: &Declared, record: &TurnRecord) -> TurnRecord {
        let mut record = record.settled(declared);
        // What a rollback stops is still missed by its peers.
        if !self.board.is_follow_up {
            record.running = declared.running.or(record.running);
        }
        record
    }

    fn add_peers(&self, declared: &Declared, record: &mut TurnRecord) {
        if declared.at_once.is_none() {
            return;
        }
        let graph = self.board.graph();
        for host in self
            .board
            .run
            .targets
            .iter()
            .filter(|host| *host != self.tally.name)
        {
            let peer = graph.find(&ResourceRef {
                id: declared.id.clone(),
                host: host.clone(),
            });
            if peer.is_some_and(|peer| graph[peer].declaration.at_once.is_some()) {
                record.peers.insert(host.to_string());
            }
        }
    }

    /// For a step that changes nothing: has it bring the record up to date, if that is needed.
    pub(crate) fn keep_turn_record(&self, step: &mut Step) {
        let Some((declared, stored)) = step
            .members
            .first()
            .and_then(|member| self.tracked(member.node))
        else {
            return;
        };
        let mut record = self.settled(&declared, &stored);
        if record != stored {
            self.add_peers(&declared, &mut record);
            step.records
                .after
                .push(record.write(&self.connection, &declared.id));
        }
    }

    /// Carries out a step that changes something, once it is this host's turn.
    pub(crate) async fn change_in_turn(&mut self, node: NodeId, step: Step) -> Result<(), Stop> {
        let is_exempt = step.turn == Turn::Exempt;
        let Some((declared, stored)) = self.tracked(node) else {
            return self.change(node, step, is_exempt).await;
        };
        let (board, host) = (self.board, self.tally.name);
        let mut changes = step
            .members
            .iter()
            .flat_map(|member| &member.outcome.changes);
        let creates = changes.any(|change| change.attribute == "ensure" && change.to == "present");
        let mut record = stored.clone();
        self.add_peers(&declared, &mut record);
        let ignores_down = board.run.pace.ignore_down || creates;
        let connection = self.connection.clone();
        let mut request = Request {
            board,
            connection,
            host,
            declared: &declared,
            is_exempt,
            ignores_down,
            stored,
            record,
        };
        let answer = if declared.at_once.is_some() && !is_exempt {
            board.run.listener.hear(Event::Working {
                host,
                resource: &declared.id,
                doing: "waiting for its turn",
            });
            self.idle(request.wait()).await??
        } else {
            board.unless_interrupted(request.wait()).await??
        };
        let turn = match answer {
            Answer::Go(turn) => turn,
            Answer::Refused(reason) => {
                request
                    .store(TurnRecord {
                        unfinished: request.stored.unfinished,
                        ..request.record.clone()
                    })
                    .await?;
                self.postpone(node, reason, board.is_follow_up && declared.stops());
                return Ok(());
            }
        };
        self.change(
            node,
            step,
            is_exempt || turn.as_ref().is_some_and(|turn| turn.is_repair),
        )
        .await?;
        if matches!(board.progress(node).ending(), Some(Ending::Unmet(..))) {
            return Ok(request.store(request.record.with_unfinished(true)).await?);
        }
        request
            .store(self.settled(&declared, &request.record))
            .await?;
        if let Some(turn) = turn {
            turn.succeed(board.is_follow_up && declared.stops());
        }
        Ok(())
    }

    /// A follow_up has no edges, and what follows a stop in it takes the service's files away: that `ends_walk`.
    fn postpone(&mut self, node: NodeId, reason: String, ends_walk: bool) {
        let outcome = Outcome {
            postponed: true,
            ..self.tally.blank(node, Status::Skipped(reason))
        };
        let ending = Ending::Unmet(
            format!("{} was skipped", outcome.id).into(),
            self.tally.name.clone(),
        );
        self.tally.settle(node, outcome, ending.clone());
        if ends_walk {
            for &later in self
                .tally
                .part
                .order
                .iter()
                .filter(|it| self.board.progress(**it) == Progress::Pending)
            {
                self.board.advance(later, Progress::Settled(ending.clone()));
            }
        }
    }
}
