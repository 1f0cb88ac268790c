//! A marked secret goes through every attribute of every kind, and must turn up nowhere but at its destination.

mod cases;
mod detector;
mod site;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeFrom;
use std::sync::{Arc, LazyLock};

use kst_core::schema::Schemas;
use kst_testkit::lab::Lab;
use kst_testkit::{Project, Report};
use serde_json::Value as Json;

use crate::safety::doorway::Doorway;
use cases::{AWAITED, CASES, CERTIFIED, Case, NAMES};
use detector::{Detector, MARK, Place};
use site::{HOST, Site, with_secrets};

/// Between them, these fit every attribute that takes text. For most attributes most are mistakes.
static SCHEMAS: LazyLock<Arc<Schemas>> = LazyLock::new(|| kst_kinds::builtin().schemas().clone());

const SHAPES: [&str; 5] = [
    r#""/srv/@""#,
    r#""@""#,
    r#""http://user:@\@web1:8000/@""#,
    r#"["@"]"#,
    r#"{ key = "@" }"#,
];

const PROJECT: &str = "project \"canary\"\n";
/// For the cases that need a CA.
const SIGNER: &str = r#"ca "main" { cert = "/srv/main.crt", key = "/srv/main.key" }
ssh_ca "main" { key = "/srv/main.ssh" }"#;

struct Declaration {
    case: &'static Case,
    /// An attribute that has the secret in place of the case's own, and its value.
    stray: Option<(&'static str, &'static str)>,
    number: usize,
}

impl Declaration {
    /// The case as it is, and then with each shape in each attribute.
    fn all_of(case: &'static Case, numbers: &mut RangeFrom<usize>) -> Vec<Self> {
        let attributes = SCHEMAS[case.kind].attributes.iter();
        let strays =
            attributes.flat_map(|attribute| SHAPES.map(|shape| Some((attribute.name, shape))));
        std::iter::once(None)
            .chain(strays)
            .zip(numbers)
            .map(|(stray, number)| Self {
                case,
                stray,
                number,
            })
            .collect()
    }

    fn id(&self) -> String {
        format!(
            "{}[{}]",
            self.case.kind,
            self.case.name.replace('#', &self.number.to_string())
        )
    }

    fn place(&self) -> String {
        format!(
            "{}.{}",
            self.case.kind,
            self.stray.map_or("*", |(attribute, _)| attribute)
        )
    }

    /// The attribute that holds the secret is one of these, with or without its kind.
    fn is_among(&self, attributes: &[&str]) -> bool {
        let place = self.place();
        attributes
            .iter()
            .any(|attribute| place == *attribute || place.ends_with(&format!(".{attribute}")))
    }

    /// One line. Each declaration has a secret of its own, so that hiding one does not hide another.
    fn text(&self, variable: &str, ensure: &str) -> String {
        let fill = |value: &str, word: &str| {
            value
                .split(r"\@")
                .map(|part| part.replace('@', word))
                .collect::<Vec<_>>()
        };
        let attribute = |name: &str, value: &str, word: &str| {
            format!("{name} = {}", fill(value, word).join("@"))
        };
        let secret = format!("${{vars.{variable}}}#x");
        let mut attributes = vec![format!("ensure = \"{ensure}\"")];
        let own = self.case.attributes.iter();
        match self.stray {
            None => attributes.extend(own.map(|(name, value)| attribute(name, value, &secret))),
            Some((stray, shape)) => {
                let exclusive = &SCHEMAS[self.case.kind].exclusive;
                let clashes = |name| {
                    name == stray
                        || exclusive
                            .iter()
                            .any(|set| set.contains(&name) && set.contains(&stray))
                };
                attributes.extend(
                    own.filter(|(name, _)| !clashes(*name))
                        .map(|(name, value)| attribute(name, value, "plain")),
                );
                // Many of these wait for something that never comes.
                attributes.extend([attribute(stray, shape, &secret), "timeout = 200ms".into()]);
            }
        }
        let text = format!(
            "{} \"{}\" {{ {} }}\n",
            self.case.kind,
            self.case.name,
            attributes.join(", ")
        );
        text.replace('#', &self.number.to_string())
    }
}

fn states(declarations: &[Declaration], variable: &str, ensure: &str) -> String {
    // The declarations come first, so that the line of each is its place.
    declarations
        .iter()
        .map(|declaration| declaration.text(variable, ensure))
        .chain([PROJECT.into(), SIGNER.into()])
        .collect()
}

/// For each attribute, the first declaration that `kst check` accepts. The others give it mistakes to report.
fn without_mistakes(
    mut declarations: Vec<Declaration>,
    project: &Project,
    detector: &Detector,
) -> Vec<Declaration> {
    loop {
        project.states(states(&declarations, "first", "present"));
        let report: Json = serde_json::from_str(&detector.check("json").stdout).unwrap();
        let errors = report["diagnostics"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|found| found["severity"] == "error");
        let refused: BTreeMap<_, _> = errors
            .filter_map(|error| Some((error["places"][0]["line"].as_u64()?, error)))
            .collect();
        if refused.is_empty() {
            declarations.dedup_by_key(|declaration| declaration.place());
            return declarations;
        }
        assert_eq!(
            refused.get(&1),
            None,
            "the case of {} is refused",
            declarations[0].case.kind
        );
        _ = detector.check("text");
        let mut lines = 1..;
        declarations.retain(|_| !refused.contains_key(&lines.next().unwrap()));
    }
}

