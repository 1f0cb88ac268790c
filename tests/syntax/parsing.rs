//! Valid text gives the right tree.

use crate::syntax::outline;

#[track_caller]
fn values(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(
            outline::of(&format!("let x = {text}")),
            format!("let x={expected}"),
            "{text}"
        );
    }
}

#[track_caller]
fn files(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(outline::of(text), *expected, "{text}");
        assert_eq!(
            outline::of(&text.replace('\n', "\r\n")),
            *expected,
            "with CRLF: {text}"
        );
    }
}

#[test]
fn literals() {
    values(&[
        (
            "[null, true, false, 0644, 9223372036854775807]",
            "[null, true, false, 644, 9223372036854775807]",
        ),
        (
            "[250ms, 30s, 5m, 1h, 1d,]",
            "[250ms, 30s, 300s, 3600s, 86400s]",
        ),
        (
            "[nullable, true_1, iffy, format, inner, attic]",
            "[nullable, true_1, iffy, format, inner, attic]",
        ),
        (
            "{ a = 1, \"b c\" = [], 'd' = {}\n e = 2, }",
            r#"{"a"=1, "b c"=[], "d"={}, "e"=2}"#,
        ),
    ]);
}

#[test]
fn operators_bind_in_the_stated_order() {
    values(&[
        (
            "a || b && c == d ?? e + f * !g at h.i",
            "(a || (b && (c == (d ?? (e + (f * (Not (g at h.i))))))))",
        ),
        (
            "-a * b + c ?? d in e && f || g",
            "(((((((Negate a) * b) + c) ?? d) in e) && f) || g)",
        ),
        ("a - b - c / d % e", "((a - b) - ((c / d) % e))"),
        (
            "[a, -1, a-1, a<=b, a!=b]",
            "[a, (Negate 1), (a - 1), (a <= b), (a != b)]",
        ),
        ("(ca[\"x\"] at master).pem", "<(ca[\"x\"] at master)>.pem"),
        ("f(a, g())[0].b", "f(a, g())[0].b"),
    ]);
}

#[test]
fn conditionals_and_comprehensions() {
    values(&[
        (
            "if a { 1 } else if b { 2 } else { 3 } + 4",
            "((if a 1 (if b 2 3)) + 4)",
        ),
        (
            "if a {\n  { b = 1 }\n}\nelse {\n  null\n}",
            "(if a {\"b\"=1} null)",
        ),
        (
            "[f(x) for x in xs if x in ys]",
            "[f(x) for x in xs if (x in ys)]",
        ),
        (
            "[\n  x\n  for x in xs\n    + ys\n  if p\n]",
            "[x for x in (xs + ys) if p]",
        ),
        (
            "{ \"${k}\" = f(v) for k, v in m }",
            "{(text k)=f(v) for k, v in m}",
        ),
        (
            "{\n  \"${k}\" = v\n  for k, v in m\n  if v\n}",
            "{(text k)=v for k, v in m if v}",
        ),
    ]);
}

#[test]
fn an_expression_goes_on_inside_brackets_and_after_an_operator() {
    values(&[
        ("a && # why\n\n  b", "(a && b)"),
        ("(a\n  && b\n  .c)", "<(a && b.c)>"),
        ("\n  f(\n  a,\n  b\n)", "f(a, b)"),
        ("a +\n  b at c", "(a + (b at c))"),
        ("a +\n  if b { 1 } else { 2 }", "(a + (if b 1 2))"),
    ]);
}

