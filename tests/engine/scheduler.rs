//! The scheduler by itself, with no host: random graphs and locks, orders of completion, failures and cancellations.

use std::num::NonZeroUsize;

use kst_engine::scheduler::{Access, Constraints, Input, Queue, Request, Scheduler};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

/// What a resource does when it is decided.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Behaviour {
    Unchanged,
    Changes,
    Fails,
    /// Its first job fails, and it is tried again alone.
    FailsOnce,
    NeedsHost,
    /// It lacks something for as long as packages are to come.
    Missing,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Unchanged,
    Changed,
    Failed,
    Skipped,
}

#[derive(Debug, Clone)]
struct Resource {
    constraints: Constraints,
    behaviour: Behaviour,
}

fn resources() -> impl Strategy<Value = Vec<Resource>> {
    use Behaviour::*;
    let access = prop::sample::select(vec![Access::Exclusive, Access::Shared, Access::Follow]);
    let resource = (
        prop::collection::vec(any::<Index>(), 0..3),
        prop::collection::vec((0..5_usize, access), 0..3),
        prop::sample::select(vec![None, None, Some(Queue::Files), Some(Queue::Accounts)]),
        [0.1, 0.05, 0.1].map(prop::bool::weighted),
        prop_oneof![
            16 => Just(Changes),
            4 => Just(Unchanged),
            4 => prop::sample::select(vec![Fails, FailsOnce, NeedsHost, Missing]),
        ],
    );
    prop::collection::vec(resource, 1..30).prop_map(|resources| {
        let build = |(position, (edges, locks, queue, flags, behaviour)): (
            usize,
            (Vec<Index>, _, _, [bool; 3], _),
        )| {
            let [holds_host, awaits_host, installs] = flags;
            let after = edges
                .iter()
                .take(position)
                .map(|edge| edge.index(position))
                .collect();
            Resource {
                constraints: Constraints {
                    after,
                    locks,
                    holds_host,
                    queue,
                    awaits_host,
                    installs,
                },
                behaviour,
            }
        };
        resources.into_iter().enumerate().map(build).collect()
    })
}

/// Whether `later` must not be decided while `earlier` is unfinished. With `both_hold`, whether they exclude each other.
fn conflict(earlier: &Constraints, later: &Constraints, both_hold: bool) -> bool {
    let clashes =
        |(lock, held): &(usize, Access), (same, wanted): &(usize, Access)| match (held, wanted) {
            (Access::Follow, _) | (Access::Shared, Access::Shared) => false,
            (_, Access::Follow) if both_hold => false,
            _ => lock == same,
        };
    earlier.holds_host
        || later.holds_host
        || earlier
            .locks
            .iter()
            .any(|held| later.locks.iter().any(|wanted| clashes(held, wanted)))
}

/// Plays the driver, and checks each request.
struct Simulation {
    resources: Vec<Resource>,
    scheduler: Scheduler,
    parallel: usize,
    outcomes: Vec<Option<Outcome>>,
    /// Resources that wait for another host or for packages may be passed over, and so may their dependents.
    may_be_passed_over: Vec<bool>,
    awaiting_host: Vec<usize>,
    queue: Vec<usize>,
    ready: Vec<Vec<usize>>,
    running: Vec<Vec<usize>>,
    /// The resources in the order in which their changes were started.
    started: Vec<usize>,
}

