//! `kst.toml`, `kst.lock`, and modules from git or from a path.

use kst_testkit::{Project, assert_has};

use super::{key, local, sh, write};

/// Makes or updates a repository in the directory of resources.
fn publish(project: &Project, name: &str, files: &[(&str, &str)]) {
    for (path, text) in files {
        project.file(&format!("../root/{name}/{path}"), key(project, text));
    }
    let git = "git -c user.name=t -c user.email=t -c init.defaultBranch=main";
    sh(
        project,
        &format!(
            "cd {name}; {git} init -q; git add -A; {git} commit -qm next; git tag -f v1 >/dev/null"
        ),
    );
}

fn manifest(project: &Project, modules: &str) {
    project.file("kst.toml", key(project, &format!("[modules]\n{modules}\n")));
}

fn with_web() -> Project {
    let project =
        local("import \"web/nginx\" as nginx\nfile \"@/out\" { content = nginx.greeting() }");
    publish(
        &project,
        "common",
        &[
            ("text.kst", "let word = read(\"word.txt\")"),
            ("word.txt", "one\r\n"),
            (".gitattributes", "*.kst text eol=crlf"),
        ],
    );
    let own = "[modules]\ncommon = { git = \"@/common\", branch = \"main\" }";
    publish(
        &project,
        "web",
        &[
            (
                "nginx.kst",
                "import \"common/text\"\nfn greeting() -> String = word",
            ),
            ("kst.toml", own),
        ],
    );
    manifest(&project, "web = { git = \"@/web\", tag = \"v1\" }");
    project
}

fn converged(project: &Project) -> String {
    project.converge("local").ok();
    sh(project, "cat out")
}

#[test]
fn runs_use_the_lock_and_work_offline() {
    let project = with_web();
    assert_has(
        &project.refused(),
        &[
            "kst.lock has no entry for `web`",
            "kst.toml:2",
            "kst modules update",
        ],
    );
    assert!(!project.path("kst.lock").exists());
    project.kst(&["modules", "update"]).unwrap();
    let lock = || std::fs::read_to_string(project.path("kst.lock")).unwrap();
    let first = lock();
    assert_has(
        &first,
        &[
            sh(&project, "git -C web rev-parse HEAD").trim(),
            sh(&project, "git -C common rev-parse HEAD").trim(),
        ],
    );

    publish(&project, "common", &[("word.txt", "two")]);
    sh(&project, "rm -r ../home/.cache/kst/modules");
    assert_eq!(converged(&project), "one\r\n");
    sh(&project, "mv web web.away");
    assert_eq!((converged(&project), lock()), ("one\r\n".into(), first));

    sh(&project, "mv web.away web");
    assert_has(
        &project.kst(&["modules", "update", "web"]).unwrap(),
        &["web+common: ", " → "],
    );
    assert_eq!(converged(&project), "two");

    project.kst(&["modules", "vendor"]).unwrap();
    sh(&project, "rm -r web common ../home/.cache");
    assert_eq!(converged(&project), "two");
}

#[test]
fn a_module_that_differs_from_the_lock_is_refused() {
    let project = with_web();
    project.kst(&["modules", "update"]).unwrap();
    let refused = |expected: &str| {
        let outcome = project.kst(&["converge", "local"]);
        assert!(outcome.code == Some(2) && !project.root().join("out").exists());
        assert_has(&outcome.stderr, &[expected]);
    };
    sh(
        &project,
        "echo >>$(ls ../home/.cache/kst/modules/*/word.txt)",
    );
    refused("the files of `web+common` in");
    project.kst(&["modules", "vendor"]).unwrap();
    project.kst(&["check"]).unwrap();

    project.file("kst_modules/web/more.kst", "");
    refused("differ from the digest in kst.lock");
    sh(
        &project,
        "rm -r ../project/kst_modules ../home/.cache; sed -i 's/sha256:./sha256:x/' ../project/kst.lock",
    );
    refused("differ from the digest in kst.lock");

    manifest(&project, "web = { git = \"@/web\", branch = \"main\" }");
    refused("as it was written before");
}

