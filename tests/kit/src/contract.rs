//! The one contract that every kind keeps: a plan changes nothing, converge does what the plan said, a second run
//! changes nothing, drift is repaired, and absent removes. It writes no path that it does not declare, which
//! [`Report::new`] checks.

use crate::{Project, Report};

type Step<'a> = Box<dyn Fn() + 'a>;

pub struct Contract<'a> {
    project: &'a Project,
    target: &'a str,
    present: String,
    snapshot: Box<dyn Fn() -> String + 'a>,
    holds: Option<Step<'a>>,
    drifts: Vec<(&'a str, Step<'a>)>,
    absent: Option<(String, Step<'a>)>,
}

impl<'a> Contract<'a> {
    /// `present` is the text of `site.kst`. `snapshot` describes what the resources can touch, finely enough to show
    /// a needless rewrite or restart (inodes, change times, process ids), and without asking kst.
    pub fn new(
        project: &'a Project,
        target: &'a str,
        present: impl Into<String>,
        snapshot: impl Fn() -> String + 'a,
    ) -> Self {
        Self {
            project,
            target,
            present: present.into(),
            snapshot: Box::new(snapshot),
            holds: None,
            drifts: Vec::new(),
            absent: None,
        }
    }

    /// Asserts that the declared state is really there.
    pub fn holds(self, check: impl Fn() + 'a) -> Self {
        Self {
            holds: Some(Box::new(check)),
            ..self
        }
    }

    /// Damage that the plan must blame on `key` (see [`Report::resource`]), and that converge must repair.
    pub fn drift(mut self, key: &'a str, damage: impl Fn() + 'a) -> Self {
        self.drifts.push((key, Box::new(damage)));
        self
    }

    /// The states that take it all away, and the assertion that it is gone. Only a kind with no removal omits it.
    pub fn absent(self, states: impl Into<String>, gone: impl Fn() + 'a) -> Self {
        Self {
            absent: Some((states.into(), Box::new(gone))),
            ..self
        }
    }

    #[track_caller]
    pub fn run(self) {
        let holds = self.holds.as_ref().expect("a contract needs `holds`");
        self.project.states(&self.present);
        self.cycle("the first run");
        holds();
        for (key, damage) in &self.drifts {
            damage();
            let plan = self.cycle(&format!("drift in {key}"));
            assert_eq!(
                plan.status(key),
                "changed",
                "the plan does not name the drift\n{plan}"
            );
            holds();
        }
        if let Some((states, gone)) = &self.absent {
            self.project.states(states);
            self.cycle("the removal");
            gone();
        }
    }

    /// Plans, converges and converges again. Gives the plan.
    #[track_caller]
    fn cycle(&self, occasion: &str) -> Report {
        // Shown with the output of a failing test.
        println!("contract: {occasion}");
        let before = (self.snapshot)();
        let plan = self.project.plan(self.target).ok();
        assert_eq!(
            (self.snapshot)(),
            before,
            "the plan for {occasion} changed something"
        );
        let converge = self.project.converge(self.target).ok();
        assert!(
            !converge.changed().is_empty(),
            "{occasion} changed nothing\n{converge}"
        );
        plan.was_true_of(&converge);
        let after = (self.snapshot)();
        assert_ne!(
            after, before,
            "the snapshot does not see what {occasion} changed"
        );
        self.project.plan(self.target).idle();
        self.project.converge(self.target).idle();
        assert_eq!(
            (self.snapshot)(),
            after,
            "the run after {occasion} changed something"
        );
        plan
    }
}

/// A shell command that lists a tree with all that a change to it would alter.
pub fn tree_listing(directory: &str) -> String {
    format!(
        "[ ! -e '{directory}' ] || find '{directory}' -printf '%p %y %m %U %G %s %i %C@ %l\\n' | sort"
    )
}
