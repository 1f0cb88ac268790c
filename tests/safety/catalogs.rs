//! Random catalogs on random starting states.
//!
//! Both draw on the same few paths, so that they meet in every way: `a` and `b` are meant as directories, the other
//! names as files, and a starting state sometimes has the wrong thing there.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use kst_testkit::{Project, Report};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use crate::safety::tree::{Body, Entry, Tree};

const CASES: u32 = 40;
const DIRECTORIES: &[&str] = &["a", "b", "a/a", "a/b", "a/b/a"];
const PARENTS: &[&str] = &["", "a/", "b/", "a/b/"];
const TEXTS: &[&str] = &[
    "",
    "x = 1\n",
    "x = 2\r\n[part]\r\ny = 1",
    "\u{feff}first\n# BEGIN note\nold\n# END note\nx = 2\n",
    "{ \"x\": 1 }\n",
];

/// Only root can give a file away.
fn owners() -> Vec<(u32, u32)> {
    let own = (
        rustix::process::geteuid().as_raw(),
        rustix::process::getegid().as_raw(),
    );
    if own.0 == 0 {
        vec![own, own, (1234, 0), (4321, 4321)]
    } else {
        vec![own]
    }
}

fn file_path() -> impl Strategy<Value = String> {
    (select(PARENTS), select(&["x.ini", "y.json"][..]))
        .prop_map(|(parent, name)| format!("{parent}{name}"))
}

fn directory_path() -> impl Strategy<Value = String> {
    select(DIRECTORIES).prop_map(String::from)
}

