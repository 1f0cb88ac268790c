//! Symbolic modes, judged by GNU chmod.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use kst_core::{ModeSpec, ModeTarget};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::files::scene::Scene;

const PART: &str = "[ugoa]{0,2}([-+=]([rwxXst]{0,3}|[ugo])){1,2}";
const STARTS: usize = 12;

#[test]
fn a_symbolic_mode_ends_where_chmod_does() {
    let (scene, mut runner) = (Scene::local(), TestRunner::deterministic());
    let cases = (
        prop::collection::vec(PART, 1..4),
        prop::collection::vec(0..=0o7777u32, STARTS),
    );
    let cases = prop::collection::vec(cases, 200)
        .new_tree(&mut runner)
        .unwrap()
        .current();
    let cases: Vec<_> = cases
        .into_iter()
        .map(|(parts, starts)| (parts.join(","), starts))
        .collect();
    let entries = |case: usize| {
        let targets = [ModeTarget::File, ModeTarget::Directory]
            .into_iter()
            .cycle();
        (0..STARTS)
            .map(move |start| format!("{case}.{start}"))
            .map(|name| scene.project.root().join(name))
            .zip(targets)
    };
    for (case, (_, starts)) in cases.iter().enumerate() {
        for ((path, target), start) in entries(case).zip(starts) {
            if target == ModeTarget::File {
                fs::write(&path, "")
            } else {
                fs::create_dir(&path)
            }
            .unwrap();
            fs::set_permissions(path, fs::Permissions::from_mode(*start)).unwrap();
        }
    }
    let script: String = cases
        .iter()
        .enumerate()
        .map(|(case, (mode, _))| format!("chmod -- '{mode}' {case}.*\n"))
        .collect();
    let chmod = || -> Vec<Vec<u32>> {
        scene.project.sh(&format!("umask 0\n{script}"));
        let mode = |(path, _)| {
            fs::metadata::<std::path::PathBuf>(path)
                .unwrap()
                .permissions()
                .mode()
                & 0o7777
        };
        (0..cases.len())
            .map(|case| entries(case).map(mode).collect())
            .collect()
    };
    let (_, _, settled, again) = (chmod(), chmod(), chmod(), chmod());
    let mut refused = 0;
    for (case, (mode, starts)) in cases.iter().enumerate() {
        let Ok(spec) = mode.parse::<ModeSpec>() else {
            refused += 1;
            continue;
        };
        let ours: Vec<_> = entries(case)
            .zip(starts)
            .map(|((_, target), start)| spec.apply(*start, target))
            .collect();
        assert_eq!(
            (&ours, &ours),
            (&settled[case], &again[case]),
            "{mode} from {starts:?}"
        );
    }
    assert!(refused < 5, "{refused} modes were refused");
}

#[test]
fn execute_bits_that_a_mode_has_taken_away_do_not_count_for_x() {
    let scene = Scene::local();
    scene.sh("touch f; chmod 755 f");
    scene.settle(r#"file "${r}/f" { mode = "a=,ug=rX" }"#);
    assert_eq!(scene.sh("mode f"), "440\n");
    scene.refuses(r#"file "/f" { mode = "u=g,g=o,o=u" }"#, "mode");
}