#[test]
fn strings() {
    values(&[
        (
            r#"["", '', " ", ' ', "a # b"]"#,
            r#"["", "", " ", " ", "a # b"]"#,
        ),
        (
            r#""\n\t\r\"\\\${x}\u{e9} $HOME $""#,
            r#""\n\t\r\"\\${x}é $HOME $""#,
        ),
        (r#"'\d "${x}" \'"#, r#""\\d \"${x}\" \\""#),
        (
            r#""a${b}${ m["k${c}"] } d""#,
            r#"(text "a" b m[(text "k" c)] " d")"#,
        ),
        (r#""${a} ${b} ""#, r#"(text a " " b " ")"#),
    ]);
}

#[test]
fn long_strings_lose_their_first_newline_and_common_indentation() {
    files(&[
        (
            "let x = '''\n    a\n      b\n\n    c\n  '''",
            r#"let x="a\n  b\n\nc\n""#,
        ),
        ("let x = '''\n\ta\\n\n\tb'''", r#"let x="a\\n\nb""#),
        ("let x = '''a\n  b\n'''", r#"let x="a\nb\n""#),
        ("let x = '''\n'''", r#"let x="""#),
        ("let x = '''\n\n  a\n\n  '''", r#"let x="\na\n\n""#),
        ("let x = \"\"\"say \"hi\" \"\"\"", r#"let x="say \"hi\" ""#),
        (
            "let x = \"\"\"\n  ${a}\n    b ${c} \n  \\td\n\"\"\"",
            r#"let x=(text a "\n  b " c " \n\td\n")"#,
        ),
        (
            "let x = \"\"\"\n    a\n  ${b}\"\"\"",
            r#"let x=(text "  a\n" b)"#,
        ),
    ]);
}

#[test]
fn statements() {
    files(&[
        ("", ""),
        ("# only a comment", ""),
        (
            "project \"shop\"\nassert a > 1,\n  \"m\"",
            "project \"shop\"; assert (a > 1), \"m\"",
        ),
        (
            "import \"a.kst\"\nimport 'std/k8s' as k8s\n",
            "import \"a.kst\"; import \"std/k8s\" as k8s",
        ),
        (
            "k8s.server \"m\" { a = 1, b = 2\n\tc = 3, # c\n}",
            "k8s.server \"m\" {a=1, b=2, c=3}",
        ),
        (
            "file path {}\nfile \"a\" + b\n{\n}",
            "file path {}; file (\"a\" + b) {}",
        ),
        (
            "if a { x \"y\" {} } else if b {}\nelse {\n}",
            "if a {x \"y\" {}} else if b {} else {}",
        ),
        (
            "for k, v in { a = 1 } { on v { let y = k } }",
            "for k, v in {\"a\"=1} {on v {let y=k}}",
        ),
        (
            "letter \"a\" {}\nonion \"b\" {}",
            "letter \"a\" {}; onion \"b\" {}",
        ),
    ]);
}

#[test]
fn keywords_serve_as_attributes_keys_fields_and_parameters() {
    for word in [
        "from", "type", "on", "in", "at", "if", "else", "for", "let", "match", "at_once", "state",
        "null",
    ] {
        let text = format!(
            "x \"y\" {{\n a = b\n {word} = {{\n a = b\n {word} = c.{word}\n }}\n}}\nstate s(a: A = b\n {word}: B) {{}}"
        );
        let expected = format!(
            "x \"y\" {{a=b, {word}={{\"a\"=b, \"{word}\"=c.{word}}}}}; state s(a: A=b, {word}: B) {{}}"
        );
        assert_eq!(outline::of(&text), expected);
    }
    values(&[(
        "[type, state, on, project, output]",
        "[type, state, on, project, output]",
    )]);
}

#[test]
fn states_and_types() {
    files(&[
        (
            "## One.\n##\n##  Two.\nstate d(\n  ## Doc.\n  # Note.\n  a: Int(-1, 64) = facts.cpus, ## No doc.\n  b: String? = null,\n) {\n  output u = a\n}",
            "<One.\n\n Two.> state d(<Doc.> a: Int((Negate 1), 64)=facts.cpus, b: String?=null) {output u=a}",
        ),
        (
            "## Too far.\n\nstate d() {}\nstate e {}",
            "state d() {}; state e() {}",
        ),
        (
            "type A = List({ a: k8s.Role, b: Ref(file)? = null })",
            "type A=List({a: k8s.Role, b: Ref(file)?=null})",
        ),
        (
            "type A = Enum(\"a\", 'b',) |\n  (B | C)?\n  | Map(D)",
            "type A=(Enum(\"a\", \"b\")|(B|C)?|Map(D))",
        ),
    ]);
}
