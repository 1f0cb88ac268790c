//! Follows a page as its reader does: saves the files that it shows, and types its commands into one shell.

use std::fmt::Write;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use kst_testkit::lab::Lab;
use kst_testkit::{Outcome, binary};
use regex::Regex;

use crate::manual::page::{File, Page};

/// A `$ command` of a `console` block, and the lines below it.
struct Step {
    command: String,
    shown: String,
    line: usize,
}

impl Step {
    /// A line of only `…` stands for any lines, and a `…` within a line for any text there.
    fn fits(&self, output: &str) -> bool {
        let pattern = |line: &str| match line.trim() {
            "…" => "(?:.*\n)*".to_owned(),
            _ => regex::escape(line).replace('…', ".*") + "\n",
        };
        let lines: String = self.shown.lines().map(pattern).collect();
        Regex::new(&format!(r"\A{lines}\z"))
            .unwrap()
            .is_match(output)
    }
}

/// Panics unless each command prints what the page shows, and succeeds or is followed by `echo $?`.
pub fn follow(page: &Page, lab: &Lab) {
    let scratch = tempfile::tempdir().unwrap();
    let [home, tools, results] = ["home", "tools", "results"].map(|name| scratch.path().join(name));
    [&home, &tools, &results]
        .iter()
        .for_each(|directory| fs::create_dir(directory).unwrap());
    provide_tools(&tools, lab);

    let (script, steps) = script(page);
    assert!(!steps.is_empty(), "the page has no commands");
    let mut shell = lab.command("sh");
    shell.args(["-c", &script]).current_dir(&home).env_clear();
    shell
        .env("HOME", &home)
        .env("LANG", "C.UTF-8")
        .env("results", &results);
    Outcome::of(
        shell.env("PATH", format!("{}:/usr/bin:/bin", tools.display())),
        b"",
    )
    .unwrap();

    let mut mismatches = String::new();
    for (number, step) in steps.iter().enumerate() {
        let read =
            |part: &str| fs::read_to_string(results.join(format!("{number}.{part}"))).unwrap();
        let (output, status) = (read("output"), read("status"));
        let may_fail = steps
            .get(number + 1)
            .is_some_and(|next| next.command == "echo $?");
        if !step.fits(&output) || (status != "0\n" && !may_fail) {
            let Step { command, line, .. } = step;
            write!(
                mismatches,
                "\n{}:{line}: exit code {status}$ {command}\n{output}",
                page.path.display()
            )
            .unwrap();
        }
    }
    assert!(
        mismatches.is_empty(),
        "the page shows something else than this:\n{mismatches}"
    );
}

/// kst, and an ssh that knows the lab's hosts as the reader's knows theirs.
fn provide_tools(directory: &Path, lab: &Lab) {
    std::os::unix::fs::symlink(binary(), directory.join("kst")).unwrap();
    let ssh = directory.join("ssh");
    fs::write(
        &ssh,
        format!(
            "#!/bin/sh\nexec /usr/bin/ssh -F '{}' \"$@\"\n",
            lab.ssh_config().display()
        ),
    )
    .unwrap();
    fs::set_permissions(ssh, fs::Permissions::from_mode(0o755)).unwrap();
}

/// The whole page as a script that leaves each step's output and exit code in `$results`.
fn script(page: &Page) -> (String, Vec<Step>) {
    let (mut script, mut steps) = (String::new(), Vec::<Step>::new());
    for block in &page.blocks {
        if let Some(file) = block.as_file() {
            script += &saving(&file);
        } else if block.language == "console" {
            for (line, text) in (block.line + 1..).zip(block.text.lines()) {
                if let Some(command) = text.strip_prefix("$ ") {
                    script += &running(command, steps.len());
                    steps.push(Step {
                        command: command.into(),
                        shown: String::new(),
                        line,
                    });
                } else {
                    writeln!(
                        steps
                            .last_mut()
                            .expect("output comes after a command")
                            .shown,
                        "{text}"
                    )
                    .unwrap();
                }
            }
        }
    }
    (script + "exit 0\n", steps)
}

fn saving(
    &File {
        path,
        text,
        is_continued,
    }: &File,
) -> String {
    let redirection = if is_continued { ">>" } else { ">" };
    format!(
        "mkdir -p \"$(dirname '{path}')\"; printf %s {} {redirection}'{path}'\n",
        shlex::try_quote(text).unwrap()
    )
}

/// Leaves `$?` as the command did.
fn running(command: &str, number: usize) -> String {
    let result = format!("\"$results\"/{number}");
    format!(
        "{{ {command}\n}} >{result}.output 2>&1\nstatus=$?; echo $status >{result}.status; (exit $status)\n"
    )
}
