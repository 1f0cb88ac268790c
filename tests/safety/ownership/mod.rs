//! kst removes only what it was told to, and knows a file by what it is.

mod deleting;
mod forms;
mod pruning;
mod sequences;
mod undoing;

use kst_testkit::lab::{Host, Lab};
use kst_testkit::{Project, Report};

const HOST: &str = "web1";

/// A directory to manage, which is `r` in the states: on `local`, or on a lab host, where things can be mounted.
struct Site {
    project: Project,
    host: Option<Host>,
}

impl Site {
    fn local() -> Self {
        Self {
            project: Project::new(),
            host: None,
        }
    }

    fn on(host: Host, lab: &Lab) -> Self {
        host.sh("mkdir /srv/t");
        Self {
            project: Project::in_lab(lab).with_args(&["--set", "root=/srv/t"]),
            host: Some(host),
        }
    }

    fn target(&self) -> &str {
        if self.host.is_some() { HOST } else { "local" }
    }

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        match &self.host {
            Some(host) => host.sh(&format!("set -e; cd /srv/t\n{script}")),
            None => self.project.sh(script),
        }
    }

    fn states(&self, project: &str, states: &str) -> &Project {
        self.project.states(format!(
            "project \"{project}\"\nlet r = vars.root\nassert r != \"\", \"r is used\"\n{states}"
        ))
    }

    /// Converges as planned, with these flags.
    #[track_caller]
    fn run(&self, project: &str, states: &str, flags: &[&str]) -> Report {
        let project = self.states(project, states);
        let [plan, converge] = ["plan", "converge"]
            .map(|verb| project.report(&[&[verb, self.target()], flags].concat()));
        plan.was_true_of(&converge);
        converge
    }

    /// Converges the project `one` as planned, and for good.
    #[track_caller]
    fn settle(&self, states: &str) -> Report {
        let converge = self.run("one", states, &[]).ok();
        self.project.converge(self.target()).idle();
        converge
    }

    #[track_caller]
    fn prune(&self, states: &str) -> Report {
        self.run("one", states, &["--prune"]).ok()
    }

    /// All but directories, on one line.
    fn files(&self) -> String {
        self.sh("find . ! -type d -printf '%P\\n' | LC_ALL=C sort | paste -sd' '")
            .trim_end()
            .to_owned()
    }
}

#[track_caller]
fn assert_warns(report: &Report, key: &str, words: &str) {
    assert!(
        report.resource(key)["warnings"].to_string().contains(words),
        "{report}"
    );
}