#[derive(Debug, Clone)]
enum Found {
    File(&'static str),
    Directory,
    /// The target is outside the managed paths, and may not exist.
    Link(Option<Box<Found>>),
}

#[derive(Debug, Clone)]
struct Thing {
    found: Found,
    private: bool,
    owner: (u32, u32),
}

fn starting_state() -> impl Strategy<Value = BTreeMap<String, Thing>> {
    let file = || select(TEXTS).prop_map(Found::File).boxed();
    let directory = || Just(Found::Directory).boxed();
    let mostly = |right: BoxedStrategy<Found>, wrong: BoxedStrategy<Found>| {
        let link =
            proptest::option::weighted(0.7, right.clone().prop_map(Box::new)).prop_map(Found::Link);
        (
            prop_oneof![12 => right, 3 => link, 1 => wrong],
            any::<bool>(),
            select(owners()),
        )
            .prop_map(|(found, private, owner)| Thing {
                found,
                private,
                owner,
            })
    };
    let files = btree_map(file_path(), mostly(file(), directory()), 0..7);
    let directories = btree_map(directory_path(), mostly(directory(), file()), 0..4);
    (files, directories)
        .prop_map(|(files, directories)| files.into_iter().chain(directories).collect())
}

fn lay_out(things: &BTreeMap<String, Thing>, root: &Path) -> Tree {
    let mut tree = Tree::default();
    for (path, thing) in things {
        add(&mut tree, Path::new(path), thing, root);
    }
    tree
}

fn add(tree: &mut Tree, path: &Path, thing: &Thing, root: &Path) {
    let parents: Vec<_> = path
        .ancestors()
        .skip(1)
        .filter(|parent| *parent != Path::new(""))
        .collect();
    if parents
        .iter()
        .filter_map(|parent| tree.get(parent))
        .any(|parent| parent.body != Body::Directory)
    {
        return;
    }
    for parent in parents {
        tree.0.entry(parent.into()).or_insert(Entry {
            body: Body::Directory,
            mode: 0o755,
            owner: owners()[0],
        });
    }
    let (body, mode) = match &thing.found {
        Found::File(text) => (
            Body::File(text.as_bytes().into()),
            if thing.private { 0o600 } else { 0o644 },
        ),
        Found::Directory => (Body::Directory, if thing.private { 0o700 } else { 0o755 }),
        Found::Link(target) => {
            let place = PathBuf::from(format!("elsewhere/{}", tree.0.len()));
            if let Some(target) = target {
                add(
                    tree,
                    &place,
                    &Thing {
                        found: (**target).clone(),
                        ..*thing
                    },
                    root,
                );
            }
            (Body::Link(root.join(place)), 0o777)
        }
    };
    tree.0.insert(
        path.into(),
        Entry {
            body,
            mode,
            owner: thing.owner,
        },
    );
}

/// One of several declarations, in which `@` is the path and `OWNER` and `MODE` are attributes or nothing.
fn declaration(forms: &'static [&str], modes: &'static [&str]) -> impl Strategy<Value = String> {
    let mut owners: Vec<_> = owners()
        .iter()
        .map(|(uid, gid)| format!("owner = {uid}, group = {gid},"))
        .collect();
    owners.extend(vec![String::new(); 3]);
    (
        select(forms),
        select(owners),
        proptest::option::of(select(modes)),
    )
        .prop_map(|(form, owner, mode)| {
            let mode = mode
                .map(|mode| format!("mode = \"{mode}\","))
                .unwrap_or_default();
            form.replace("OWNER", &owner).replace("MODE", &mode)
        })
}

const FOR_DIRECTORIES: &[&str] = &[
    r#"dir "@" { OWNER MODE }"#,
    r#"dir "@" { OWNER MODE recurse = true }"#,
    r#"dir "@" { OWNER MODE purge = true }"#,
    r#"dir "@" { ensure = "absent" }"#,
    r#"dir "@" { ensure = "absent", force = true }"#,
    r#"tree "@" { OWNER source = "source" }"#,
    r#"tree "@" { OWNER MODE source = "source", purge = true }"#,
    r#"tree "@" { source = "source", ensure = "absent" }"#,
];

const FOR_FILES: &[&str] = &[
    r#"file "@" { OWNER MODE content = "x = 1\n" }"#,
    r#"file "@" { OWNER MODE content = secret("x = 3\n") }"#,
    r#"file "@" { OWNER MODE source = "source/x.ini" }"#,
    r#"file "@" { OWNER MODE }"#,
    r#"file "@" { OWNER MODE content = "", replace = false }"#,
    r#"file "@" { ensure = "absent" }"#,
    r#"link "@" { OWNER target = "nowhere" }"#,
    r#"link "@" { OWNER target = "nowhere", force = true }"#,
    r#"link "@" { ensure = "absent" }"#,
    r#"cert "@" { OWNER common_name = "c", cert = "@.crt", key = "@.key" }"#,
    r#"cert "@" { OWNER common_name = "c", cert = "@.crt", key = "@.key", ca_cert = "@", ca = ca["site"] }"#,
    r#"cert "@" { cert = "@", key = "@.key", ensure = "absent" }"#,
    r#"kubeconfig "@" { OWNER server = "https://127.0.0.1:6443", token = "letmein" }"#,
];

const EDITS: &[&str] = &[
    r#"line "@" { path = "@", line = "z = 1" }"#,
    r#"line "@" { path = "@", line = "z = 2", match = "^z", create = true }"#,
    r#"line "@" { path = "@", match = "^first", ensure = "absent" }"#,
    r#"block "note" { path = "@", content = "; new", create = true }"#,
    r#"block "note" { path = "@", ensure = "absent" }"#,
    r#"setting "@" { path = "@", key = ["x"], value = 5 }"#,
    r#"setting "@" { path = "@", key = ["part", "y"], value = "five" }"#,
    r#"setting "@" { path = "@", key = ["x"], ensure = "absent" }"#,
];

fn catalog() -> impl Strategy<Value = Vec<String>> {
    let directories = btree_map(
        directory_path(),
        declaration(FOR_DIRECTORIES, &["0750", "u=rwX,go="]),
        0..3,
    );
    let files = btree_map(
        file_path(),
        declaration(FOR_FILES, &["0600", "0755", "g+w"]),
        0..5,
    );
    let edits = vec((file_path(), select(EDITS).prop_map(String::from)), 0..3);
    let lines = (directories, files, edits).prop_map(|(directories, files, edits)| {
        let placed = directories.into_iter().chain(files).chain(edits);
        placed
            .map(|(path, form)| form.replace('@', &format!("${{vars.root}}/{path}")))
            .collect::<Vec<_>>()
    });
    lines.prop_shuffle()
}

fn project(catalog: &[String]) -> Project {
    let mut states = catalog.join("\n");
    if states.contains(r#"ca["site"]"#) {
        states += "\nca \"site\" { cert = \"${vars.root}/pki/ca.crt\", key = \"${vars.root}/pki/ca.key\" }";
    }
    let project = Project::new();
    project
        .file("source/x.ini", "x = 4\n")
        .file("source/b/y.json", "{}\n")
        .states(states);
    project
}

/// Gives the first converge, or nothing for a catalog that contradicts itself.
fn check(start: &BTreeMap<String, Thing>, catalog: &[String]) -> Option<Report> {
    let project = project(catalog);
    let (start, now) = (lay_out(start, &project.root()), || {
        Tree::read(&project.root())
    });
    start.plant(&project.root());

    let plan = project.kst(&["plan", "local", "--format", "json"]);
    now().assert_is(&start, "the plan changed something");
    if plan.code == Some(2) {
        return None;
    }
    let (plan, converge) = (Report::new(plan), project.converge("local"));
    // The one thing here that a plan cannot foresee is an edit of a file that is streamed from a `source`.
    let edits_a_copy = plan.stdout.contains("is written earlier in this run");
    assert!(plan.uncertain().is_empty() || edits_a_copy, "{plan}");
    plan.was_true_of(&converge);
    let end = now();
    assert_eq!(
        converge.changed().is_empty(),
        end == start,
        "the report is not what happened\n{converge}"
    );

    let again = project.converge("local");
    assert!(
        again.changed().is_empty(),
        "the second run reports a change\n{again}"
    );
    now().assert_is(&end, "the second run changed something");

    if end != start {
        let rollback = project.report(&["rollback", "local"]).ok();
        let mut restored = now();
        // A CA is never taken away.
        restored.0.retain(|path, _| !path.starts_with("pki"));
        restored.assert_is(
            &start,
            &format!("the rollback did not restore the start\n{converge}{rollback}"),
        );
    }
    Some(converge)
}

/// `PROPTEST_CASES` asks for more than the usual cases.
#[test]
fn a_plan_comes_true_a_second_run_is_idle_and_a_rollback_restores_the_start() {
    let cases = std::env::var("PROPTEST_CASES").map_or(CASES, |cases| cases.parse().unwrap());
    let config = Config {
        cases,
        failure_persistence: None,
        max_shrink_iters: 200,
        ..Config::default()
    };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let successes = Cell::new(0);
    let result = runner.run(&(starting_state(), catalog()), |(start, catalog)| {
        let converge =
            check(&start, &catalog).ok_or(TestCaseError::reject("the catalog is refused"))?;
        successes
            .set(successes.get() + u32::from(converge.code == 0 && !converge.changed().is_empty()));
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));
    println!(
        "{} of {cases} catalogs changed something and had no failure",
        successes.get()
    );
    assert!(successes.get() > cases / 3, "too few cases show anything");
}
