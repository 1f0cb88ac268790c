//! Operators and functions.

use std::collections::HashSet;

use kst_testkit::assert_has;

use crate::language::site::{Site, json, probe, probed, value};

/// Each expression with its value in JSON.
const CASES: &[(&str, &str)] = &[
    ("1 + 2 * 3 - -4", "11"),
    ("[7 / 2, 7 % 2, -7 / 2]", "[3, 1, -3]"),
    (r#""a" + "b""#, r#""ab""#),
    ("[1] + [2, 3]", "[1, 2, 3]"),
    (
        r#""${1h + 30m} ${2 * 30s} ${1m / 4} ${1d - 1h}""#,
        r#""90m 1m 15s 23h""#,
    ),
    (
        "[1 < 2, 2 <= 2, 'b' > 'a', 1m >= 61s, [1, 2] < [1, 3]]",
        "[true, true, true, false, true]",
    ),
    (
        "[{ a = 1, b = 2 } == { b = 2, a = 1 }, [1] != [1], null == null, 1 == null]",
        "[true, false, true, false]",
    ),
    (
        "[2 in [1, 2], 'a' in { a = null }, 'ell' in 'hello', 3 in []]",
        "[true, true, true, false]",
    ),
    (
        "[false && 1 / 0 == 1, true || 1 / 0 == 1, !true]",
        "[false, true, false]",
    ),
    (
        "[{}.a ?? {}.b ?? 1, vars.none ?? vars.neither.x ?? [][0] ?? 2]",
        "[1, 2]",
    ),
    (
        "[null ?? 1, false ?? 1, { a = {} }.a.b.c ?? 2, [0][5] ?? 3, vars.none ?? 4]",
        "[1, false, 2, 3, 4]",
    ),
    (
        "if 1 > 2 { [][0] } else if true { 'b' } else { 'c' }",
        r#""b""#,
    ),
    (
        "[[1, 2, 3][0], [1, 2, 3][-1], { 'a b' = 4 }['a b']]",
        "[1, 3, 4]",
    ),
    ("[x * 2 for x in range(0, 5) if x % 2 == 0]", "[0, 4, 8]"),
    (r#"["${i}${x}" for i, x in ["a", "b"]]"#, r#"["0a", "1b"]"#),
    (
        r#"keys({ "${k}x" = v for k, v in { z = 1, a = 2, m = 3 } if v != 2 })"#,
        r#"["zx", "mx"]"#,
    ),
    (
        "[[x + y for y in [10, 20]] for x in [1, 2]]",
        "[[11, 21], [12, 22]]",
    ),
    (
        r#""${1} ${true} $x \${y} ${host}""#,
        r#""1 true $x ${y} m1""#,
    ),
    (
        r#""{{ .Values.x }} ${'{{ x }}'}""#,
        r#""{{ .Values.x }} {{ x }}""#,
    ),
    ("join(['a', 1, true, host], ',')", r#""a,1,true,m1""#),
    ("split('a,,b', ',')", r#"["a", "", "b"]"#),
    (r#"lines("a\r\nb\n")"#, r#"["a", "b"]"#),
    ("replace('a.b.c', '.', '$0')", r#""a$0b$0c""#),
    (
        "[lower('ÄB'), upper('äb'), trim(' a ')]",
        r#"["äb", "ÄB", "a"]"#,
    ),
    (
        "[trim_prefix('vv1', 'v'), trim_suffix('a.kst', '.kst'), trim_suffix('a', 'b')]",
        r#"["v1", "a", "a"]"#,
    ),
    (
        "[starts_with('abc', 'ab'), ends_with('abc', 'ab')]",
        "[true, false]",
    ),
    (
        r"[matches('web12', '\d+$'), matches('web', '^e')]",
        "[true, false]",
    ),
    (
        r"[capture('v1.30', 'v(\d+)'), capture('v1.30', '\d+$'), capture('a', 'b')]",
        r#"["1", "30", null]"#,
    ),
    (r#"indent("a\n\nb\n", 2)"#, r#""  a\n\n  b\n""#),
    (
        "[string(1), int(' -12 '), int(2m), bool('Yes'), bool(0)]",
        r#"["1", -12, 120, true, false]"#,
    ),
    (
        r#"[shell_quote("a b"), shell_quote(["x", "", "$y"])]"#,
        r#"["'a b'", "x '' '$y'"]"#,
    ),
    (
        "[dirname('/a/b/'), dirname('/a'), dirname('a'), dirname('/')]",
        r#"["/a", "/", ".", "/"]"#,
    ),
    (
        "[basename('/a/b.c'), basename('/a/b/'), basename('/')]",
        r#"["b.c", "b", "/"]"#,
    ),
    ("[length('äb'), length([1]), length({})]", "[2, 1, 0]"),
    (
        "[contains([1], 1), contains('ab', 'c'), contains({ a = 1 }, 'a')]",
        "[true, false, true]",
    ),
    ("values({ b = 1, a = 2 })", "[1, 2]"),
    (
        "merge({ a = { x = 1, y = [1] } }, { a = { y = [2] } }, { b = 3 })",
        r#"{"a": {"x": 1, "y": [2]}, "b": 3}"#,
    ),
    ("flatten([1, [2, [3, []]]])", "[1, 2, 3]"),
    (
        "unique([2, 1, 2, { a = 1, b = 2 }, { b = 2, a = 1 }])",
        r#"[2, 1, {"a": 1, "b": 2}]"#,
    ),
    (
        "[sort([10, 9, -1]), sort(['b', 'B', 'a']), reverse([1, 2])]",
        r#"[[-1, 9, 10], ["B", "a", "b"], [2, 1]]"#,
    ),
    (
        "[slice([1, 2, 3], 1), slice([1, 2, 3], 0, -1), slice('äbc', 0, 2), slice([1], 5, 2)]",
        r#"[[2, 3], [1, 2], "äb", []]"#,
    ),
    (
        "[index_of(groups.workers, 'w2'), index_of([], 1)]",
        "[1, null]",
    ),
    ("[range(0, 3), range(3, 0)]", "[[0, 1, 2], []]"),
    (
        "[min(3, 1, 2), max([3, 1, 2]), all([]), any([false, true])]",
        "[1, 3, true, true]",
    ),
    (
        "[type_of(x) for x in [null, true, 1, 'a', 1s, [], {}, file['/a'], host]]",
        r#"["null", "bool", "int", "string", "duration", "list", "map", "reference", "host"]"#,
    ),
    (
        r#"[base64('ab?'), base64_decode("YW\nI/")]"#,
        r#"["YWI/", "ab?"]"#,
    ),
    (
        "sha256('abc')",
        r#""ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad""#,
    ),
    (
        "from_json(to_json({ a = [1, null, 'x'] }))",
        r#"{"a": [1, null, "x"]}"#,
    ),
    (
        "from_yaml(to_yaml({ a = 'no', b = '1.10' }))",
        r#"{"a": "no", "b": "1.10"}"#,
    ),
    (
        "[to_toml({ a = 1 }), 'k' in to_ini({ s = { k = 'v' } })]",
        r#"["a = 1\n", true]"#,
    ),
    (
        "[cidr_host('10.96.0.0/12', 10), cidr_host('10.0.0.9/24', -1)]",
        r#"["10.96.0.10", "10.0.0.255"]"#,
    ),
    ("cidr_host('fd00::/108', 16)", r#""fd00::10""#),
    (
        "[cidr_contains('10.0.0.0/8', x) for x in ['10.1.1.1', '11.0.0.0', '10.1.0.0/16', '::1']]",
        "[true, false, true, false]",
    ),
    (
        "[host_port('::1', 80), host_port('a.example', 80)]",
        r#"["[::1]:80", "a.example:80"]"#,
    ),
    (
        "[version('1.9') < version('1.10'), version('v1.2.0+k3s1') == version('1.2'), version(9) < version('12')]",
        "[true, true, true]",
    ),
    (
        "[version('1.2-rc2') < version('1.2-rc10'), version('1.2-rc10') < version('1.2'), version('1.2') < version('1.2-3')]",
        "[true, true, true]",
    ),
    (
        "[env('CARGO_PKG_NAME'), env('KST_NOT_SET') ?? 'none', env('a=b'), env('')]",
        r#"["kst", "none", null, null]"#,
    ),
    (
        "[exists(kst_program()), starts_with(kst_program(), '/')]",
        "[true, true]",
    ),
];

#[test]
fn expressions_have_their_values() {
    for (expression, expected) in CASES {
        assert_eq!(value(expression), json(expected), "{expression}");
    }
}

#[test]
fn every_function_has_a_case() {
    let words: HashSet<_> = CASES
        .iter()
        .map(|(case, _)| *case)
        .chain([
            include_str!("../extending/functions.rs"),
            include_str!("../ansible/language.rs"),
            include_str!("../inventory/stores.rs"),
        ])
        .flat_map(|case| case.split(|c: char| !c.is_alphanumeric() && c != '_'))
        .collect();
    let untested: Vec<_> = kst_eval::functions()
        .map(|it| it.name)
        .filter(|name| !words.contains(name))
        .collect();
    assert_eq!(untested, [""; 0]);
}

#[test]
fn what_has_no_value_is_an_error() {
    for (expression, complaint) in [
        ("1 / 0", "division by zero"),
        ("9223372036854775807 + 1", "overflows"),
        ("(-9223372036854775807 - 1) / -1", "overflows"),
        ("-(-9223372036854775807 - 1)", "overflows"),
        ("1s - 2s", "between zero and"),
        ("[1][1]", "no item 1 in a list of 1"),
        ("[1][-9223372036854775807 - 1]", "no item"),
        ("{ 'a' = 1 for x in [1, 2] }", "appears twice"),
        ("sort([1, 'a', [1], 2s])", "no order"),
        ("[1] < ['a']", "no order"),
        ("min([])", "empty"),
        ("int('1.5')", "whole number"),
        ("split('a', '')", "cannot be empty"),
        ("matches('a', '(')", "unclosed group"),
        ("indent('a', -1)", "left"),
        ("join([[1]], ',')", "not text"),
        ("base64_decode('*')", "not Base64"),
        ("base64_decode('/w==')", "not UTF-8"),
        ("from_json('{')", "line 1"),
        ("cidr_host('10.0.0.0/30', 4)", "no address number 4"),
        (
            "cidr_host('0.0.0.0/0', -9223372036854775807)",
            "no address number",
        ),
        ("version('latest')", "starts with a number"),
        ("host_port('a', 70000)", "65535"),
    ] {
        assert_has(&probe(expression).error(), &[complaint, "site.kst:2"]);
    }
}

#[test]
fn no_function_panics_on_any_pair_of_values() {
    let values = "[null, true, 0, -9223372036854775807 - 1, '', 'é/', 1s, [], [null, 1], { a = [] }, host, file['/a'], \
                  secret('s'), query['q'].items]";
    for function in kst_eval::functions().map(|function| function.name) {
        let calls = ["a", "a, b", "a, b, b"]
            .map(|arguments| format!("{function}({arguments})"))
            .join(", ");
        let run = probe(&format!(
            "[[[{calls}] for a in {values}] for b in {values}]"
        ))
        .run();
        assert!(
            !run.errors().is_empty() || ["min", "max"].contains(&function),
            "{function} takes anything"
        );
    }
}

#[test]
fn a_decimal_from_data_stays_as_written() {
    let site =
        probe(r#"["${vars.v}", vars.v == "1.10", vars.v > 1, version(vars.v) > version("1.9")]"#)
            .vars("v: 1.10");
    assert_eq!(probed(&site), json(r#"["1.10", true, true, true]"#));
    let run = Site::new(r#"file "/a" { content = vars.v }"#)
        .vars("v: 1.10")
        .ok();
    assert_eq!(run.content("/a"), "1.10");
}

#[test]
fn unusable_data_fails_where_it_is_used_and_only_there() {
    let data = "good: 1\nnested:\n  bad: \"{{ nothing + 1 }}\"\n";
    assert_eq!(
        probed(&probe("[vars.good, keys(vars.nested), length(merge(vars, {})) > 0]").vars(data)),
        json(r#"[1, ["bad"], true]"#)
    );
    for expression in [
        "vars.nested.bad",
        "to_json(vars)",
        "[v for k, v in vars.nested]",
    ] {
        assert_has(
            &probe(expression).vars(data).error(),
            &["group_vars/all.yml:3", "site.kst:2", "used here"],
        );
    }
    assert_has(
        &Site::new(r#"object "o" { manifest = vars.nested }"#)
            .vars(data)
            .error(),
        &["all.yml:3"],
    );
}

#[test]
fn bindings_shadow_in_blocks_and_are_found_among_many() {
    let many: String = (0..40).map(|n| format!("  let _v{n} = {n}\n")).collect();
    let states = format!(
        "let x = 1\nif true {{\n  let x = x + 1\n{many}  for x in [10] {{\n    let _v39 = 0\n    file \"/in\" {{ content = \"${{x}} ${{_v39}}\" }}\n  }}\n  \
         file \"/mid\" {{ content = \"${{x}} ${{_v39}} ${{_v3}}\" }}\n}}\nfile \"/out\" {{ content = \"${{x}}\" }}\n"
    );
    let run = Site::new(states).ok();
    assert_eq!(
        [run.content("/in"), run.content("/mid"), run.content("/out")],
        ["10 0", "2 39 3", "1"]
    );
}

#[test]
fn a_built_in_name_can_be_built_upon() {
    let run = Site::new(
        "let vars = merge({ a = 'x', b = 'y' }, vars)\nfile '/a' { content = vars.a + vars.b }",
    )
    .vars("b: z")
    .ok();
    assert_eq!(run.content("/a"), "xz");
}

#[test]
fn exists_looks_for_a_file_or_a_directory() {
    let site =
        probe("[exists('files/a'), exists('files'), exists('files/b'), exists('files/a/b')]");
    assert_eq!(
        probed(&site.file("files/a", "")),
        json("[true,true,false,false]")
    );
}
