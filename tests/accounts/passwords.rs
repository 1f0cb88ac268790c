//! A user's password, lock, expiry and comment.

use kst_testkit::contract::Contract;
use kst_testkit::lab::Lab;
use kst_testkit::{Project, assert_has};

#[test]
#[ignore = "needs the lab: run tests/run"]
fn they_keep_the_contract_with_shadow_and_with_busybox() {
    for tools in [
        "true",
        "cd /usr/sbin; rm -f useradd usermod userdel adduser deluser addgroup delgroup; for it in adduser deluser addgroup delgroup; do ln -s /bin/busybox $it; done",
    ] {
        let lab = Lab::new();
        let (host, project) = (lab.light_host("h"), Project::in_lab(&lab));
        let states = |more: &str| {
            format!(
                r#"user "ann" {{ comment = "Ann O'Né, 12", password = password_hash("sesame", "ann"), {more} }}"#
            )
        };
        let logs_in = || {
            host.try_sh("echo sesame | runuser -u deploy -- su -c true ann")
                .success()
        };
        if tools != "true" {
            host.sh("useradd -m ann");
        }
        host.sh(tools);
        let edit = |script: &'static str| {
            let host = &host;
            move || _ = host.sh(&format!("sed -Ei '/^ann:/{script}' /etc/shadow"))
        };
        Contract::new(
            &project,
            "h",
            states(r#"locked = false, expires = "2099-12-31""#),
            || host.sh("cat /etc/passwd /etc/shadow"),
        )
        .holds(|| {
            assert!(logs_in());
            assert_has(
                &host.sh("getent passwd ann; chage -il ann"),
                &[":Ann O'Né, 12:", ": 2099-12-31\n"],
            );
        })
        .drift("ann", edit("s/:[^:]*/:x/"))
        .drift("ann", edit("s/:/:!/"))
        .drift("ann", edit("s/[0-9]+:$/:/"))
        .run();

        let (plan, _) = project
            .states(states(r#"locked = true, expires = "never""#))
            .settle("h");
        assert_eq!(plan.attributes("ann"), ["expires", "locked"]);
        assert!(!logs_in());
        let (plan, converge) = project
            .states(r#"user "ann" { password = password_hash("other", "ann") }"#)
            .settle("h");
        assert_eq!(plan.attributes("ann"), ["password"]);
        assert!(!(plan.stdout + &converge.stdout).contains("$6$"));
        assert_has(&host.read("/etc/shadow"), &["ann:!$6$"]);
    }
}

#[test]
fn plain_passwords_and_wrong_dates_are_refused() {
    for (attribute, expected) in [
        ("password = 'sesame'", "password_hash("),
        ("expires = '2030-02-30'", "not a date"),
        ("comment = 'a:b'", "colon"),
    ] {
        let refusal = Project::new()
            .states(format!("user 'ann' {{ {attribute} }}"))
            .refused();
        assert_has(&refusal, &[expected]);
        assert!(!refusal.contains("sesame"));
    }
}