#[test]
fn cycles_and_other_mistakes_are_refused() {
    let project = with_web();
    publish(
        &project,
        "common",
        &[("kst.toml", "[modules]\nback = { git = \"@/web\" }")],
    );
    assert_has(
        &project.kst(&["modules", "update"]).stderr,
        &["modules form a cycle: web → common → back"],
    );
    assert!(!project.path("kst.lock").exists());

    project
        .file("a/kst.toml", "[modules]\nb = { path = \"../b\" }")
        .file("b/kst.toml", "[modules]\na = { path = \"../a\" }");
    for (modules, expected) in [
        ("a = { path = \"a\" }", "modules form a cycle: a → b → a"),
        ("a = { path = \"none\" }", "is not a directory"),
        ("a = { path = \"a\", tag = \"v1\" }", "not clear where"),
        ("a = { gti = \"x\" }", "unknown field `gti`"),
        ("std = { path = \"a\" }", "cannot be called `std`"),
        (
            "a = { git = \"@/common\", tag = \"v2\" }",
            "has no `refs/tags/v2`",
        ),
        (
            "a = { git = \"--upload-pack=touch @/ran\" }",
            "cannot fetch",
        ),
    ] {
        manifest(&project, modules);
        assert_has(
            &project.kst(&["modules", "update"]).stderr,
            &[expected, "kst.toml:2"],
        );
    }
    assert!(!project.root().join("ran").exists());
}

#[test]
fn a_module_reads_only_its_own_files_and_what_it_is_given() {
    let project = local("");
    manifest(&project, "m = { path = \"m\" }");
    project
        .file("private.txt", "private")
        .file("given/a.txt", "given")
        .file("m/own.txt", "own")
        .file("other.kst", "");
    project.file("m/including.tera", "{% include \"../private.txt\" %}");
    project.sh(&format!(
        "ln -s ../private.txt {}",
        project.path("m/link").display()
    ));
    write(
        &project,
        "import \"m/m\" as m\nm.use \"u\" { directory = \"given\", text = \"@/../project/private.txt\" }",
    );
    let module = |start: &str, attribute: &str| {
        let body = format!("file \"@/out\" {{ {attribute} }}");
        project.file(
            "m/m.kst",
            key(
                &project,
                &format!("{start}\nstate use(directory: SourcePath, text: String) {{ {body} }}"),
            ),
        );
    };
    module(
        "",
        "content = read(\"own.txt\") + read(\"${directory}/a.txt\")",
    );
    assert_eq!(converged(&project), "owngiven");
    for attribute in [
        "content = read(\"../private.txt\")",
        "content = read(text)",
        "content = read(\"link\")",
        "content = read(\"${directory}/../private.txt\")",
        "content = template(\"including.tera\")",
        "content = string(exists(\"../private.txt\"))",
        "content = join(glob(\"../*\"), \"\")",
        "source = \"../private.txt\"",
    ] {
        module("", attribute);
        assert_has(
            &project.refused(),
            &["cannot read a file outside its own directory"],
        );
    }
    module("import \"../other.kst\"", "");
    assert_has(&project.refused(), &["outside its own directory"]);
    module("", "content = env(\"HOME\")");
    assert_has(
        &project.refused(),
        &["a module cannot read the environment"],
    );
}

#[test]
fn the_project_file_holds_the_usual_flags() {
    let project = Project::new();
    project
        .file(
            "kst.toml",
            "\u{feff}file = 'infra/main.kst'\r\ninventory = ['prod.ini']",
        )
        .file("infra/main.kst", "")
        .file("prod.ini", "p1\np2")
        .file("stage.ini", "s1");
    assert_eq!(
        project.kst(&["check"]).unwrap(),
        "ok: 0 resources on 2 hosts\n"
    );
    assert_eq!(
        project.kst(&["check", "-i", "stage.ini"]).unwrap(),
        "ok: 0 resources on 1 host\n"
    );
    project.file("kst.toml", "\nsudo = 'yes'");
    assert_has(&project.refused(), &["kst.toml:2", "expected a boolean"]);
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn sudo_in_the_project_file_can_be_overridden() {
    let lab = kst_testkit::lab::Lab::new();
    let (host, project) = (lab.light_host("web1"), Project::in_lab(&lab));
    project
        .file("kst.toml", "sudo = true")
        .states("file \"/etc/only-root\" {}");
    assert_eq!(
        project
            .report(&["converge", "deploy@web1", "--no-sudo"])
            .code,
        1
    );
    project.converge("deploy@web1").ok();
    assert!(host.exists("/etc/only-root"));
}
