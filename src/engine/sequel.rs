//! A further walk over one host, through resources that come from the host's own records.

use std::collections::HashMap;
use std::sync::Arc;

use super::board::Board;
use super::books::Books;
use super::tally::{Stop, Tally};
use super::walk::Walk;
use super::{Afterwards, HostStatus, Listener, Mode, Outcome, Pace, Run, Safety, Status};
use crate::base::HostName;
use crate::graph::{Graph, Node, Prepared, Selection, Workshop};
use crate::world::{Site, World};

pub(super) struct Sequel<'a> {
    board: &'a Board,
    site: &'a Arc<Site>,
    project: Option<Arc<str>>,
    /// Stands where a failure otherwise names a file and a line.
    source: String,
    pub shop: Workshop,
}

impl<'a> Sequel<'a> {
    pub fn new(board: &'a Board, site: &'a Arc<Site>, host: &HostName, project: Option<&str>, source: String) -> Self {
        let shop = Workshop { host: host.clone(), span: board.run.sources.add(&source, String::new()).span(0..0) };
        Self { board, site, project: project.map(Arc::from), source, shop }
    }

    /// Tells what the nodes would do, and tells no listener.
    pub async fn preview(&self, nodes: Vec<Node>, world: World) -> Result<Vec<Outcome>, Stop> {
        let mut outcomes = Vec::new();
        self.walk((Mode::Plan, Arc::new(())), nodes, world, &mut Books::default(), &mut outcomes).await?;
        Ok(outcomes)
    }

    /// Plans or converges, as the run does. Adds one outcome for each node, in their order, unless it is stopped at once.
    pub async fn run(
        &self,
        nodes: Vec<Node>,
        world: World,
        books: &mut Books,
        outcomes: &mut Vec<Outcome>,
    ) -> Result<(), Stop> {
        self.walk((self.board.run.mode, self.board.run.listener.clone()), nodes, world, books, outcomes).await
    }

    async fn walk(
        &self,
        (mode, listener): (Mode, Arc<dyn Listener>),
        nodes: Vec<Node>,
        world: World,
        books: &mut Books,
        outcomes: &mut Vec<Outcome>,
    ) -> Result<(), Stop> {
        let (outer, host) = (&self.board.run, &self.shop.host);
        let graph =
            Graph::build(vec![Prepared::ready_made(host.clone(), self.project.clone(), nodes)], &mut Vec::new());
        let board = Board::new(Run {
            mode,
            selection: Arc::new(Selection::all(&graph)),
            graph: Arc::new(graph),
            sources: outer.sources.clone(),
            targets: vec![host.clone()],
            held_back: HashMap::new(),
            pace: Pace { batch: None, max_fail: None, ..outer.pace },
            safety: Safety::default(),
            afterwards: Afterwards::HoldLock,
            surroundings: outer.surroundings.clone(),
            listener,
            interrupt: outer.interrupt.clone(),
        });
        let (mut tally, mut job) = (Tally::new(&board, host), None);
        let ended = Walk::new(&board, self.site.clone(), world, &mut tally, &mut job, books).go().await;
        let walked = tally.wind_up(ended.err());
        outcomes.extend(walked.resources.into_iter().map(|mut outcome| {
            if let Status::Failed { place, .. } = &mut outcome.status {
                place.clone_from(&self.source);
            }
            outcome
        }));
        match walked.status {
            _ if *outer.interrupt.borrow() => Err(Stop::Interrupted),
            HostStatus::Failed(Some(reason)) => Err(Stop::Broken(reason)),
            _ => Ok(()),
        }
    }
}