#[test]
fn a_rollback_hides_the_secret_target_of_a_link() {
    let project = Project::new();
    for version in ["a", "b"] {
        project.states(format!(
            r#"link "${{vars.root}}/l" {{ target = secret("{MARK}{version}") }}"#
        ));
        project.converge("local").ok();
    }
    let output = [["rollback", "local"], ["history", "local"]]
        .map(|command| project.kst(&command).unwrap())
        .concat();
    assert!(
        output.contains("(secret)") && !output.contains(MARK),
        "{output}"
    );
    assert_eq!(project.sh("readlink l"), format!("{MARK}a\n"));
}

#[test]
fn every_kind_has_a_case() {
    let cases: BTreeSet<_> = CASES.iter().map(|case| case.kind).collect();
    assert_eq!(cases, SCHEMAS.keys().copied().collect());
}

/// Creates the resources, changes their secrets, and removes them, with every command and format on the way.
fn live_through(declarations: &[Declaration], project: &Project, detector: &Detector) {
    let kst = |arguments: &[&str]| drop(detector.kst(arguments));
    project
        .states(states(declarations, "first", "present"))
        .file("nothing.kst", PROJECT);
    let report = Report::new(detector.kst(&["converge", HOST, "--format", "json"]));
    assert!(report.stderr.contains(" DEBUG "), "nothing was logged");
    assert_eq!(report.having("skipped"), [""; 0], "{report}");
    for declaration in declarations
        .iter()
        .filter(|declaration| declaration.stray.is_none())
    {
        let resource = report.resource(&declaration.id());
        assert_eq!(
            resource["status"] == "failed",
            declaration.case.fails,
            "{resource}"
        );
    }

    // Now the host holds one secret and the states another.
    project.states(states(declarations, "second", "present"));
    kst(&["plan", HOST]);
    kst(&["converge", HOST, "--format", "jsonl"]);
    kst(&["certs", HOST]);
    kst(&["vars", HOST]);
    kst(&["graph", HOST, "--plan", "--format", "html"]);
    // The host's records are all that is left to say what is secret.
    kst(&["rollback", HOST, "--force"]);
    kst(&["rollback", HOST, "--force", "--plan", "--format", "json"]);
    kst(&["history", HOST]);
    kst(&["history", HOST, "--format", "json"]);
    kst(&["plan", HOST, "--prune", "-f", "nothing.kst"]);
    project.states(states(declarations, "second", "absent"));
    kst(&["converge", HOST]);
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_secret_is_in_no_output_no_argument_and_no_file_of_the_controller() {
    let site = Site::new();
    let (project, mut detector) = (&site.doorway.project, Detector::new(&site.doorway));
    let mut numbers = 1..;
    let variants = CASES
        .iter()
        .map(|case| Declaration::all_of(case, &mut numbers));
    let declarations: Vec<_> = variants
        .flat_map(|variants| without_mistakes(variants, project, &detector))
        .collect();
    println!(
        "{} declarations were checked, and {} go to the host",
        numbers.start - 1,
        declarations.len()
    );

    let package = declarations
        .iter()
        .find(|declaration| declaration.case.kind == "package")
        .unwrap();
    site.doorway
        .host
        .publish_wheel(&format!("tiny{}", package.number), "1.0");
    for (attributes, place) in [(NAMES, Place::ArgumentOnHost), (CERTIFIED, Place::Output)] {
        for Declaration { number, .. } in declarations
            .iter()
            .filter(|declaration| declaration.is_among(attributes))
        {
            ["a", "b"]
                .iter()
                .for_each(|version| detector.excuse(place, format!("{MARK}{version}{number}x")));
        }
    }
    let (awaited, others): (Vec<_>, _) = declarations
        .into_iter()
        .partition(|declaration| AWAITED.contains(&declaration.case.kind));
    live_through(&others, project, &detector);
    live_through(&awaited, project, &detector);
    let leaks = detector.leaks();
    assert!(leaks.is_empty(), "{leaks:#?}");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn the_detector_finds_a_mark_that_is_not_secret() {
    let doorway = with_secrets(Doorway::new(Lab::new().light_host(HOST)));
    let detector = Detector::new(&doorway);
    doorway
        .host
        .lab()
        .configure_ssh(&format!("PermitLocalCommand yes\nLocalCommand : {MARK}"));
    doorway.project.states(format!(
        r#"exec "tell" {{ command = ["echo", "{MARK}"], always = true }}"#
    ));
    _ = detector.kst(&["converge", HOST, "--format", "jsonl"]);
    let places: BTreeSet<_> = detector
        .leaks()
        .into_iter()
        .map(|(place, _)| place)
        .collect();
    let all = [
        Place::Output,
        Place::ArgumentOnController,
        Place::ArgumentOnHost,
        Place::FileOnController,
    ];
    assert_eq!(places, all.into());
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn git_logs_in_with_a_password_that_is_in_no_argument() {
    let doorway = with_secrets(Doorway::new(Lab::new().light_host(HOST)));
    let (host, detector) = (&doorway.host, Detector::new(&doorway));
    host.write("/etc/httpd.conf", format!("/private:user:{MARK}a%d$x\n"));
    host.sh("git config --global credential.helper store; git init -q --bare /srv/repo/private; cd /srv/repo/private
        git --work-tree=/tmp -c user.name=lab -c user.email=lab@example.com commit -q --allow-empty -m first
        git update-server-info");
    host.serve_repository();
    let converge = |variable: &str| {
        let url = format!("http://user:${{vars.{variable}}}%25d%24x@web1:8000/private");
        doorway
            .project
            .states(format!(r#"git "/srv/work" {{ url = "{url}" }}"#));
        Report::new(detector.kst(&["converge", HOST, "--format", "json"]))
    };
    assert_eq!(converge("second").status("git["), "failed");
    assert_eq!(converge("first").status("git["), "changed");
    assert_eq!(
        host.try_sh(&format!("grep -rl {MARK} /srv/work /root"))
            .stdout,
        ""
    );
    assert_eq!(detector.leaks(), [].into());
}
