//! The agent, the controller or the link dies in the middle of a run.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use kst_testkit::{Outcome, Report};
use libc::pid_t;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use crate::safety::doorway::Run;
use crate::safety::stage::{APP, CONVERGE, STATE, Stage, holds_key, is_temporary};
use crate::safety::tree::Tree;
use crate::safety::watch::{Action, Call, Ruling, watch};

/// kst watches a restarted service for a second, which other hosts can use.
const HOSTS: usize = 6;
const INSTANTS: usize = 200;
const OPERATIONS: &[Action] = &[
    Action::Create,
    Action::Write,
    Action::Rename,
    Action::Alter,
    Action::Execute,
];

/// Tells the agent's calls from those of sshd and of the programs that the agent runs.
#[derive(Default)]
struct Agent {
    process: Option<pid_t>,
    children: HashSet<pid_t>,
}

impl Agent {
    /// Whether the agent is about to change a file, start a program or send an answer.
    fn acts(&mut self, call: &Call) -> bool {
        let Some(process) = (call.program() == "kst-agent")
            .then(|| call.process())
            .flatten()
        else {
            return false;
        };
        // A child tries each directory of PATH, which is one operation.
        process == *self.process.get_or_insert(process)
            || call.action == Action::Execute && self.children.insert(process)
    }

    /// The same without the answers.
    fn operates(&mut self, call: &Call) -> bool {
        self.acts(call) && (call.action != Action::Write || call.file().is_some())
    }
}

/// Gives out the numbers from 0 to several hosts, until a trial returns false or fails.
fn try_each(trial: impl Fn(&Stage, usize) -> bool + Sync) {
    let (next, over) = (AtomicUsize::new(0), AtomicBool::new(false));
    let work = || {
        let stage = Stage::new();
        while !over.load(Ordering::Relaxed) {
            let number = next.fetch_add(1, Ordering::Relaxed);
            stage.restore(&stage.start);
            let goes_on = catch_unwind(AssertUnwindSafe(|| trial(&stage, number)));
            over.fetch_or(!matches!(goes_on, Ok(true)), Ordering::Relaxed);
            if let Err(panic) = goes_on {
                println!("that was trial {number}");
                resume_unwind(panic);
            }
        }
    };
    std::thread::scope(|scope| (0..HOSTS).for_each(|_| drop(scope.spawn(work))));
}

