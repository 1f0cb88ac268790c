//! INI files, judged by the programs that read them.

use crate::files::scene::Scene;

/// One `setting` for each row of a section, a name and the other attributes.
fn settings(file: &str, rows: &[(&str, &str, &str)]) -> String {
    let setting = |(section, name, rest): &(&str, &str, &str)| {
        format!(
            "setting \"{section} {name}\" {{ path = r + \"/{file}\", key = [\"{section}\", \"{name}\"], {rest} }}\n"
        )
    };
    rows.iter().map(setting).collect()
}

fn configparser(scene: &Scene, file: &str) -> String {
    let program = "import configparser, sys; p = configparser.ConfigParser(); p.read(sys.argv[1]); print(dict(p['t']))";
    scene
        .sh(&format!("/usr/bin/python3 -c \"{program}\" {file}"))
        .trim()
        .to_owned()
}

#[test]
#[ignore = "needs Python: run tests/run"]
fn continuation_lines_belong_to_their_key() {
    let scene = Scene::local();
    for (value, read) in [
        (r"\n  a==1", r"\na==1"),
        (r" a==1\n  b>=2", r"a==1\nb>=2"),
        (r"\n  skip = 0\n\n  # c\n  [x]", r"\nskip = 0\n\n[x]"),
        (r" pytest\n\tflake8 --max=1", r"pytest\nflake8 --max=1"),
        (r" A=1\r\n  B=2\r", r"A=1\nB=2"),
        (r" 1\n  x = 2", r"1\nx = 2"),
    ] {
        for file in ["f.ini", "tox.ini"] {
            scene.sh(&format!(r"printf '[t]\ndeps ={value}\n' >{file}"));
            scene
                .states(&settings(file, &[("t", "skip", "value = 1")]))
                .project
                .converge("local")
                .ok();
            assert_eq!(
                configparser(&scene, file),
                format!("{{'deps': '{read}', 'skip': '1'}}")
            );
            // Only its dialect tells that the last of these is no key of its own.
            if file == "tox.ini" || !value.ends_with("x = 2") {
                scene
                    .states(&settings(file, &[("t", "deps", "value = 2")]))
                    .project
                    .converge("local")
                    .ok();
                assert_eq!(configparser(&scene, file), "{'deps': '2', 'skip': '1'}");
            }
        }
    }
    scene.sh(r"printf '[t]\nName: a=b\nk = 1 ; no comment\ndir = c:\\\nj = 1\n' >f.cfg");
    let rows = ["name", "k", "j"].map(|name| ("t", name, r#"value = 1, dialect = "python""#));
    scene.settle(&settings("f.cfg", &rows));
    assert_eq!(
        configparser(&scene, "f.cfg"),
        r"{'name': '1', 'k': '1', 'dir': 'c:\\', 'j': '1'}"
    );
}

#[test]
fn what_readers_disagree_on_is_a_warning_until_the_dialect_is_named() {
    let scene = Scene::local();
    scene.sh(r"printf '[t]\nx = 1 ;note\na = 1\n  b = 2\n' >f.ini");
    let output = scene.output(&settings(
        "f.ini",
        &[("t", "x", "value = 2"), ("t", "b", "value = 3")],
    ));
    assert!(
        output.contains("end of line 2 is taken for a comment")
            && output.contains("line 4 is taken for a key"),
        "{output}"
    );
    assert_eq!(scene.sh("cat f.ini"), "[t]\nx = 2 ;note\na = 1\n  b = 3\n");
    assert!(
        scene
            .output(&settings("f.ini", &[("t", "X", r#"ensure = "absent""#)]))
            .contains("in another case")
    );
    let rows = [
        ("t", "x", r#"value = 2, dialect = "php""#),
        ("t", "b", r#"value = 3, dialect = "php""#),
    ];
    let output = scene.output(&settings("f.ini", &rows));
    assert!(!output.contains("taken for"), "{output}");
}

#[test]
#[ignore = "needs MariaDB's client: run tests/run"]
fn mariadb_reads_bare_names_and_whole_values() {
    let scene = Scene::local();
    scene.sh(r"printf '[mysqld]\nskip_networking = 0 #why\nmax-connections = 1#why\nlog-bin # why\n' >my.cnf");
    let rows = [
        ("mysqld", "skip-name-resolve", "bare = true"),
        ("mysqld", "skip-networking", "bare = true"),
        ("mysqld", "max_connections", "value = 2"),
        ("mysqld", "log-bin", r#"value = "a#b;c""#),
    ];
    scene.settle(&settings("my.cnf", &rows));
    assert_eq!(
        scene.sh("my_print_defaults --defaults-file=my.cnf mysqld; grep -c why my.cnf"),
        "--skip_networking\n--max-connections=2\n--log-bin=a#b;c\n--skip-name-resolve\n3\n"
    );
    let output = scene.output(&settings(
        "my.cnf",
        &[("mysqld", "skip-grant-tables", r#"value = """#)],
    ));
    assert!(output.contains("`bare = true`"), "{output}");
}

#[test]
#[ignore = "needs PHP: run tests/run"]
fn php_keeps_its_comments() {
    let scene = Scene::local();
    scene.sh(r"printf '[PHP]\nx = 1 ;note\ny = 1;note\nempty =\n  z = 1\n' >php.ini");
    let rows = [
        ("PHP", "x", "value = 1"),
        ("PHP", "y", "value = 2"),
        ("PHP", "z", r#"value = "2;/tmp""#),
    ];
    assert_eq!(scene.settle(&settings("php.ini", &rows)).changed().len(), 2);
    assert_eq!(
        scene.sh(r#"php -n -r 'echo implode("|", parse_ini_file("php.ini")), "\n";'; grep -c note php.ini"#),
        "1|2||2;/tmp\n2\n"
    );
    scene.sh(r#"printf '[PHP]\nx = "a\nb"\n' >php.ini"#);
    scene.fails(&settings("php.ini", &rows[..1]), "do not end on its line");
}

#[test]
fn git_ignores_case_and_indentation() {
    let scene = Scene::local();
    scene.sh(r"printf '[Core]\nautoCRLF = false#why\n\teditor = vi\n' >.gitconfig");
    let rows = [
        ("core", "autocrlf", "value = true"),
        ("core", "editor", r#"ensure = "absent""#),
        ("core", "sparse", "bare = true"),
        ("color", "head", r##"value = "#fff""##),
    ];
    scene.settle(&settings(".gitconfig", &rows));
    assert_eq!(
        scene.sh("git config -f .gitconfig -l"),
        "core.autocrlf=true\ncore.sparse\ncolor.head=#fff\n"
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn systemd_has_no_comments_after_a_value() {
    let lab = kst_testkit::lab::Lab::new();
    let (host, project) = (lab.host("web1"), kst_testkit::Project::in_lab(&lab));
    let unit = "[Unit]\nDescription=a \\\n# c\n  b=1\n[Service]\nType=oneshot\nExecStart=/bin/true ; /bin/old\n";
    host.write("/etc/systemd/system/a.service", unit);
    let rows = [
        ("Service", "ExecStart", r#"value = "/bin/true""#),
        ("Unit", "Description", r#"value = "x ; y""#),
    ];
    project
        .states(format!(
            "let r = \"/etc/systemd/system\"\n{}",
            settings("a.service", &rows)
        ))
        .settle("web1");
    let shown = host.sh("systemctl daemon-reload; systemctl show a -p ExecStart -p Description");
    assert!(
        shown.contains("Description=x ; y\n")
            && shown.contains("/bin/true")
            && !shown.contains("old"),
        "{shown}"
    );
    assert!(!host.read("/etc/systemd/system/a.service").contains("b=1"));
}

#[test]
fn what_a_reader_cannot_have_is_refused() {
    let scene = Scene::local();
    for (file, rest, reason) in [
        ("f.json", "bare = true", "only INI"),
        ("f.ini", "bare = true, value = 1", "has no `value`"),
        ("f.ini", "bare = false", "needs `value`"),
        ("f.service", "bare = true", "no names without a value"),
        (
            "f",
            r#"value = 1, format = "json", dialect = "git""#,
            "only INI has dialects",
        ),
    ] {
        scene.refuses(&settings(file, &[("a", "b", rest)]), reason);
    }
}
