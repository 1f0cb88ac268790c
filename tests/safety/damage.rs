//! A record of the journal or the ledger is damaged.

use std::fs;
use std::path::Path;

use kst_testkit::Project;

use crate::safety::tree::Tree;

const FIRST: &str = r#"
project "shop"
file "${vars.root}/found" { content = "managed\n" }
file "${vars.root}/made" { content = "1\n" }
"#;

type Damage = fn(&[u8]) -> Vec<u8>;

const DAMAGES: [Damage; 3] = [
    |_| Vec::new(),
    |bytes| bytes[..bytes.len() / 2].into(),
    |bytes| vec![0; bytes.len()],
];

/// Damages each record below `folder` in each way. The command then does just what it does otherwise, or it names the
/// record, changes nothing, and works again once the record is back. Gives the number of refusals.
fn refusals(project: &Project, folder: &str, command: &[&str]) -> usize {
    let (root, state_dir) = (project.root(), project.state_dir());
    let (files, records) = (Tree::read(&root), Tree::read(&state_dir));
    project.kst(command).unwrap();
    let expected = Tree::read(&root);
    assert_ne!(expected, files, "{command:?} does nothing");

    let is_refused = |record: &Path, sound: &[u8], damaged: Vec<u8>| {
        files.plant(&root);
        records.plant(&state_dir);
        fs::write(record, &damaged).unwrap();
        let outcome = project.kst(command);
        let occasion = format!("with {record:?} damaged: {outcome:?}");
        if !outcome.success() {
            let said = format!("{}{}", outcome.stdout, outcome.stderr);
            assert!(
                said.contains(record.to_str().unwrap()) && said.contains("damaged"),
                "{occasion}"
            );
            assert_eq!(
                (outcome.code, fs::read(record).unwrap()),
                (Some(1), damaged),
                "{occasion}"
            );
            Tree::read(&root).assert_is(&files, &occasion);
            fs::write(record, sound).unwrap();
            project.kst(command).unwrap();
        }
        Tree::read(&root).assert_is(&expected, &occasion);
        !outcome.success()
    };
    let trials = records.files().filter(|(path, _)| path.starts_with(folder));
    let trials = trials.flat_map(|(path, sound)| {
        DAMAGES.map(|damage| (state_dir.join(path), sound, damage(sound)))
    });
    trials
        .map(|(record, sound, damaged)| usize::from(is_refused(&record, sound, damaged)))
        .sum()
}

fn converged() -> Project {
    let project = Project::new();
    project.sh("echo 'by hand' >found");
    project.states(FIRST).converge("local").ok();
    project
}

#[test]
fn a_damaged_journal_is_named_and_nothing_is_rolled_back() {
    // The run's beginning, its batch and the copy of a file cannot be done without.
    assert!(refusals(&converged(), "journal", &["rollback", "local"]) >= 3 * DAMAGES.len());
}

#[test]
fn a_damaged_journal_does_not_stop_a_converge() {
    let project = converged();
    project.states(FIRST.replace("managed", "changed"));
    assert_eq!(refusals(&project, "journal", &["converge", "local"]), 0);
}

#[test]
fn a_damaged_ledger_is_named_and_nothing_is_pruned() {
    let project = converged();
    project.states("project \"shop\"");
    assert!(refusals(&project, "ledger", &["converge", "local", "--prune"]) >= DAMAGES.len());
}
