//! `user` and `group`, with the real shadow utilities and sshd.

mod access;
mod logins;
mod musl;
mod passwords;

use kst_testkit::Project;
use kst_testkit::contract::{Contract, tree_listing};
use kst_testkit::lab::{Host, Lab};

fn host() -> (Host, Project) {
    let lab = Lab::new();
    (lab.light_host("h"), Project::in_lab(&lab))
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn users_and_groups_keep_the_contract() {
    let (host, project) = host();
    let home = "/srv/-a 'b' $c %d é";
    let key = std::fs::read_to_string(host.lab().ssh_key().with_extension("pub")).unwrap();
    project.file("key.pub", key.replace('\n', "\r\n"));
    let states = |ensure: &str| {
        format!(
            r#"
            user "app" {{
              uid = 4000, gid = "apps", groups = ["adm", "extra"], shell = "/bin/sh", home = "{home}"
              authorized_keys = [read("key.pub")], remove_home = true, ensure = "{ensure}"
            }}
            group "apps" {{ gid = 4100, ensure = "{ensure}" }}
            group "extra" {{ system = true, ensure = "{ensure}" }}
            "#
        )
    };
    let snapshot = || {
        host.sh(&format!(
            "cat /etc/passwd /etc/group; {}",
            tree_listing("/srv")
        ))
    };
    Contract::new(&project, "h", states("present"), snapshot)
        .holds(|| {
            assert_eq!(host.sh("getent passwd app"), format!("app:x:4000:4100::{home}:/bin/sh\n"));
            assert_eq!(
                host.sh("id -Gn app | tr ' ' '\\n' | sort | xargs; test $(getent group extra | cut -d: -f3) -lt 1000"),
                "adm apps extra\n"
            );
            assert_eq!(host.read(&format!("{home}/.ssh/authorized_keys")), key);
            assert_eq!(host.sh("cd ~app; stat -c '%U %a' .ssh .ssh/authorized_keys"), "app 700\napp 600\n");
        })
        .drift("user[app]", || _ = host.sh("usermod -s /bin/false -u 4001 -G adm,sudo app"))
        .drift("user[app]", || _ = host.sh("echo 'ssh-ed25519 AAAAintruder' >> ~app/.ssh/authorized_keys"))
        .drift("group[apps]", || _ = host.sh("groupmod -g 4101 apps"))
        .absent(states("absent"), || {
            assert_eq!(host.sh("getent passwd app || getent group apps extra || ls /srv | grep -vx apt || true"), "")
        })
        .run();
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn an_owner_that_the_run_creates_plans_cleanly_and_one_that_nothing_creates_fails() {
    let (host, project) = host();
    project.states(
        "dir \"/srv/app\" { owner = \"app\", group = \"app\" }\nuser \"app\" { system = true, home = \"/srv/app\" }",
    );
    let plan = project.plan("h").ok();
    assert!(
        plan.changed() == ["user[app]", "dir[/srv/app]"] && plan.uncertain().is_empty(),
        "{plan}"
    );
    plan.was_true_of(&project.converge("h").ok());
    assert_eq!(host.sh("stat -c %U:%G /srv/app"), "app:app\n");
    project.states("user \"other\" { }\ndir \"/srv/x\" { owner = \"nobody-at-all\" }");
    assert!(
        project
            .plan("h")
            .error("dir[")
            .contains("no user `nobody-at-all`")
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn an_omitted_list_of_groups_is_not_an_empty_one() {
    let (host, project) = host();
    host.sh("useradd -G adm ann");
    assert_eq!(
        project
            .states(r#"user "ann" { shell = "/bin/bash" }"#)
            .converge("h")
            .ok()
            .attributes("ann"),
        ["shell"]
    );
    assert_eq!(host.sh("id -Gn ann"), "ann adm\n");
    project
        .states(r#"user "ann" { groups = [] }"#)
        .converge("h")
        .ok();
    assert_eq!(host.sh("id -Gn ann"), "ann\n");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_link_in_the_home_leads_to_no_file_of_another() {
    let (host, project) = host();
    host.sh(
        "useradd -m ann; mkdir /precious; echo kept > /precious/authorized_keys; su ann -c 'ln -s /precious ~/.ssh'",
    );
    let report = project
        .states(r#"user "ann" { authorized_keys = ["ssh-ed25519 AAAAC3 ann"] }"#)
        .converge("h");
    assert!(
        report.error("ann").contains("Permission denied"),
        "{report}"
    );
    assert_eq!(host.read("/precious/authorized_keys"), "kept\n");
}

#[test]
fn what_the_account_files_cannot_hold_is_refused() {
    let cases = [
        (r#"user "-r" { }"#, "cannot be the name"),
        (r#"user "a b" { }"#, "cannot be the name"),
        (r#"group "1000" { }"#, "cannot be the name"),
        (
            r#"user "a" { groups = ["adm,sudo"] }"#,
            "cannot be the name",
        ),
        (r#"user "a" { home = "/x\nroot::0:0" }"#, "line break"),
        (
            r#"user "a" { authorized_keys = ["keys/ann.pub"] }"#,
            "no public key",
        ),
    ];
    for (states, message) in cases {
        assert!(
            Project::new().states(states).refused().contains(message),
            "{states}"
        );
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn accounts_get_their_numbers_in_order_and_one_that_fails_stops_no_other() {
    let (host, project) = host();
    project.states(
        r#"group "first" {}
           user "ann" { uid = 3000, gid = "first" }
           user "clash" { uid = 3000 }
           user "bob" { groups = ["first"] }"#,
    );
    let report = project.converge("h");
    assert_eq!(report.changed(), ["group[first]", "user[ann]", "user[bob]"]);
    assert!(
        report.error("clash").contains("`useradd` exited with 4"),
        "{report}"
    );
    assert!(
        report.resource("clash").to_string().contains("not unique"),
        "{report}"
    );
    assert_eq!(host.sh("id -u bob; id -Gn bob"), "3001\nbob first\n");
}