impl Simulation {
    /// `choices` say what ends next.
    fn run(
        resources: &[Resource],
        parallel: usize,
        choices: &[Index],
        cancel_at: Option<usize>,
    ) -> Self {
        let constraints: Vec<_> = resources
            .iter()
            .map(|resource| resource.constraints.clone())
            .collect();
        let mut may_be_passed_over = Vec::new();
        for Resource {
            constraints,
            behaviour,
        } in resources
        {
            let follows = constraints
                .after
                .iter()
                .any(|earlier| may_be_passed_over[*earlier]);
            may_be_passed_over
                .push(follows || constraints.awaits_host || *behaviour == Behaviour::Missing);
        }
        let mut simulation = Self {
            resources: resources.to_vec(),
            awaiting_host: (0..resources.len())
                .filter(|node| constraints[*node].awaits_host)
                .collect(),
            scheduler: Scheduler::new(constraints, NonZeroUsize::new(parallel).unwrap()),
            parallel,
            outcomes: vec![None; resources.len()],
            may_be_passed_over,
            queue: Vec::new(),
            ready: Vec::new(),
            running: Vec::new(),
            started: Vec::new(),
        };
        let most_requests = 10 * resources.len() * resources.len() + 10;
        for (number, choice) in choices.iter().cycle().take(most_requests).enumerate() {
            if cancel_at == Some(number) {
                simulation.scheduler.apply(Input::Cancel);
            }
            // Other hosts get on whether or not this one waits for them.
            if choice.index(7) == 0 && !simulation.awaiting_host.is_empty() {
                simulation.release(choice);
            }
            let request = simulation.scheduler.request();
            if cancel_at.is_some_and(|at| at <= number) {
                assert!(
                    matches!(request, Request::AwaitJob | Request::Stop),
                    "{request:?} after a cancellation"
                );
            }
            match request {
                Request::Decide(node) => simulation.decide(node),
                Request::Start => simulation.start(),
                Request::AwaitJob => simulation.end_job(choice, cancel_at.is_some()),
                Request::AwaitHost => simulation.release(choice),
                Request::Stop => {
                    assert!(simulation.running.is_empty(), "it stops while jobs run");
                    return simulation;
                }
            }
        }
        panic!("it does not end");
    }

    fn constraints(&self, node: usize) -> &Constraints {
        &self.resources[node].constraints
    }

    fn in_jobs(&self) -> impl Iterator<Item = usize> {
        self.ready.iter().chain(&self.running).flatten().copied()
    }

    fn is_out_of_the_way(&self, node: usize) -> bool {
        self.outcomes[node].is_some() || self.queue.contains(&node)
    }

    fn may_be_decided(&self, node: usize) -> bool {
        let own = self.constraints(node);
        let is_in_the_way = |earlier: usize| {
            !self.is_out_of_the_way(earlier)
                && (own.after.contains(&earlier)
                    || !self.may_be_passed_over[earlier]
                        && conflict(self.constraints(earlier), own, false))
        };
        !self.is_out_of_the_way(node)
            && !self.awaiting_host.contains(&node)
            && !(0..node).any(is_in_the_way)
            && self
                .in_jobs()
                .all(|other| other != node && !conflict(self.constraints(other), own, true))
    }

    fn decide(&mut self, node: usize) {
        assert!(
            self.may_be_decided(node),
            "{node} is decided against an edge or a lock"
        );
        let Resource {
            constraints,
            behaviour,
        } = self.resources[node].clone();
        assert!(
            self.queue
                .iter()
                .all(|queued| self.constraints(*queued).queue == constraints.queue)
        );
        let has_not_converged = |earlier: &usize| {
            matches!(
                self.outcomes[*earlier],
                Some(Outcome::Failed | Outcome::Skipped)
            )
        };
        let input = match behaviour {
            _ if constraints.after.iter().any(has_not_converged) => {
                self.done(node, Outcome::Skipped)
            }
            Behaviour::Unchanged if self.queue.is_empty() => self.done(node, Outcome::Unchanged),
            Behaviour::NeedsHost => self.give_host(node, Behaviour::Changes),
            Behaviour::Missing if constraints.queue.is_some() || !constraints.holds_host => {
                self.give_host(node, behaviour)
            }
            Behaviour::Missing if self.scheduler.has_installs_to_come() => {
                self.resources[node].behaviour = Behaviour::Changes;
                Input::Deferred(node)
            }
            _ if constraints.queue.is_some() => {
                self.queue.push(node);
                Input::Queued {
                    nodes: vec![node],
                    is_full: self.queue.len() == 4,
                }
            }
            _ => {
                self.ready.push(vec![node]);
                Input::Job(vec![node])
            }
        };
        self.scheduler.apply(input);
    }

