//! The contract of each kind, with an awkward name wherever one can stand. Each leaves the directory empty.

use crate::files::scene::{AWKWARD, Scene};
use crate::files::server::Server;

const EMPTY: &str = r#"test -z "$(ls -A)""#;

fn file(scene: &Scene) {
    scene.prepare(r#"head -c 300000 /dev/zero | tr '\0' '\377' >"./$N""#);
    let present = r#"file "${r}/${n}" { content = n, mode = "0640", validate = ["test", "-s", "%s"] }
                     file "${r}/big" { source = n }"#;
    (scene.contract(present))
        .holds(scene.step(
            r#"test "$(cat "./$N")" = "$N"; test $(mode "$N") = 640; test $(wc -c <big) = 300000"#,
        ))
        .drift("é]", scene.step(r#"echo x >>"./$N""#))
        .drift("é]", scene.step(r#"chmod 600 "./$N""#))
        .drift("big]", scene.step("rm big"))
        .absent(
            scene.text(r#"for f in [n, "big"] { file "${r}/${f}" { ensure = "absent" } }"#),
            scene.step(EMPTY),
        )
        .run();
}

fn dir(scene: &Scene) {
    (scene.contract(r#"dir "${r}/${n}" { mode = "0750", purge = true }"#))
        .holds(scene.step(&format!(r#"test $(mode "$N") = 750; cd "./$N"; {EMPTY}"#)))
        .drift("dir[", scene.step(r#"chmod 700 "./$N""#))
        .drift(
            "dir[",
            scene.step(r#"mkdir "./$N/$N"; touch "./$N/$N/f" "./$N/$(printf '\377')""#),
        )
        .absent(
            scene.text(r#"dir "${r}/${n}" { ensure = "absent" }"#),
            scene.step(EMPTY),
        )
        .run();
}

fn link(scene: &Scene) {
    (scene.contract(r#"link "${r}/${n}" { target = n + "2" }"#))
        .holds(scene.step(r#"test "$(readlink "./$N")" = "${N}2""#))
        .drift("link[", scene.step(r#"ln -sfn /tmp "./$N""#))
        .absent(
            scene.text(r#"link "${r}/${n}" { ensure = "absent" }"#),
            scene.step(EMPTY),
        )
        .run();
}

fn line(scene: &Scene) {
    scene.sh(r#"echo own >"./$N""#);
    let states = |ensure| {
        format!(
            r#"line "${{n}}" {{ path = r + "/" + n, line = "-k=$1 %s é", match = '^-k=', ensure = "{ensure}" }}"#
        )
    };
    (scene.contract(&states("present")))
        .holds(|| assert_eq!(scene.sh(r#"cat "./$N""#), "own\n-k=$1 %s é\n"))
        .drift("line[", scene.step(r#"sed -i 's/=.*/=2/' "./$N""#))
        .absent(
            scene.text(&states("absent")),
            scene.step(r#"test "$(cat "./$N")" = own; rm "./$N""#),
        )
        .run();
}

fn block(scene: &Scene) {
    let states = |ensure| {
        format!(
            r#"block "${{n}}" {{ path = r + "/" + n, content = n, create = true, ensure = "{ensure}" }}"#
        )
    };
    let marker = AWKWARD.replace('\n', "\\n");
    (scene.contract(&states("present")))
        .holds(|| {
            assert_eq!(
                scene.sh(r#"cat "./$N""#),
                format!("# BEGIN {marker}\n{AWKWARD}\n# END {marker}\n")
            )
        })
        .drift("block[", scene.step(r#"sed -i 2d "./$N""#))
        .absent(
            scene.text(&states("absent")),
            scene.step(r#"test ! -s "./$N"; rm "./$N""#),
        )
        .run();
}

fn setting(scene: &Scene) {
    scene.sh(r#"echo '{"own": 1}' >"./$N""#);
    let states = |ensure| {
        format!(
            r#"setting "${{n}}" {{ path = r + "/" + n, format = "json", key = [n], value = [n], ensure = "{ensure}" }}"#
        )
    };
    let read = || {
        scene
            .sh(r#"cat "./$N""#)
            .parse::<serde_json::Value>()
            .unwrap()
    };
    (scene.contract(&states("present")))
        .holds(|| assert_eq!(read(), serde_json::json!({"own": 1, AWKWARD: [AWKWARD]})))
        .drift("setting[", scene.step(r#"sed -i 's/\[/[0, /' "./$N""#))
        .absent(
            scene.text(&states("absent")),
            scene.step(r#"grep -qx '{"own": 1}' "./$N"; rm "./$N""#),
        )
        .run();
}

fn read(scene: &Scene) {
    scene.sh(r#"printf %s "$N" >"./$N""#);
    let present = r#"read "${r}/${n}" {}
                     file "${r}/copy" { content = read["${r}/${n}"].content }"#;
    let absent = r#"read "${r}/${n}" { ensure = "absent" }
                    for f in [n, "copy"] { file "${r}/${f}" { ensure = "absent" } }"#;
    (scene.contract(present))
        .holds(scene.step(r#"cmp "./$N" copy"#))
        .drift("copy]", scene.step(r#"echo '${x}' >"./$N""#))
        .absent(scene.text(absent), scene.step(EMPTY))
        .run();
}

/// What `tree` and `archive` both bring.
fn copy_of_a_directory(scene: &Scene, kind: &str, source: &str) {
    scene.prepare(
        r#"mkdir -p "t/$N" t/empty; echo 1 >"t/$N/$N"; echo 2 >t/run; chmod +x t/run; ln -sfn -- "$N" t/l
           tar -czf t.tgz -C t ."#,
    );
    let holds =
        r#"cd "./$N"; test $(cat "l/$N") = 1; test $(mode run) = 755; test -d empty; test -L l"#;
    let key = format!("{kind}[");
    (scene.contract(&format!(
        r#"{kind} "${{r}}/${{n}}" {{ source = "{source}" }}"#
    )))
    .holds(scene.step(holds))
    .drift(&key, scene.step(r#"echo 3 >"./$N/$N/$N""#))
    .drift(
        &key,
        scene.step(r#"cd "./$N"; rmdir empty; rm l run; touch l; mkdir run"#),
    )
    .absent(
        scene.text(&format!(
            r#"{kind} "${{r}}/${{n}}" {{ ensure = "absent" }}"#
        )),
        scene.step(EMPTY),
    )
    .run();
}

fn tree(scene: &Scene) {
    copy_of_a_directory(scene, "tree", "t");
}

fn archive(scene: &Scene) {
    copy_of_a_directory(scene, "archive", "t.tgz");
}

fn download(scene: &Scene) {
    let server = Server::new(scene, "payload");
    (scene.contract(&format!(
        r#"download "${{r}}/${{n}}" {{ {}, {}, mode = "0755" }}"#,
        server.url(),
        server.sha256()
    )))
    .holds(scene.step(r#"test $(cat "./$N") = payload; test $(mode "$N") = 755"#))
    .drift("download[", scene.step(r#"echo x >"./$N""#))
    .drift("download[", scene.step(r#"chmod 600 "./$N""#))
    .absent(
        scene.text(r#"download "${r}/${n}" { ensure = "absent" }"#),
        scene.step(EMPTY),
    )
    .run();
    assert_eq!(server.requests().len(), 1);
}

macro_rules! contracts {
    ($($kind:ident),*) => {
        const ALL: &[fn(&Scene)] = &[$($kind),*];

        mod local {
            $(#[test]
            fn $kind() {
                super::$kind(&super::Scene::local());
            })*
        }
    };
}
contracts!(
    file, dir, link, line, block, setting, read, tree, archive, download
);

/// The kinds do not know the back end, and the agent runs the same code as `local`.
#[test]
#[ignore = "needs the lab: run tests/run"]
fn all_hold_over_ssh_with_the_shell_back_end() {
    let scene = Scene::remote(Some("shell"));
    ALL.iter().for_each(|contract| contract(&scene));
}
