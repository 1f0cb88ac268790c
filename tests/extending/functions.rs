//! `fn`, and the built-in functions that came with it.

use kst_testkit::{Project, assert_has};

use super::{local, sh};

#[track_caller]
fn all_hold(project: &Project, start: &str, conditions: &[&str]) {
    let assertions = conditions.iter().map(|it| format!("assert {it}, \"no\"\n"));
    project.states(format!("{start}\n{}", String::from_iter(assertions)));
    project.kst(&["check"]).unwrap();
}

#[test]
fn functions_have_types_and_defaults_and_are_imported() {
    let project = Project::new();
    project.file(
        "lib.kst",
        r#"let scheme = "tcp"
           fn backend(server: Host, port: Port = 8080) -> String = "${scheme}://${host_port(server.address, port)}"
           fn twice(n: Int, more: Int = n, note: String?) -> Int = n + more"#,
    );
    all_hold(
        &project,
        "import \"lib.kst\" as lib\nimport \"lib.kst\"\nfn upper(text: String) -> String = \"own\"",
        &[
            r#"lib.backend(host) == "tcp://localhost:8080""#,
            r#"backend("local", 1) == "tcp://localhost:1""#,
            "twice(twice(2), null) == 8",
            r#"upper("a") == "own""#,
        ],
    );
}

#[test]
fn secret_and_later_values_pass_through() {
    let project = local(
        r#"fn tagged(text: String, tag: String = "t") -> String = "${tag}:${text}"
           exec "e" { shell = "printf later", inputs = 1 }
           file "@/later" { content = tagged(exec["e"].stdout) }
           file "@/secret" { content = tagged(secret("sesame")) }"#,
    );
    let (plan, converge) = project.settle("local");
    assert!(!(plan.stdout + &converge.stdout).contains("sesame"));
    assert_eq!(
        sh(&project, "cat later secret; stat -c %a secret"),
        "t:latert:sesame600\n"
    );
}

#[test]
fn mistakes_are_found_without_a_host() {
    for (states, expected) in [
        (
            "fn f(n: Int) -> Int = f(n)\nlet _a = f(1)",
            "the function `f` calls itself",
        ),
        (
            "fn f() -> Int = g()\nfn g() -> Int = f()",
            "`g` calls `f` here",
        ),
        (
            "let a = f()\nfn f() -> Int = a",
            "defined in terms of itself",
        ),
        ("fn f(n: Int) -> String = n", "`f(…)` must be a string"),
        ("fn f(n: Int) -> Int = n\nlet _a = f(\"x\")", "`n` must be"),
        ("fn f(n: Port) -> Int = n\nlet _a = f(1 - 1)", "`n` must be"),
        (
            "fn f(n: Int, m: Int = 1) -> Int = n\nlet _a = f()",
            "takes 1 to 2 arguments, not 0",
        ),
        (
            "fn first(n: Int) -> Int = 1 / n\nlet _a = first(0)",
            "in this use of fn[first]",
        ),
        ("fn f() -> Int = 1\nfn f() -> Int = 2", "defined twice"),
        (
            "if true { fn f() -> Int = 1 }",
            "cannot stand inside a block",
        ),
        (
            "import \"std/sudo\" as sudo\nlet _a = sudo.escapd(\"\")",
            "did you mean `escaped`?",
        ),
        (
            "import \"std/sudo\"\nlet _a = host.upper()",
            "values have no methods",
        ),
        ("let _a = format(\"%d\", \"x\")", "needs an int"),
        ("let _a = format(\"%s %s\", 1)", "no value for `%s`"),
        ("let _a = pad_left(1, 9223372036854775807)", "limit"),
        ("let _a = sum([9223372036854775807, 1])", "overflows"),
        (
            "let _a = sort_by([{ a = 1 }, {}], \"a\")",
            "item 1 is not a map with the key `a`",
        ),
        (
            "let _a = cidr_subnet(\"10.0.0.0/23\", 24, 2)",
            "no subnet number 2",
        ),
        ("let _a = ip_add(\"255.255.255.255\", 1)", "no such address"),
        ("let _a = from_ini(\"word\\na = 1\")", "neither a section"),
        ("let _a = random(0)", "at least 1"),
    ] {
        assert_has(&local(states).refused(), &[expected]);
    }
}

