//! Random Jinja and random playbooks, which may be refused but never break kst.

use kst_testkit::Project;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

struct Random(TestRng);

impl Random {
    fn new() -> Self {
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &[3; 32]))
    }

    /// One of the pieces between the bars.
    fn pick<'t>(&mut self, pieces: &'t str) -> &'t str {
        let all = Vec::from_iter(pieces.split('¦'));
        all[self.0.next_u32() as usize % all.len()]
    }

    fn operand(&mut self) -> &'static str {
        self.pick("0¦-1¦3¦9223372036854775807¦-9223372036854775807¦1e308¦0.5¦''¦'é é'¦'%s{}'¦'('¦'\\\\9'¦'10.0.0.1/0'¦[]¦[1, 'a', none]¦[[]]¦{}¦{'a': {}}¦none¦true¦nothing¦omit¦(1,)")
    }

    fn value(&mut self) -> Value {
        let text = self.pick("a¦/a/b¦¦ ¦é\"'\\¦${x}¦{{ a }}¦{{ a.b }}/{{ item }}¦{{ a | default(omit) }}¦{{ 'x' }}\n¦a\n  b\n¦{{ [¦~¦~{{ a }}/b¦'\u{27}'¦a == 'b' or not c¦# }¦present¦absent¦\u{0}\r");
        match self.pick("t¦t¦t¦t¦l¦m¦n¦b¦z") {
            "t" => json!(text),
            "l" => json!([text, 1.5]),
            "m" => json!({ text: text }),
            "n" => json!(i64::MIN),
            "b" => json!(true),
            _ => Value::Null,
        }
    }
}

#[test]
fn no_filter_or_test_panics() {
    let (mut random, mut data) = (Random::new(), serde_json::Map::new());
    let filters = kst_jinja::filter_names().map(|name| format!("| {name}"));
    let tests = kst_jinja::test_names()
        .filter(|it| it.starts_with(char::is_alphabetic))
        .map(|name| format!("is {name}"));
    let methods = "split rsplit zfill ljust index pop insert format get replace"
        .split(' ')
        .map(|name| format!(".{name}"));
    for plugin in filters
        .chain(tests)
        .chain(methods)
        .chain("+ - * / // % ** ~ in".split(' ').map(str::to_owned))
    {
        for count in [0, 0, 1, 1, 1, 1, 1, 1, 2, 2, 2, 3] {
            let arguments = Vec::from_iter((0..count).map(|_| random.operand())).join(", ");
            data.insert(
                format!("v{}", data.len()),
                format!("{{{{ ({}) {plugin}({arguments}) }}}}", random.operand()).into(),
            );
        }
    }
    let project = Project::new();
    let shown = project
        .file("group_vars/all.json", Value::from(data.clone()).to_string())
        .kst(&["vars", "local"])
        .unwrap();
    assert!(shown.lines().count() >= data.len());
}

#[test]
fn any_tasks_give_states_that_parse() {
    let mut random = Random::new();
    let modules = "copy¦template¦file¦lineinfile¦command¦shell¦script¦service¦apt¦user¦set_fact¦assert¦fail¦stat¦include_vars¦getent¦debug";
    let keys = "name¦path¦dest¦src¦content¦state¦mode¦line¦regexp¦cmd¦creates¦that¦msg¦owner¦file";
    let keywords = "name¦name¦when¦loop¦with_items¦with_dict¦register¦vars¦changed_when¦failed_when¦ignore_errors¦become_user¦environment¦no_log¦run_once";
    let mut task = || {
        let arguments = Value::from_iter((0..2).map(|_| (random.pick(keys), random.value())));
        let arguments = if random.pick("m¦m¦m¦t") == "m" {
            arguments
        } else {
            random.value()
        };
        Value::from_iter([
            (random.pick(modules), arguments),
            (random.pick(keywords), random.value()),
            ("register", "a".into()),
        ])
    };
    let mut tasks =
        Vec::from_iter((0..100).map(|_| json!({ "block": [task(), task()], "rescue": [task()] })));
    tasks.extend((0..700).map(|_| task()));
    let project = Project::new();
    let outcome = project
        .file(
            "site.yml",
            json!([{ "hosts": "all", "tasks": tasks }]).to_string(),
        )
        .kst(&["convert", "site.yml", "--out", "out"]);
    assert_eq!(outcome.code, Some(3), "{}", outcome.stderr);
}
