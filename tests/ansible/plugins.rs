//! Every filter and test, over seeded inputs.

use std::collections::BTreeSet;

use kst_testkit::Project;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Map, Value, json};

use super::judge;

const EXPRESSIONS: &str = include_str!("expressions.txt");

struct Inputs(TestRng);

impl Inputs {
    fn below(&mut self, limit: usize) -> usize {
        self.0.next_u32() as usize % limit
    }

    fn pick<T: Clone>(&mut self, all: &[T]) -> T {
        all[self.below(all.len())].clone()
    }

    fn several(&mut self, sort: &str) -> Vec<Value> {
        (0..self.below(5)).map(|_| self.of(sort)).collect()
    }

    fn joined(&mut self, parts: &[&str], most: usize) -> Value {
        (0..self.below(most))
            .map(|_| self.pick(parts))
            .collect::<String>()
            .into()
    }

    /// The variable `text_2` has the sort `text`.
    fn of(&mut self, sort: &str) -> Value {
        match sort {
            "text" => self.joined(
                &[
                    "a", "Bc", "def", " ", " ", "\n", "é", "12", "-", ".", ",", "'", "\"", "<&>",
                    ": ", "#", "\\", "_", "\t",
                ],
                9,
            ),
            "word" => self
                .pick(&["a", "B", "b", "web", "Web", "db", "x1", "yes", "10", ""])
                .into(),
            "path" => self.joined(&["/", "/", "etc", "..", ".", "a.tar.gz", ".rc", "b c"], 6),
            "int" => (self.below(41) as i64 - 10).into(),
            "small" => (1 + self.below(4)).into(),
            "size" => (self.below(2000) << (10 * self.below(4))).into(),
            "real" => ((self.below(4001) as f64 - 1000.0) / 8.0).into(),
            "flag" => (self.below(2) == 1).into(),
            "version" => self
                .pick(&["1.2", "1.10", "1.2.0", "1.2.3", "2.0", "10.4.1", "1.2a1"])
                .into(),
            "address" => self
                .pick(&[
                    "10.1.2.3",
                    "10.1.2.3/24",
                    "192.168.0.0/16",
                    "fd00::1",
                    "2001:db8::5/64",
                    "web",
                    "300.1.1.1",
                ])
                .into(),
            "ints" => self.several("int").into(),
            "words" => self.several("word").into(),
            "rows" => self.several("row").into(),
            "row" => {
                json!({ "name": self.of("word"), "n": self.of("small"), "tags": self.of("words") })
            }
            "map" => Map::from_iter((0..self.below(4)).map(|_| {
                (
                    self.pick(&["a", "b", "C", "d e"]).to_owned(),
                    self.of("any"),
                )
            }))
            .into(),
            "result" => {
                json!({ "changed": self.of("flag"), "failed": self.of("flag"), "skipped": self.of("flag"), "unreachable": self.of("flag") })
            }
            "nested" => self.several("any").into(),
            "none" => Value::Null,
            _ => {
                let sort = self.pick(&[
                    "text", "word", "word", "int", "real", "flag", "none", "ints", "words", "map",
                ]);
                self.of(sort)
            }
        }
    }
}

fn expressions() -> impl Iterator<Item = &'static str> {
    EXPRESSIONS
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
}

#[test]
fn each_has_an_expression() {
    let used = BTreeSet::from_iter(
        expressions().flat_map(|line| line.split([' ', '(', ')', ',', '\'', '.', ']'])),
    );
    let all = kst_jinja::filter_names().chain(kst_jinja::test_names());
    assert_eq!(
        Vec::from_iter(all.filter(|name| !used.contains(name))),
        [""; 0]
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn they_agree_with_ansible() {
    let rounds = std::env::var("KST_JINJA_ROUNDS").map_or(8, |it| it.parse().unwrap());
    let mut inputs = Inputs(TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]));
    let (input, mut variables) = (regex::Regex::new(r"\$([a-z]+)").unwrap(), Map::new());
    let mut cases = Vec::new();
    for expression in expressions()
        .flat_map(|it| std::iter::repeat_n(it, if it.contains('$') { rounds } else { 1 }))
    {
        let mut shown = Vec::new();
        let jinja = input.replace_all(expression, |found: &regex::Captures| {
            let name = format!("in_{}", variables.len());
            shown.push(inputs.of(&found[1]));
            variables.insert(name.clone(), shown.last().unwrap().clone());
            name
        });
        variables.insert(
            format!("out_{}", cases.len()),
            format!("{{{{ {jinja} }}}}").into(),
        );
        cases.push((expression, Value::from(shown)));
    }
    let project = Project::new();
    project.file("kst.toml", "[data]\nrules = \"ansible\"\n");
    project.file("group_vars/all.yml", Value::from(variables).to_string());
    let theirs = judge::values(&project, "group_vars/all.yml");
    let ours: Value =
        serde_json::from_str(&project.kst(&["vars", "local", "--format", "json"]).unwrap())
            .unwrap();

    let (mut differences, mut evaluated) = (String::new(), BTreeSet::new());
    for (number, (expression, given)) in cases.iter().enumerate() {
        let name = format!("out_{number}");
        let (ours, theirs) = (&ours["hosts"][0]["vars"][&name], &theirs[&name]);
        if ours != theirs {
            differences += &format!("{expression} on {given}: {ours}, but Ansible has {theirs}\n");
        }
        evaluated.extend((theirs != "(unusable)").then_some(*expression));
    }
    assert!(differences.is_empty(), "{differences}");
    assert_eq!(
        Vec::from_iter(expressions().filter(|it| !evaluated.contains(it))),
        [""; 0],
        "these only ever fail"
    );
}
