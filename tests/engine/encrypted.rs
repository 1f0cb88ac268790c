//! Every way of reading a file of the project, with files that age and ansible-vault have encrypted.

use kst_testkit::{Project, assert_has};

use crate::engine::secrets::{all_output, assert_hidden};
use crate::engine::{project, restate};

/// Each encrypts its argument in place.
const CIPHERS: [&str; 3] = [
    r#"age -e -i ../identity -o ../sealed "$1"; cat ../sealed > "$1""#,
    r#"age -e -a -i ../identity -o ../sealed "$1"; sed 's/$/\r/' ../sealed > "$1""#,
    r#"ansible-vault encrypt --vault-password-file ../password "$@" </dev/null 2>&1 | cat"#,
];

/// The script makes files in the project, and can call `seal FILE`.
fn sealed(cipher: &str, script: &str) -> Project {
    let project = Project::new();
    let temporary = project.scratch().join("tmp");
    project.sh(&format!(
        "cd ../project; mkdir ../tmp; age-keygen -o ../identity; echo horse > ../password
         export HOME=$(cd ../home; pwd); seal() {{ {cipher}; }}; {script}"
    ));
    project
        .with_env("KST_AGE_IDENTITY", "../identity")
        .with_env("ANSIBLE_VAULT_PASSWORD_FILE", "../password")
        .with_env("TMPDIR", temporary.to_str().unwrap())
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn every_way_of_reading_decrypts_and_gives_a_secret() {
    for cipher in CIPHERS {
        let project = sealed(
            cipher,
            r#"mkdir tree packed; echo plain > tree/plain
               echo canary-1 > text; echo canary-2 > tree/member; echo canary-3 > packed/inner
               (echo canary-4; head -c 1100000 /dev/urandom) > binary; sha256sum < binary > ../sum
               tar -czf packed.tgz packed; rm -r packed
               echo 'canary-5 {{ host.name }}' > part; printf '{%% include "part" %%}' > whole
               for file in text tree/member binary packed.tgz part; do seal $file; done"#,
        );
        restate(
            &project,
            r#"file "${root}/text" { source = "text" }
               file "${root}/binary" { source = "binary", mode = "0640" }
               file "${root}/stored" { source = "text", decrypt = false }
               tree "${root}/tree" { source = "tree" }
               tree "${root}/stored-tree" { source = "tree", decrypt = false }
               archive "${root}/archive" { source = "packed.tgz", strip = 1 }
               file "${root}/read" { content = upper(read("text")) }
               file "${root}/part" { content = template("part") }
               file "${root}/whole" { content = template("whole") }
               for path in ["tree/member", "archive/inner"] {
                 read "${root}/${path}" { requires = [tree["${root}/tree"], archive["${root}/archive"]] }
                 file "${root}/${basename(path)}" { content = upper(read["${root}/${path}"].content) }
               }
               exec "stumbles" { shell = "cat ${root}/tree/member", always = true, requires = [tree["${root}/tree"]] }"#,
        );
        // As the first release left it.
        project.sh("mkdir tree; cp ../project/text .; cp ../project/tree/member tree; chmod 644 text tree/member");
        assert_hidden(&all_output(&project).to_lowercase());
        assert_eq!(
            project.sh("cat text tree/member archive/inner read part whole member inner"),
            "canary-1\ncanary-2\ncanary-3\nCANARY-1\ncanary-5 local\ncanary-5 local\nCANARY-2\nCANARY-3\n"
        );
        project
            .sh("sha256sum < binary | cmp - ../sum; cmp stored ../project/text; diff -r stored-tree ../project/tree");
        assert_eq!(
            project.sh("stat -c %a text tree/member read part whole member inner | uniq"),
            "600\n"
        );
        assert_eq!(
            project.sh("stat -c %a binary tree/plain stored"),
            "640\n644\n644\n"
        );
        assert_eq!(project.converge("local").ok().changed(), ["exec[stumbles]"]);

        let (controller, digest) = ("../home ../tmp ../project", "$(cut -c-64 ../sum)");
        let traces =
            format!("grep -rli canary {controller}; find {controller} -name \"*{digest}*\"");
        assert_eq!(project.sh(&format!("set +e; {traces}")), "");

        let edit = |path| {
            format!(r#"line "{path}" {{ path = "${{root}}/{path}", line = "more" }}"#) + "\n"
        };
        restate(
            &project,
            &["text", "tree/member", "archive/inner"].map(edit).concat(),
        );
        assert_hidden(&all_output(&project));
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn errors_name_the_file_and_show_none_of_it() {
    let project = sealed(
        CIPHERS[0],
        r#"mkdir tree; echo canary > text; echo 'let canary = 1' > module.kst
           echo 'canary {{ "canary" | canary }}' > filter; echo 'canary {{ canary }}' > name
           echo '{{ "canary" + 1 }}' > sum; echo '{{ vars.canary }}' > field; echo '{% "canary" %}' > syntax
           for file in text module.kst filter name sum field syntax; do seal $file; done; cp text tree"#,
    );
    for name in ["filter", "name", "sum", "field", "syntax"] {
        restate(
            &project,
            &format!(r#"file "${{root}}/f" {{ content = template("{name}") }}"#),
        );
        let errors = project.refused();
        assert!(
            errors.contains(&format!("{name}:1")) && !errors.contains("canary"),
            "{errors}"
        );
    }
    let errors = project.states(r#"import "module.kst""#).refused();
    assert!(
        errors.contains("module.kst is encrypted") && !errors.contains("canary"),
        "{errors}"
    );

    project.sh("age-keygen > ../identity");
    restate(
        &project,
        r#"file "${root}/f" { content = template("text") }"#,
    );
    assert_has(&project.refused(), &["cannot decrypt text"]);
    for (kind, source) in [("file", "text"), ("tree", "tree"), ("archive", "text")] {
        restate(
            &project,
            &format!(r#"{kind} "${{root}}/f" {{ source = "{source}" }}"#),
        );
        assert_has(
            project.converge("local").error(kind),
            &["cannot decrypt", "/text", "age identities"],
        );
        assert_eq!(project.sh("ls"), "");
    }
}

#[test]
fn what_is_no_regular_file_is_refused_unless_the_command_line_names_it() {
    let project = project("");
    project
        .file("includes", r#"{% include "fifo" %}"#)
        .sh("mkfifo ../project/fifo ../project/fifo.kst");
    for call in [
        r#"read("fifo")"#,
        r#"read("/dev/zero")"#,
        r#"template("fifo")"#,
        r#"template("includes")"#,
    ] {
        restate(
            &project,
            &format!(r#"file "${{root}}/f" {{ content = {call} }}"#),
        );
        assert_has(&project.refused(), &["not a regular file", "site.kst:2"]);
    }
    assert_has(
        &project.states(r#"import "fifo.kst""#).refused(),
        &["not a regular file"],
    );
    restate(&project, r#"file "${root}/f" { source = "fifo" }"#);
    assert_has(project.plan("local").error("file"), &["not a regular file"]);

    for (option, input) in [("-f", r#"file "/f" {}"#), ("-i", "web1")] {
        kst_testkit::Outcome::of(
            &mut project.command(&["check", option, "/dev/stdin"]),
            input.as_bytes(),
        )
        .unwrap();
    }
    for path in ["group_vars/all.yml", "inventory.ini"] {
        project.sh(&format!(
            "cd ../project; rm -rf group_vars; mkdir group_vars; mkfifo {path}"
        ));
        assert_has(&project.refused(), &[path, "not a regular file"]);
    }
}
