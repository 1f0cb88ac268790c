//! Becoming root, and staying an ordinary user.

use kst_host::{Access, BackEnd, ErrorKind, Probe, Sudo};
use kst_testkit::lab::Lab;
use kst_testkit::{Project, assert_has};

use crate::host::ssh::{refusal, visit};
use crate::host::subject::{Write, access, in_lab, path, route};

const PASSWORD: &str = "a;b 'c' $(d)";

#[test]
#[ignore = "needs the lab: run tests/run"]
fn sudo_works_with_and_without_a_password() {
    let lab = Lab::new();
    let web1 = lab.light_host("web1");
    web1.write(
        "/root/password",
        format!("ann:{PASSWORD}\nbob:{PASSWORD}\n"),
    );
    web1.sh("useradd -m ann; useradd -m bob; chpasswd </root/password; echo 'ann ALL=(ALL) ALL' >/etc/sudoers.d/ann");
    let password = |text: &str| Sudo::Password(text.into());
    assert!(!format!("{:?}", password(PASSWORD)).contains("a;b"));
    in_lab(&lab, async || {
        for back_end in [BackEnd::Agent, BackEnd::Shell] {
            let with = |sudo| Access {
                sudo,
                ..access(&lab, back_end)
            };
            for (user, sudo) in [
                ("deploy", Sudo::Passwordless),
                ("deploy", password("unasked")),
                ("ann", password(PASSWORD)),
            ] {
                let script = "id -u; echo $HOME; cat; cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ | grep -ac 'a[;]b'";
                assert_eq!(
                    visit(&route(&format!("{user}@web1")), &with(sudo), script).await,
                    "0\n/root\n0\n"
                );
            }
        }
        let refused = async |user: &str, sudo| {
            refusal(
                &route(&format!("{user}@web1")),
                &Access {
                    sudo,
                    ..access(&lab, BackEnd::Auto)
                },
            )
            .await
        };
        assert_eq!(
            refused("ann", password("wrong")).await,
            "sudo: the password is wrong"
        );
        assert_eq!(
            refused("ann", Sudo::Passwordless).await,
            "sudo: a password is required; use --ask-sudo-password"
        );
        assert!(
            refused("bob", password(PASSWORD))
                .await
                .contains("bob is not in the sudoers file")
        );
        web1.sh("rm /usr/bin/sudo");
        assert_eq!(
            refused("ann", Sudo::Passwordless).await,
            "sudo is not installed there"
        );
        let root = Access {
            sudo: Sudo::Passwordless,
            ..access(&lab, BackEnd::Auto)
        };
        assert_eq!(visit(&route("web1"), &root, "id -u").await, "0\n");
    });
    // Root runs only an agent that is its own.
    assert_eq!(
        web1.sh("find /home /root -name 'agent-*' -printf '%u %h\\n'"),
        "root /root/.cache/kst/agents\n"
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn what_a_user_may_not_see_is_not_absent() {
    let lab = Lab::new();
    let web1 = lab.light_host("web1");
    web1.sh("mkdir -m 700 /srv/closed; : >/srv/closed/file; : >/srv/secret; chmod 600 /srv/secret");
    in_lab(&lab, async || {
        for back_end in [BackEnd::Agent, BackEnd::Shell] {
            let host = kst_host::connect(&route("deploy@web1"), &access(&lab, back_end))
                .await
                .unwrap();
            assert_eq!(
                host.account().state_dir,
                path("/home/deploy/.local/state/kst")
            );
            let probes = vec![
                Probe::Stat(path("/srv/closed/file")),
                Probe::Examine(path("/srv/closed/file")),
                Probe::Hash(path("/srv/secret")),
                Probe::Read {
                    path: path("/srv/secret"),
                    limit: 1,
                },
                Probe::Walk {
                    path: path("/srv"),
                    reach: kst_host::Reach::Tree,
                },
                Probe::Stat(path("/srv/absent")),
            ];
            let mut errors: Vec<_> = host
                .probe(probes)
                .await
                .unwrap()
                .into_iter()
                .filter_map(Result::err)
                .collect();
            errors.push(
                host.apply(vec![Write::new(path("/srv/new"), "").op()])
                    .await
                    .unwrap()
                    .unwrap_err()
                    .error,
            );
            errors.push(
                host.lock(&path("/srv/closed"), "me")
                    .await
                    .unwrap()
                    .unwrap_err(),
            );
            let kinds: Vec<_> = errors.iter().map(|error| error.kind).collect();
            assert_eq!(
                kinds,
                [ErrorKind::PermissionDenied; 7],
                "{back_end:?}: {errors:?}"
            );
            host.close().await;
        }
    });
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_file_that_a_user_may_not_read_fails_the_plan() {
    let lab = Lab::new();
    let (web1, project) = (lab.light_host("web1"), Project::in_lab(&lab));
    web1.sh("printf text >/srv/secret; chmod 600 /srv/secret");
    project.states(r#"file "/srv/secret" { content = "text" }"#);
    for back_end in ["agent", "shell"] {
        let report = project.report(&["plan", "deploy@web1", "--back-end", back_end]);
        assert_has(
            report.error("file[/srv/secret]"),
            &["cannot read /srv/secret: Permission denied"],
        );
    }
}