    fn done(&mut self, node: usize, outcome: Outcome) -> Input {
        self.outcomes[node] = Some(outcome);
        Input::Done(node)
    }

    fn give_host(&mut self, node: usize, then: Behaviour) -> Input {
        let resource = &mut self.resources[node];
        (
            resource.constraints.holds_host,
            resource.constraints.queue,
            resource.behaviour,
        ) = (true, None, then);
        Input::NeedsHost(node)
    }

    fn start(&mut self) {
        if !self.queue.is_empty() {
            self.ready.push(std::mem::take(&mut self.queue));
        }
        assert!(!self.ready.is_empty(), "there is nothing to start");
        for job in std::mem::take(&mut self.ready) {
            for (own, other) in job
                .iter()
                .flat_map(|own| self.in_jobs().map(move |other| (*own, other)))
            {
                assert!(
                    !conflict(self.constraints(other), self.constraints(own), true),
                    "{own} and {other} share a lock"
                );
            }
            self.started.extend(&job);
            self.running.push(job);
        }
        assert!(self.running.len() <= self.parallel, "too many jobs run");
    }

    fn end_job(&mut self, choice: &Index, may_be_cancelled: bool) {
        if !may_be_cancelled
            && self.running.len() < self.parallel
            && !self.may_be_passed_over.contains(&true)
        {
            let idle = (0..self.resources.len()).find(|node| self.may_be_decided(*node));
            assert_eq!(idle, None, "it waits although it could go on");
        }
        let (mut done, mut again, mut alone) = (Vec::new(), Vec::new(), None);
        let mut has_stopped = false;
        for node in self.running.remove(choice.index(self.running.len())) {
            let outcome = match self.resources[node].behaviour {
                _ if has_stopped => None,
                Behaviour::FailsOnce => {
                    alone = Some(node);
                    None
                }
                Behaviour::Fails => Some(Outcome::Failed),
                Behaviour::Unchanged => Some(Outcome::Unchanged),
                _ => Some(Outcome::Changed),
            };
            has_stopped = matches!(outcome, None | Some(Outcome::Failed));
            self.outcomes[node] = outcome;
            if outcome.is_some() {
                done.push(node)
            } else {
                again.push(node)
            }
        }
        self.scheduler.apply(Input::JobEnded { done, again });
        if let Some(node) = alone {
            let input = self.give_host(node, Behaviour::Changes);
            self.scheduler.apply(input);
        }
    }

    fn release(&mut self, choice: &Index) {
        assert!(
            !self.awaiting_host.is_empty(),
            "it waits for a host that owes it nothing"
        );
        let node = self
            .awaiting_host
            .remove(choice.index(self.awaiting_host.len()));
        self.scheduler.apply(Input::Released(node));
    }
}

fn choices() -> impl Strategy<Value = Vec<Index>> {
    prop::collection::vec(any::<Index>(), 23)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_report_is_the_same_for_every_order(
        resources in resources(),
        runs in prop::collection::vec((2..9_usize, choices()), 3),
    ) {
        let in_order = Simulation::run(&resources, 1, &runs[0].1, None).outcomes;
        prop_assert!(in_order.iter().all(Option::is_some));
        for (parallel, choices) in &runs {
            prop_assert_eq!(&Simulation::run(&resources, *parallel, choices, None).outcomes, &in_order);
        }
    }

    #[test]
    fn a_cancellation_starts_nothing_and_waits_for_what_runs(resources in resources(), choices in choices(), at in 0..40_usize) {
        Simulation::run(&resources, 4, &choices, Some(at));
    }

    #[test]
    fn resources_that_hold_the_host_keep_their_order(mut resources in resources(), choices in choices()) {
        for resource in &mut resources {
            (resource.constraints.holds_host, resource.constraints.awaits_host) = (true, false);
            resource.behaviour = Behaviour::Changes;
        }
        let started = Simulation::run(&resources, 8, &choices, None).started;
        prop_assert_eq!(started, (0..resources.len()).collect::<Vec<_>>());
    }
}
