//! A project and a directory to manage, on `local` or on a lab host.

use std::process::Command;

use kst_testkit::contract::{Contract, tree_listing};
use kst_testkit::lab::{Host, Lab};
use kst_testkit::{Outcome, Project, Report};

/// A name with all that tends to break quoting: `n` in states, `$N` in scripts.
pub const AWKWARD: &str = "-a b'\"$x%s\\\né";

pub struct Scene {
    pub project: Project,
    pub host: Option<Host>,
    root: String,
}

impl Scene {
    pub fn local() -> Scene {
        let project = Project::new();
        Scene {
            root: project.root().to_str().unwrap().to_owned(),
            project,
            host: None,
        }
    }

    pub fn remote(back_end: Option<&str>) -> Scene {
        let lab = Lab::new();
        let host = lab.light_host("web1");
        host.sh("mkdir /srv/root");
        let project = back_end
            .iter()
            .fold(Project::in_lab(&lab), |project, name| {
                project.with_env("KST_BACK_END", name)
            });
        Scene {
            project,
            host: Some(host),
            root: "/srv/root".to_owned(),
        }
    }

    pub fn target(&self) -> &str {
        self.host.as_ref().map_or("local", Host::name)
    }

    /// `states`, with `r` bound to the directory and `n` to the awkward name.
    pub fn text(&self, states: &str) -> String {
        let name = AWKWARD
            .replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('\n', "\\n");
        format!(
            "let r = \"{}\"\nlet n = \"{name}\"\nassert r != n, \"both are used\"\n{states}\n",
            self.root
        )
    }

    pub fn states(&self, states: &str) -> &Scene {
        self.project.states(self.text(states));
        self
    }

    /// Runs a script in the directory.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        run(
            self.host
                .as_ref()
                .map_or_else(|| Command::new("sh"), |host| host.command("sh")),
            &self.root,
            script,
        )
    }

    /// Runs a script beside the states.
    #[track_caller]
    pub fn prepare(&self, script: &str) -> String {
        run(
            Command::new("sh"),
            self.project.path("").to_str().unwrap(),
            script,
        )
    }

    /// The paths below the directory, on one line.
    pub fn paths(&self) -> String {
        self.sh("find . -mindepth 1 -printf '%P\\n' | LC_ALL=C sort | tr '\\n' ' '")
            .trim_end()
            .to_owned()
    }

    pub fn snapshot(&self) -> String {
        self.sh(&tree_listing(&self.root))
    }

    pub fn contract(&self, present: &str) -> Contract<'_> {
        Contract::new(&self.project, self.target(), self.text(present), || {
            self.snapshot()
        })
    }

    /// A step of a contract: a script that must succeed.
    pub fn step<'a>(&'a self, script: &'a str) -> impl Fn() + 'a {
        move || _ = self.sh(script)
    }

    /// Converges as planned, and for good.
    #[track_caller]
    pub fn settle(&self, states: &str) -> Report {
        let (_plan, converge) = self.states(states).project.settle(self.target());
        converge
    }

    /// Asserts that the only resource fails for this reason.
    #[track_caller]
    pub fn fails(&self, states: &str, reason: &str) -> Report {
        let report = self.states(states).project.converge(self.target());
        assert!(report.error("[").contains(reason), "{report}");
        report
    }

    /// Asserts that `kst check` refuses the states for this reason, and says where.
    #[track_caller]
    pub fn refuses(&self, states: &str, reason: &str) {
        let errors = self.states(states).project.refused();
        assert!(
            errors.contains(reason) && errors.contains("site.kst:"),
            "{errors}"
        );
    }

    /// All that a plan as text, a plan as JSON and a converge print.
    pub fn output(&self, states: &str) -> String {
        self.states(states);
        let runs = [["plan", "text"], ["plan", "json"], ["converge", "text"]];
        let runs = runs.map(|[command, format]| {
            self.project
                .kst(&[command, self.target(), "--format", format])
        });
        runs.iter()
            .map(|outcome| format!("{}{}", outcome.stdout, outcome.stderr))
            .collect()
    }
}

#[track_caller]
fn run(mut shell: Command, directory: &str, script: &str) -> String {
    let script = format!(
        "umask 022; cd '{directory}'; mode() {{ stat -c %a -- \"$1\"; }}; set -x; {script}"
    );
    Outcome::of(shell.args(["-ec", &script]).env("N", AWKWARD), b"").unwrap()
}
