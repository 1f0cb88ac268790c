//! Running the real Ansible in a project.

use std::process::Command;

use kst_testkit::lab::{Lab, part};
use kst_testkit::{Outcome, Project, repository};
use serde_json::Value;

fn python(mut command: Command, project: &Project) -> Command {
    command
        .current_dir(project.path(""))
        .env("PYTHONPATH", part("ansible"))
        .env("HOME", project.scratch())
        .env("LC_ALL", "C.UTF-8")
        .env("ANSIBLE_DEPRECATION_WARNINGS", "0")
        .env("ANSIBLE_PYTHON_INTERPRETER", "/usr/bin/python3");
    command
}

/// The values of the variables in this file whose names start with `out`.
pub fn values(project: &Project, file: &str) -> Value {
    let mut command = python(Command::new("/usr/bin/python3"), project);
    command
        .arg(repository().join("tests/ansible/judge.py"))
        .arg(file);
    serde_json::from_str(&Outcome::of(&mut command, b"").unwrap()).unwrap()
}

/// Runs `ansible-playbook`, which must succeed, and gives the names of the tasks that have changed something.
pub fn play(project: &Project, lab: Option<&Lab>, arguments: &[&str]) -> Vec<String> {
    let program = lab.map_or_else(
        || Command::new("/usr/bin/python3"),
        |lab| lab.command("/usr/bin/python3"),
    );
    let mut command = python(program, project);
    command.args(["-m", "ansible.cli.playbook"]).args(arguments);
    if let Some(lab) = lab {
        let options = format!(
            "-F {} -o ControlMaster=auto -o ControlPersist=5s",
            lab.ssh_config().display()
        );
        command
            .env("ANSIBLE_SSH_ARGS", options)
            .env("ANSIBLE_PIPELINING", "1")
            .env("ANSIBLE_TIMEOUT", "120");
    }
    let output = Outcome::of(&mut command, b"").unwrap();
    let changed = output
        .split("\n\n")
        .filter(|task| task.contains("\nchanged: "));
    changed
        .map(|task| task.split(['[', ']']).nth(1).unwrap().to_owned())
        .collect()
}
