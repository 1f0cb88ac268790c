//! The progress area, as tmux shows it.

use std::process::Command;

use kst_testkit::{Outcome, Project, eventually};

use super::project;

/// Its lines are wider than the terminal, and try to clear it. It ends when the test lets it.
const STATES: &str = r#"exec "count" {
    shell = 'for n in $(seq 30); do printf "line $n\033[2J\t%080d字字\n" 0; sleep 0.01; done; until [ -e go ]; do sleep 0.05; done'
    cwd = root, always = true, timeout = 2m
}"#;

/// A tmux server of the test's own, in which kst runs.
struct Terminal<'a>(&'a Project);

impl<'a> Terminal<'a> {
    fn start(project: &'a Project, arguments: &[&str]) -> Self {
        let (terminal, kst) = (Self(project), project.command(arguments));
        let mut tmux = terminal.tmux();
        tmux.args([
            "new-session",
            "-d",
            "-x",
            "60",
            "-y",
            "12",
            "sh",
            "-c",
            "echo before; \"$@\"; echo after; cat",
            "sh",
        ]);
        tmux.arg(kst.get_program())
            .args(kst.get_args())
            .current_dir(project.path(""));
        tmux.envs(
            kst.get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        )
        .env("NO_COLOR", "1");
        Outcome::of(&mut tmux, b"").unwrap();
        terminal
    }

    fn tmux(&self) -> Command {
        let mut tmux = Command::new("tmux");
        tmux.args(["-u", "-f", "/dev/null", "-S"])
            .arg(self.0.scratch().join("tmux"));
        tmux
    }

    /// The screen and all that has scrolled off it, once that has the text.
    fn showing(&self, text: &str) -> String {
        let mut screen = String::new();
        eventually(text, || {
            screen = Outcome::of(
                self.tmux().args(["capture-pane", "-p", "-J", "-S", "-"]),
                b"",
            )
            .unwrap();
            screen.contains(text)
        });
        screen
            .trim_end()
            .lines()
            .map(|line| format!("{}\n", line.trim_end()))
            .collect()
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        _ = self.tmux().arg("kill-server").status();
    }
}

#[test]
#[ignore = "needs tmux: run tests/run"]
fn output_scrolls_in_the_progress_area_which_leaves_nothing_behind() {
    let project = project(STATES);
    let terminal = Terminal::start(&project, &["converge", "local"]);
    let screen = terminal.showing("| line 30");
    let starts = [
        "before",
        "local: 0 of 1 done",
        "  exec[count]: ",
        "    | line 26",
        "",
        "",
        "",
        "    | line 30",
    ];
    assert_eq!(screen.lines().count(), starts.len(), "{screen}");
    assert!(
        screen
            .lines()
            .zip(starts)
            .all(|(line, start)| line.starts_with(start)),
        "{screen}"
    );
    project.sh("touch go");
    let screen = terminal.showing("after");
    assert_eq!(
        screen,
        format!(
            "before\n{}after\n",
            project.kst(&["converge", "local"]).unwrap()
        )
    );
}

#[test]
#[ignore = "needs tmux: run tests/run"]
fn logs_go_above_the_progress_area() {
    let project = project(STATES);
    let terminal = Terminal::start(&project, &["converge", "local", "-v"]);
    let screen = terminal.showing("    | line 30");
    let area = screen.split_once("local: 0 of 1 done\n").unwrap().1;
    assert_eq!(area.lines().count(), 6, "{screen}");
    project.sh("touch go");
    let screen = terminal.showing("after");
    let logged: Vec<_> = screen
        .lines()
        .filter_map(|line| line.split_once("| line "))
        .collect();
    assert_eq!(logged.len(), 30, "{screen}");
    assert!(
        logged
            .iter()
            .all(|(start, end)| start.ends_with("s local exec[count] ") && end.ends_with("0字字")),
        "{screen}"
    );
    assert!(!screen.contains("of 1 done"), "{screen}");
}
