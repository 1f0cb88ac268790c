//! A number keeps its digits from every format that reads it to every format that writes it.

use std::fs;

use kst_testkit::{Project, assert_has};

const NUMBERS: [&str; 5] = [
    "6.626e-34",
    "1.10",
    "0.1234567890123456789012",
    "-2.50e+300",
    "123456789012345678901.0",
];

#[test]
fn digits_are_kept_as_written() {
    let list = NUMBERS.join(", ");
    let project =
        Project::new().with_args(&["--set", &format!("set=[{list}]"), "--set", "one=6.626e-34"]);
    project.file("inventory.ini", format!("local ini='[{list}]'"));
    project.file("group_vars/all/a.yml", format!("yaml: [{list}]"));
    project.file("group_vars/all/b.json", format!(r#"{{"json": [{list}]}}"#));
    project.file("group_vars/all/c.toml", format!("toml = [{list}]"));
    let compact = |text: &str| text.split_whitespace().collect::<String>();
    let expected = format!("[{}]", NUMBERS.join(","));
    for format in ["json", "jsonl", "text"] {
        let printed = compact(&project.kst(&["vars", "local", "--format", format]).unwrap());
        assert_eq!(printed.matches(&expected).count(), 5, "{printed}");
    }
    assert_has(
        &project.kst(&["vars", "local", "--format", "json"]).unwrap(),
        &[r#""one": 6.626e-34"#],
    );

    project.file(
        "t",
        "{{ vars.json | to_json }} {{ vars.toml | to_json | from_json | to_yaml }}{{ vars.ini | join(sep=' ') }}",
    );
    project.states(
        r#"let data = { n = vars.yaml }
        file "${vars.root}/all" { content = to_json(data) + to_toml(data) + to_yaml(data) + to_ini(data) }
        file "${vars.root}/template" { content = template("t") }
        for name in ["a.json", "a.yaml", "a.toml"] {
          setting name { path = "${vars.root}/${name}", key = ["n"], value = vars.set }
        }"#,
    );
    project.settle("local");
    let written = |name: &str| fs::read_to_string(project.root().join(name)).unwrap();
    let each = |before: &str| NUMBERS.map(|number| format!("{before}{number}\n")).concat();
    assert_eq!(
        written("all"),
        format!(
            "{{\"n\":{expected}}}n = [{list}]\n\"n\":\n{}{}",
            each("  - "),
            each("n=")
        )
    );
    assert_eq!(
        written("template"),
        format!("{expected} {}{}", each("- "), NUMBERS.join(" "))
    );
    for name in ["a.json", "a.yaml", "a.toml"] {
        assert_has(&written(name), &NUMBERS);
    }
}
