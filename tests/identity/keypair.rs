//! `keypair`.

use kst_testkit::{Project, assert_has};

use crate::identity::states::*;

fn keypair(more: &str) -> String {
    format!(
        r#"keypair "sa" {{ key = "${{vars.root}}/sa.key", public = "${{vars.root}}/sa.pub", {more} }}"#
    )
}

#[test]
fn keeps_the_contract() {
    let project = Project::new();
    contract(&project, keypair(""))
        .holds(|| {
            assert_eq!(
                project.sh("openssl pkey -in sa.key -pubout | cmp - sa.pub; stat -c %a sa.key"),
                "600\n"
            )
        })
        .drift("sa", || _ = project.sh("rm sa.pub"))
        .drift("sa", || {
            _ = project.sh("openssl genpkey -algorithm ed25519 | openssl pkey -pubout > sa.pub")
        })
        .drift("sa", || _ = project.sh("chmod 666 sa.key"))
        .absent(keypair(ABSENT), || assert_eq!(project.sh("ls"), ""))
        .run();
}

#[test]
fn its_key_is_never_replaced() {
    let project = settled(keypair(r#"algorithm = "rsa-2048""#));
    assert_has(
        &refusal(project.states(keypair(r#"algorithm = "rsa-4096""#)), "sa"),
        &["is rsa-2048", "rotate"],
    );
    project.states(keypair("")).converge("local").idle();
    project.sh("rm sa.key");
    assert_has(&refusal(&project, "sa"), &["sa.key is missing", "backup"]);
}
