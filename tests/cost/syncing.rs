//! Writes wait for the disk in groups, and each still reaches it in an order that survives a power cut.

use std::collections::HashSet;

use kst_testkit::Project;
use kst_testkit::lab::Lab;

use crate::cost::meter::{Meter, under_strace};

const FILES: usize = 300;

#[derive(Debug)]
enum Call<'a> {
    Sync(&'a str),
    Rename { from: &'a str, to: &'a str },
}

/// strace prints each call once it has succeeded.
fn call(line: &str) -> Option<Call<'_>> {
    if let Some((_, descriptor)) = line.split_once("fsync(") {
        return Some(Call::Sync(descriptor.split(['<', '>']).nth(1)?));
    }
    let mut paths = line.split('"').skip(1).step_by(2);
    Some(Call::Rename {
        from: paths.next()?,
        to: paths.next()?,
    })
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn files_are_synced_in_groups_before_they_take_their_names() {
    let lab = Lab::new();
    let (host, project) = (lab.light_host("web1"), Project::in_lab(&lab));
    host.sh("mkdir /srv/files");
    project
        .copy("tests/peers/kst")
        .states("import \"files.kst\"");
    let _meter = Meter::of(&host);
    let converge = project.command(&["converge", "traced", "--set", &format!("size={FILES}")]);
    let (outcome, trace) = under_strace(&lab, "fsync,/^rename", &converge);
    outcome.unwrap();

    let (mut synced, mut unsynced_directories) = (HashSet::new(), HashSet::new());
    let (mut renamed, mut groups, mut directory_syncs, mut was_rename) = (0, 0, 0, false);
    for call in trace.lines().filter_map(call) {
        match call {
            Call::Sync(path) => {
                synced.insert(path);
                unsynced_directories.remove(path);
                directory_syncs += usize::from(path == "/srv/files");
                was_rename = false;
            }
            // The agent installs itself by a relative name.
            Call::Rename { to, .. } if !to.starts_with('/') => {}
            Call::Rename { from, to } => {
                assert!(
                    synced.remove(from),
                    "{to} took its name before it was synced\n{trace}"
                );
                let (directory, _) = to.rsplit_once('/').unwrap();
                if directory == "/srv/files" {
                    let is_recorded = unsynced_directories.iter().all(|other| *other == directory);
                    assert!(
                        is_recorded,
                        "{to} came before the journal was on disk\n{trace}"
                    );
                    renamed += 1;
                    groups += usize::from(!was_rename);
                }
                unsynced_directories.insert(directory);
                was_rename = true;
            }
        }
    }
    assert_eq!(unsynced_directories, HashSet::new(), "{trace}");
    assert_eq!((renamed, groups, directory_syncs), (FILES, 3, 1), "{trace}");
}