/// Nothing if the run has fewer operations than that.
fn kill_agent_before(operation: usize, stage: &Stage) -> Option<Outcome> {
    let (mut agent, mut seen) = (Agent::default(), 0);
    let rule = |call: &Call| {
        if seen <= operation && agent.operates(call) {
            seen += 1;
            if seen > operation {
                // SAFETY: the call takes no pointer. The id is still the agent's, which waits for this ruling.
                unsafe { libc::kill(agent.process.unwrap(), libc::SIGKILL) };
                return Ruling::Fail(libc::EIO);
            }
        }
        Ruling::Proceed
    };
    let outcome = watch(OPERATIONS, || stage.converge(), rule);
    (seen > operation).then_some(outcome)
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn the_agent_is_killed_before_each_operation_in_turn() {
    let (kills, rollbacks) = (AtomicUsize::new(0), AtomicUsize::new(0));
    try_each(|stage, operation| {
        let Some(outcome) = kill_agent_before(operation, stage) else {
            stage.assert_upgraded();
            return false;
        };
        let report = Report::new(outcome);
        assert_eq!(report.code, 1, "{report}");
        let left = stage.snapshot();
        stage.assert_recovers();
        if !left
            .app
            .differences(&stage.start.app)
            .into_iter()
            .all(|path| is_temporary(path))
        {
            stage.restore(&left);
            stage.assert_rolls_back();
            rollbacks.fetch_add(1, Ordering::Relaxed);
        }
        kills.fetch_add(1, Ordering::Relaxed);
        true
    });
    println!(
        "the agent was killed at {kills:?} points, and {rollbacks:?} of those runs were rolled back"
    );
    assert!(
        kills.into_inner() > 60 && rollbacks.into_inner() > 30,
        "most operations went unseen"
    );
}

/// A while after one of the agent's acts. Counting from those keeps the instants inside the run on any machine.
#[derive(Debug, Clone, Copy)]
struct Instant {
    act: usize,
    delay: Duration,
}

fn strike_at(instant: Instant, strike: fn(&mut Run), stage: &Stage) -> Outcome {
    let (signal, signalled) = mpsc::channel();
    let work = move || {
        let mut run = stage.doorway.start(CONVERGE);
        while !run.has_ended() {
            if signalled.recv_timeout(Duration::from_millis(20)).is_ok() {
                std::thread::sleep(instant.delay);
                strike(&mut run);
                break;
            }
        }
        run.finish()
    };
    let (mut agent, mut acts) = (Agent::default(), 0..);
    watch(OPERATIONS, work, |call| {
        if agent.acts(call) && acts.next() == Some(instant.act) {
            _ = signal.send(());
        }
        Ruling::Proceed
    })
}

fn acts_of_a_run() -> usize {
    let (stage, mut agent, mut acts) = (Stage::new(), Agent::default(), 0);
    let count = |call: &Call| {
        acts += usize::from(agent.acts(call));
        Ruling::Proceed
    };
    Report::new(watch(OPERATIONS, || stage.converge(), count)).ok();
    acts
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn the_controller_is_killed_or_the_link_is_cut_at_random_instants() {
    let instant = (0..acts_of_a_run(), 0..5000u64).prop_map(|(act, delay)| Instant {
        act,
        delay: Duration::from_micros(delay),
    });
    // A strike that comes after the end does not count, so there are spares.
    let instants = proptest::collection::vec(instant, 2 * INSTANTS);
    let instants = instants
        .new_tree(&mut TestRunner::deterministic())
        .unwrap()
        .current();
    let strikes: [fn(&mut Run); 2] = [Run::kill_controller, |run| run.cut_link()];
    let (hits, half_done) = (AtomicUsize::new(0), AtomicUsize::new(0));
    try_each(|stage, number| {
        let outcome = strike_at(instants[number], strikes[number % 2], stage);
        assert!(matches!(outcome.code, None | Some(0 | 1)), "{outcome:?}");
        if outcome.success() {
            stage.assert_upgraded();
            return true;
        }
        half_done.fetch_add(
            usize::from(stage.snapshot().app != stage.start.app),
            Ordering::Relaxed,
        );
        stage.assert_recovers();
        hits.fetch_add(1, Ordering::Relaxed) + 1 < INSTANTS
    });
    println!("{hits:?} runs were ended, {half_done:?} of them after a change");
    assert!(
        half_done.into_inner() > INSTANTS / 4,
        "the strikes came too early to show anything"
    );
}

/// Whoever opens a file while it is empty can read what is written to it later.
#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_key_goes_only_into_a_file_that_was_never_open_to_others() {
    let (stage, mut agent) = (Stage::new(), Agent::default());
    let (mut widest_modes, mut keys) = (HashMap::<u64, u32>::new(), Vec::new());
    let look = |call: &Call| {
        let tops: &[&str] = if agent.operates(call) {
            &[APP, STATE]
        } else {
            &[]
        };
        for top in tops {
            let top = &stage.path(top);
            for (path, content) in Tree::read(top)
                .files()
                .filter(|(path, _)| is_temporary(path))
            {
                let metadata = top.join(path).metadata().unwrap();
                *widest_modes.entry(metadata.ino()).or_default() |= metadata.mode();
                keys.extend(holds_key(content).then(|| (metadata.ino(), path.to_owned())));
            }
        }
        stage.assert_safe();
        Ruling::Proceed
    };
    Report::new(watch(OPERATIONS, || stage.converge(), look)).ok();
    assert!(
        keys.iter().collect::<HashSet<_>>().len() >= 3,
        "the staged keys went unseen: {keys:?}"
    );
    for (inode, path) in keys {
        assert_eq!(
            widest_modes[&inode] & 0o077,
            0,
            "{path:?} was open to others"
        );
    }
}
