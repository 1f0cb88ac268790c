//! Input past a limit is refused with one error; input just below it works.

use kst_testkit::assert_has;

use crate::language::site::{Site, probe, value};

/// `first`, then `count` statements in which `@` stands for their number and `^` for the one before.
fn chain(first: &str, next: &str, count: usize) -> String {
    let step = |n: usize| {
        next.replace('@', &n.to_string())
            .replace('^', &(n - 1).to_string())
    };
    [first.to_owned()]
        .into_iter()
        .chain((1..=count).map(step))
        .collect::<Vec<_>>()
        .join("\n")
}

#[track_caller]
fn refused(states: impl AsRef<[u8]>, limit: &str) {
    assert_has(&Site::new(states).error(), &[limit, "site.kst:"]);
}

#[test]
fn the_size_of_a_source_or_a_template() {
    let big = " ".repeat((4 << 20) + 1);
    assert_has(&Site::new(&big).error(), &["limit of 4 MiB"]);
    assert_has(
        &probe("template('t')").file("t", &big).error(),
        &["limit of 4 MiB"],
    );
    assert_has(
        &probe("template('/dev/zero')").error(),
        &["not a regular file"],
    );
}

#[test]
fn the_length_of_a_string() {
    refused(
        chain(
            "let _s0 = 'abc'",
            "let _s@ = \"${_s^}${_s^}${_s^}${_s^}${_s^}${_s^}${_s^}${_s^}\"",
            60,
        ),
        "limit of 256 MiB",
    );
    refused(chain("let _s0 = 'a'", "let _s@ = _s^ + _s^", 60), "MiB");
    refused(
        "let _s = indent('a', 9223372036854775807)",
        "limit of 256 MiB",
    );
    refused(
        "let _s = replace(indent('a', 99999), ' ', indent('a', 99999))",
        "limit of 256 MiB",
    );
    refused(
        "let _s = join(range(0, 99999), indent('a', 99999))",
        "limit of 256 MiB",
    );
}

#[test]
fn the_number_of_items() {
    refused("let _l = range(0, 10000001)", "limit of 10000000 items");
    refused(
        "let _l = range(-9223372036854775807, 9223372036854775807)",
        "limit of 10000000 items",
    );
    refused(
        chain("let _l0 = [1]", "let _l@ = _l^ + _l^ + _l^ + _l^ + _l^", 60),
        "limit of",
    );
    assert_eq!(value("length(range(0, 10000000))"), 10_000_000.into());
}

#[test]
fn shared_structure_counts_each_time_it_appears() {
    refused(
        chain("let _l0 = [1]", "let _l@ = [_l^, _l^]", 60),
        "limit of 10000000 items",
    );
    refused(
        chain("let _m0 = {}", "let _m@ = { a = _m^, b = _m^ }", 60),
        "limit of",
    );
    refused(
        chain("let _l0 = ca['k'].pem", "let _l@ = _l^ + _l^", 60),
        "limit of",
    );
    refused(
        chain("type T0 = Int", "type T@ = T^ | T^", 60),
        "limit of 10000 parts",
    );
}

#[test]
fn the_depth_of_values_states_and_imports() {
    refused(
        chain("let _l0 = []", "let _l@ = [_l^]", 200),
        "limit of 128",
    );
    refused(
        chain("let _l0 = ca['k'].pem", "let _l@ = trim(_l^)", 200),
        "limit of 128",
    );
    let states = |depth| {
        chain(
            "state s0() { dir '/a' {} }",
            "state s@() { s^ 'x' {} }",
            depth,
        ) + &format!("\ns{depth} 'x' {{}}")
    };
    refused(states(128), "limit of 128");
    assert_eq!(Site::new(states(127)).ok().ids(), ["dir[/a]"]);
    let imports = |depth: usize| {
        let site = Site::new("import '1.kst'").file(&format!("{depth}.kst"), "dir '/a' {}");
        (1..depth).fold(site, |site, n| {
            site.file(&format!("{n}.kst"), format!("import '{}.kst'", n + 1))
        })
    };
    assert_has(&imports(129).error(), &["limit of 128"]);
    assert_eq!(imports(128).ok().ids(), ["dir[/a]"]);
}

#[test]
fn a_long_chain_of_bindings_is_no_nesting_unless_it_is_written_backwards() {
    let states = chain("let _n0 = 0", "let _n@ = _n^ + 1", 5_000);
    Site::new(&states).ok();
    refused(
        states.lines().rev().collect::<Vec<_>>().join("\n"),
        "define each binding above",
    );
}

#[test]
fn the_number_of_resources() {
    refused(
        "for n in range(0, 1000001) { dir \"/${n}\" {} }",
        "limit of 1000000 resources",
    );
    refused(
        "for a in range(0, 1001) { for b in range(0, 1000) { dir \"/${a}/${b}\" {} } }",
        "limit of 1000000 resources",
    );
}

#[test]
fn the_number_of_steps() {
    refused(
        "let text = indent('a', 9999999)\nfor _n in range(0, 1000) { let _l = length(text) }",
        "limit of 20000000 steps",
    );
}

#[test]
fn templates_are_bounded_too() {
    let doubling = "{% set_global s = 'ab' %}{% for n in range(end=99) %}{% set_global s = s ~ s %}{% endfor %}";
    let printing = "{% for n in range(end=99999) %}{{ text }}{% endfor %}";
    let nesting = "{{ [1 for a in range(end=99999) if [1 for b in text] == 1] }}";
    for template in [doubling, printing, nesting] {
        assert_has(
            &probe("template('t', { text = indent('a', 9999999) })")
                .file("t", template)
                .error(),
            &["limit of"],
        );
    }
}

#[test]
fn the_number_of_elifs_in_a_template() {
    let branching = |count| {
        let template = [
            "{% if false %}",
            &"{% elif false %}".repeat(count),
            "{% endif %}",
        ]
        .concat();
        probe("template('t')").file("t", template.repeat(2))
    };
    branching(2000).ok();
    assert_has(&branching(2001).error(), &["limit of 2000 `elif`s", "t:1:"]);
}

#[test]
fn the_number_of_errors() {
    let run = Site::new(chain("", "let _a@ = nope@", 1000)).run();
    assert_has(&run.output, &["stopped after 200 errors"]);
    assert!(run.errors().len() <= 201, "{}", run.errors().len());
}
