//! Two projects, and a person, change one host at random. The shell judges what each run has removed.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use kst_testkit::Report;
use kst_testkit::lab::Lab;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use super::forms::{Declaration, Event, Takes, sequence};
use super::{HOST, Site};

const CASES: u32 = 12;
const PROJECTS: [&str; 2] = ["one", "two"];
const FOREIGN: &str = "written-by-a-person";
/// Each mount point, and the directory that it shows.
const MOUNTS: [(&str, &str); 2] = [("/srv/t/ma", "/srv/t/a"), ("/srv/t/b/m", "/srv/t/vol")];

/// How often each thing happened, so that a run in which nothing does cannot pass.
#[derive(Debug, Default)]
struct Counts {
    declared_checked: usize,
    foreign_purged: usize,
    pruned: usize,
    rolled_back: usize,
}

struct Trial<'a> {
    site: Site,
    /// As each project last converged them.
    states: [Vec<Declaration>; 2],
    counts: &'a RefCell<Counts>,
}

/// What must survive the next run.
struct Before {
    declared: BTreeSet<String>,
    foreign: BTreeSet<PathBuf>,
    ca_keys: BTreeSet<String>,
}

impl Trial<'_> {
    fn lines(&self, script: &str) -> BTreeSet<String> {
        self.site.sh(script).lines().map(String::from).collect()
    }

    fn existing<'p>(&self, patterns: impl IntoIterator<Item = &'p String>) -> BTreeSet<String> {
        let patterns: Vec<_> = patterns.into_iter().map(String::as_str).collect();
        self.lines(&format!(
            "for p in {}; do if [ -e $p ] || [ -h $p ]; then echo $p; fi; done",
            patterns.join(" ")
        ))
    }

    /// The one name of what a path leads to, without links and mounts.
    fn real(&self, path: &str) -> PathBuf {
        let real = PathBuf::from(self.site.sh(&format!("realpath -m {path}")).trim());
        let unmounted = MOUNTS.iter().find_map(|(point, source)| {
            Some(Path::new(source).join(real.strip_prefix(point).ok()?))
        });
        unmounted.unwrap_or(real)
    }

    fn real_entry(&self, path: &str) -> PathBuf {
        let (directory, name) = path.rsplit_once('/').unwrap();
        self.real(directory).join(name)
    }

    fn find(&self, rest: &str) -> BTreeSet<String> {
        self.lines(&format!("find /srv/t -path /srv/t/ma -prune -o -path /srv/t/b/m -prune -o -type f {rest} || true"))
    }

    fn ca_keys(&self) -> BTreeSet<String> {
        self.find("-name '*.ca-key' -exec cksum {} +")
    }

    fn before<'d>(&self, declarations: impl Iterator<Item = &'d Declaration>) -> Before {
        Before {
            declared: self.existing(
                declarations
                    .filter(|it| it.is_present())
                    .flat_map(|it| &it.files),
            ),
            foreign: self
                .find(&format!("-exec grep -l {FOREIGN} {{}} +"))
                .into_iter()
                .map(PathBuf::from)
                .collect(),
            ca_keys: self.ca_keys(),
        }
    }

    /// Asserts that all that is declared and every CA is still there, and gives the foreign files that are not.
    fn lost(&self, before: Before, report: &Report) -> Vec<PathBuf> {
        let deleted: Vec<_> = before
            .declared
            .difference(&self.existing(&before.declared))
            .cloned()
            .collect();
        assert!(
            deleted.is_empty(),
            "declared files were deleted: {deleted:?}\n{report}"
        );
        assert!(
            before.ca_keys.is_subset(&self.ca_keys()),
            "a CA's key was lost\n{report}"
        );
        self.counts.borrow_mut().declared_checked += before.declared.len();
        let files = self.find("-print");
        before
            .foreign
            .into_iter()
            .filter(|file| !files.contains(file.to_str().unwrap()))
            .collect()
    }

    fn converge(&mut self, project: usize, states: Vec<Declaration>, prunes: bool) {
        let text: Vec<_> = states
            .iter()
            .map(|declaration| declaration.text.as_str())
            .collect();
        let command = |verb| {
            if prunes {
                vec![verb, HOST, "--prune"]
            } else {
                vec![verb, HOST]
            }
        };
        let kst = self.site.states(PROJECTS[project], &text.join("\n"));
        let plan = kst.kst(&[command("plan"), vec!["--format", "json"]].concat());
        if plan.code == Some(2) {
            return;
        }
        let plan = Report::new(plan);
        println!(
            "{} converges, prunes = {prunes}\n{}",
            PROJECTS[project],
            text.join("\n")
        );

        let taking = |takes| {
            states
                .iter()
                .filter(move |declaration| declaration.takes == takes)
        };
        let named: Vec<_> = taking(Takes::Named)
            .flat_map(|it| &it.files)
            .map(|file| self.real_entry(file))
            .collect();
        let [emptied, purged] = [Takes::All, Takes::Strays].map(|takes| {
            taking(takes)
                .map(|declaration| self.real(&declaration.path))
                .collect::<Vec<_>>()
        });
        let mut before = self.before(states.iter().chain(&self.states[1 - project]));
        // Within one project, the resource that names a path has the last word over a tree that brings it.
        let theirs = self.existing(
            self.states[1 - project]
                .iter()
                .filter(|it| it.is_present())
                .flat_map(|it| &it.files),
        );
        let members: Vec<_> = states
            .iter()
            .filter(|it| it.has_members())
            .flat_map(|it| &it.files)
            .collect();
        before.declared.retain(|file| {
            let is_overruled = || {
                let real = self.real_entry(file);
                named.contains(&real) || emptied.iter().any(|directory| real.starts_with(directory))
            };
            theirs.contains(file) || !members.contains(&file) || !is_overruled()
        });

        let converge = kst.report(&command("converge"));
        let mut lost = self.lost(before, &converge);
        lost.retain(|file| !named.contains(file));
        for file in &lost {
            let is_covered = emptied
                .iter()
                .chain(&purged)
                .any(|directory| file.starts_with(directory));
            assert!(
                is_covered,
                "{file:?} was deleted, and no purge or force covers it\n{converge}"
            );
        }
        assert!(
            lost.len() <= removals(&plan),
            "the plan did not count {lost:?}\n{plan}"
        );

        let mut counts = self.counts.borrow_mut();
        counts.foreign_purged += lost.len();
        counts.pruned += converge.stdout.matches("no longer declared").count();
        self.states[project] = states;
    }

    /// A rollback is asked to take away what its own project declares, and nothing of the other's.
    fn roll_back(&self) {
        let history = self
            .site
            .project
            .kst(&["history", HOST, "-n", "100", "--format", "json"])
            .unwrap();
        let history: serde_json::Value = serde_json::from_str(&history).unwrap();
        let runs = history["hosts"][0]["runs"].as_array().unwrap();
        let Some(run) = runs
            .iter()
            .find(|run| run["command"] == "converge" && run["status"] != "rolled_back")
        else {
            return;
        };
        println!("rollback of {}", run["project"]);
        let before = self.before(self.states[usize::from(run["project"] == PROJECTS[0])].iter());
        let rollback = self.site.project.report(&["rollback", HOST]);
        assert_eq!(
            self.lost(before, &rollback),
            [] as [PathBuf; 0],
            "{rollback}"
        );
        self.counts.borrow_mut().rolled_back += rollback.changed().len();
    }

    fn play(&mut self, event: &Event) {
        match event {
            Event::Converge {
                project,
                keeps,
                new,
                prunes,
            } => {
                let kept = self.states[*project]
                    .iter()
                    .zip(keeps)
                    .filter(|(_, keeps)| **keeps)
                    .map(|(kept, _)| kept);
                self.converge(*project, kept.chain(new).cloned().collect(), *prunes);
            }
            Event::RollBack => self.roll_back(),
            Event::Write(file) => {
                println!("someone writes {file}");
                self.site.sh(&format!(
                    "mkdir -p $(dirname {file}) && echo '# {FOREIGN}' >>{file} || true"
                ));
            }
            Event::Point(target) => {
                println!("cur is pointed at {target}");
                self.site
                    .sh(&format!("[ ! -h cur ] || ln -sfn {target} cur"));
            }
        }
    }
}

