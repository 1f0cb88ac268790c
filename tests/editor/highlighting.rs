//! The Vim syntax, and the TextMate grammar as far as it can be judged without its engine.

use kst_testkit::{Project, repository};

use crate::editor::neovim;

#[test]
#[ignore = "needs the lab: run tests/run"]
fn vim_tells_the_parts_of_the_language_apart() {
    let cases = [
        ("|let a = 1", "kstKeyword"),
        ("on web { |file \"/a\" {} }", "kstKind"),
        ("k8s.|server name {}", "kstKind"),
        ("|if a {}", "kstKeyword"),
        ("|kind entry(a: Int) {}", "kstKeyword"),
        (
            "kind entry(a: Int) {\n  |observe { shell = a }\n}",
            "kstKeyword",
        ),
        ("|fn twice(n: Int) -> Int = n", "kstKeyword"),
        ("|test \"a\" {}", "kstKeyword"),
        ("test \"a\" { |given { vars = {} } }", "kstKeyword"),
        ("|kind \"a\" {}", "kstKind"),
        ("x \"y\" { |kind = 1 }", "kstAttribute"),
        ("x \"y\" {\n  |type = 1\n}", "kstAttribute"),
        ("x \"y\" { a = 1, |in = 1 }", "kstAttribute"),
        ("let a = b.|for", "kstField"),
        ("state s(a: |List(Ip)) {}", "kstType"),
        ("let a = |join(b, c)", "kstFunction"),
        ("let a = |facts.arch", "kstBuiltin"),
        ("let a = 3|0s", "kstNumber"),
        ("## |Doc", "kstDocComment"),
        ("let a = \"# |b\"", "kstString"),
        ("let a = \"\\\"\" # |b", "kstComment"),
        ("let a = \"|\\d\"", "kstBadEscape"),
        ("let a = \"\\${|b}\"", "kstString"),
        ("let a = \"${{ b = \"}\" }.b ?? |null}\"", "kstConstant"),
        ("let a = '${|b}'", "kstRawString"),
        ("let a = '''\n  it's\n  |let\n'''", "kstRawString"),
        ("let a = \"\"\"\n  \"b\n\"\"\"\n|let b = 1", "kstKeyword"),
        ("let a = \"open\n|let b = 1", "kstKeyword"),
    ];
    let groups: Vec<String> = neovim::at_each(
        &Project::new(),
        cases.iter().map(|(text, _)| *text),
        "Group()",
    );
    assert_eq!(groups.len(), cases.len());
    for ((text, expected), group) in cases.iter().zip(groups) {
        assert_eq!(group, *expected, "{text}");
    }
}

#[test]
fn both_grammars_know_every_keyword_and_built_in_name() {
    for file in [
        "grammar/vim/syntax/kst.vim",
        "grammar/vscode/kst.tmLanguage.json",
    ] {
        let grammar = std::fs::read_to_string(repository().join(file)).unwrap();
        for topic in kst::reference::statements().chain(kst::reference::values()) {
            assert!(
                grammar
                    .split(['(', ':', '|', ')'])
                    .any(|word| word == topic.name),
                "{} in {file}",
                topic.name
            );
        }
    }
}

#[test]
fn the_extension_names_files_that_are_there() {
    let read = |name: &str| -> serde_json::Value {
        serde_json::from_slice(
            &std::fs::read(repository().join("grammar/vscode").join(name)).unwrap(),
        )
        .unwrap()
    };
    let contributes = &read("package.json")["contributes"];
    let grammar = &contributes["grammars"][0];
    assert_eq!(
        read(grammar["path"].as_str().unwrap())["scopeName"],
        grammar["scopeName"]
    );
    assert_eq!(
        read(
            contributes["languages"][0]["configuration"]
                .as_str()
                .unwrap()
        )["comments"]["lineComment"],
        "#"
    );
}