#[test]
fn lists_files_and_formats() {
    let project = Project::new();
    project
        .file("conf/b.yml", "")
        .file("conf/deep/a.yml", "")
        .file("conf/.hidden.yml", "");
    all_hold(
        &project,
        r#"let all = [{ k = "b", n = 2 }, { k = "a", n = 10 }, { k = "b", n = 1 }]"#,
        &[
            r#"[it.n for it in sort_by(all, "k")] == [10, 2, 1] && sort_by(all, "n")[0].n == 1"#,
            r#"group_by(all, "k") == { b = [all[0], all[2]], a = [all[1]] }"#,
            "sum([it.n for it in all]) == 13 && sum([]) == 0 && sum([1m, 30s]) == 90s",
            r#"regex_replace("a1 b22", '(?<w>[a-z])(\d+)', '${2}$$${w}') == "1$a 22$b""#,
            r#"pad_left(7, 3, "0") == "007" && pad_right("é", 2) == "é " && pad_left("long", 2) == "long""#,
            r#"from_toml("\u{feff}a = 1\r\n[b]\r\nc = 'x'") == { a = 1, b = { c = "x" } }"#,
            r#"from_ini("\u{feff}top=1\r\n; note\r\n[s]\r\nk = C:\\a=b\r\nk = 'q'") == { top = "1", s = { k = ['C:\a=b', "'q'"] } }"#,
            r#"glob("conf/**/*.yml") == ["conf/b.yml", "conf/deep/a.yml"] && glob("none/*") == []"#,
        ],
    );
}

#[test]
fn other_programs_compute_the_same() {
    let project = Project::new();
    let python = |code: &str| {
        project.sh(&format!(
            "python3 -c 'import hashlib, ipaddress as ip; print({code}, end=\"\")'"
        ))
    };
    let pattern = "%s|%5d|%-5d|%05d|%x|%X|%o|%%|%-3s|%3s";
    let hash = {
        project.states(r#"file "${vars.root}/hash" { content = password_hash("pässword", "any text at all") }"#);
        project.converge("local").ok();
        sh(&project, "cat hash")
    };
    let salt = hash.split('$').nth(3).unwrap();
    assert_eq!(
        project
            .sh(&format!(
                "openssl passwd -6 -salt 'rounds=5000${salt}' pässword"
            ))
            .trim(),
        hash
    );
    let scram = project.sh(
        r#"python3 -c 'import base64, hashlib, hmac
b, salted = lambda it: base64.b64encode(it).decode(), hashlib.pbkdf2_hmac("sha256", b"pencil", b"salt", 5000)
client, server = [hmac.digest(salted, it + b" Key", "sha256") for it in [b"Client", b"Server"]]
print("SCRAM-SHA-256$5000:" + b(b"salt") + "$" + b(hashlib.sha256(client).digest()) + ":" + b(server), end="")'"#,
    );
    let cases = [
        (
            format!("scram_matches('pencil', '{scram}') && !scram_matches('pen', '{scram}')"),
            "true".into(),
        ),
        (
            r#"cidr_prefix("fd00::/48")"#.into(),
            python(r#"ip.ip_network("fd00::/48").prefixlen"#),
        ),
        (
            format!(r#"format("{pattern}", true, -12, 3, -4, 255, 255, 8, "a", "b")"#),
            project.sh(&format!("printf '{pattern}' true -12 3 -4 255 255 8 a b")),
        ),
        (
            r#"cidr_subnet("10.1.2.3/8", 20, 300)"#.into(),
            python(r#"list(ip.ip_network("10.0.0.0/8").subnets(new_prefix=20))[300]"#),
        ),
        (
            r#"cidr_subnet("fd00::/48", 64, 258)"#.into(),
            python(r#"list(ip.ip_network("fd00::/48").subnets(new_prefix=64))[258]"#),
        ),
        (
            r#"cidr_netmask("10.0.0.0/21")"#.into(),
            python(r#"ip.ip_network("10.0.0.0/21").netmask"#),
        ),
        (
            r#"ip_add("10.0.1.0", -2)"#.into(),
            python(r#"ip.ip_address("10.0.1.0") - 2"#),
        ),
        (
            r#"random(1000000, "cron")"#.into(),
            python(r#"int(hashlib.sha256(b"local\ncron").hexdigest(), 16) % 1000000"#),
        ),
        (
            r#"password_hash("pässword", "any text at all")"#.into(),
            hash,
        ),
    ];
    let conditions = cases.map(|(call, expected)| format!("string({call}) == '{expected}'"));
    all_hold(&project, "", &conditions.each_ref().map(String::as_str));
}

#[test]
fn the_new_statements_have_one_layout() {
    let project = Project::new();
    project.states("fn  f( a:Int=1 )->Int=a\nfn g(\na:Int) -> Int =\na\nkind k( ){\nobserve{shell='x'}\ncurrent=null\napply=m.f()\n}\nimport 'm' as m\ntest  't'{given{}\n}");
    project.kst(&["fmt"]).unwrap();
    assert_eq!(
        std::fs::read_to_string(project.path("site.kst")).unwrap(),
        "fn f(a: Int = 1) -> Int = a\nfn g(\n  a: Int,\n) -> Int =\n  a\nkind k() {\n  observe { shell = 'x' }\n  current = null\n  apply = m.f()\n}\nimport 'm' as m\ntest 't' {\n  given {}\n}\n"
    );
}