/// How many entries a plan says will go.
fn removals(plan: &Report) -> usize {
    let resources = plan.resources();
    let changes = resources
        .iter()
        .flat_map(|(_, resource)| resource["changes"].as_array().unwrap());
    let count = |change: &serde_json::Value| match change["attribute"].as_str().unwrap() {
        "entry" => usize::from(change["to"] == "absent"),
        "contents" => change["from"].as_u64().unwrap().try_into().unwrap(),
        _ => 0,
    };
    changes.map(count).sum()
}

fn new_site() -> Site {
    let lab = Lab::new();
    let mut site = Site::on(lab.host(HOST), &lab);
    let listener = lab.listen();
    let url = format!("url=http://{}/", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            BufReader::new(&client)
                .lines()
                .map_while(Result::ok)
                .find(String::is_empty);
            _ = client.write_all(
                b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\nConnection: close\r\n\r\nx = 2\n",
            );
        }
    });
    site.project = site.project.with_args(&["--set", &url]);
    site.project.file("source/x.ini", "x = 4\n").file("source/s/y.ini", "y = 4\n").sh(
        "cd ../project; tar -cf whole.tar -C source x.ini s; tar -cf part.tar -C source x.ini
        ssh-keygen -q -t ed25519 -N '' -f key; truncate -s -1 key.pub
        openssl req -x509 -newkey ed25519 -nodes -subj /CN=anchor -keyout anchor.key -out anchor.crt",
    );
    site.sh(
        "mkdir -p a b/m ma vol; ln -s a la; ln -s /srv/t/b a/lb; ln -s a cur; mount --bind a ma; mount --bind vol b/m
        git init -q /srv/origin; git -C /srv/origin -c user.name=n -c user.email=e commit -q --allow-empty -m one",
    );
    site
}

/// `PROPTEST_CASES` asks for more than the usual cases.
#[test]
#[ignore = "needs the lab: run tests/run"]
fn nothing_declared_is_deleted_and_nothing_foreign_unless_the_plan_counted_it() {
    let cases = std::env::var("PROPTEST_CASES").map_or(CASES, |cases| cases.parse().unwrap());
    let config = Config {
        cases,
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let counts = RefCell::default();
    let result = runner.run(&sequence(), |events| {
        println!("--- a new host");
        let mut trial = Trial {
            site: new_site(),
            states: Default::default(),
            counts: &counts,
        };
        events.iter().for_each(|event| trial.play(event));
        Ok(())
    });
    assert!(result.is_ok(), "the last host above broke the rule");
    let counts: Counts = counts.into_inner();
    println!("{counts:?}");
    assert!(
        [
            counts.declared_checked,
            counts.foreign_purged,
            counts.pruned,
            counts.rolled_back
        ]
        .iter()
        .all(|n| *n >= 5)
    );
}
