//! `reboot`. One guest really reboots here, and the second tier has more.

use kst_testkit::lab::Lab;
use kst_testkit::{Project, assert_has};

use crate::services::{HOST, Server};

const STATES: &str = r#"file "/etc/setting" { content = "1" }
    reboot "now" { reboot_on = [file["/etc/setting"]] }"#;

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_guest_reboots_once_and_the_run_goes_on_under_its_lock() {
    let lab = Lab::new();
    let (vm, project) = (lab.guest("vm"), Project::in_lab(&lab));
    let first_boot = vm.boot_id();
    vm.sh("touch /run/reboot-required");
    project.states(format!(
        r#"{STATES}
           exec "after" {{
             shell = "! flock -n /var/lib/kst/lock true && cp /proc/sys/kernel/random/boot_id /srv"
             run_on = [reboot["now"]]
           }}"#
    ));
    let plan = project.plan("deploy@vm");
    assert_eq!(plan.status("reboot"), "changed");
    assert_eq!(vm.boot_id(), first_boot);

    let converge = || project.report(&["converge", "deploy@vm", "--sudo"]);
    let report = converge().ok();
    assert_eq!(
        report.resource("reboot")["changes"][0]["reason"],
        "file[/etc/setting] changed, /run/reboot-required exists"
    );
    let second_boot = vm.boot_id();
    assert!(second_boot != first_boot && vm.sh("cat /srv/boot_id") == second_boot);
    converge().idle();
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_reboot_that_does_not_happen_stays_owed() {
    let server = Server::new();
    let (host, project) = (&server.host, &server.project);
    host.sh("printf '#!/bin/sh\\necho inhibited >&2; exit 1' >/usr/local/sbin/reboot; chmod +x /usr/local/sbin/reboot");
    assert_has(
        &server.converge(STATES).resource("reboot").to_string(),
        &["exited with 1", "inhibited"],
    );

    host.write("/usr/local/sbin/reboot", "#!/bin/sh\n");
    let report = server.converge(STATES.replace("reboot_on", "timeout = 6s, reboot_on"));
    assert_has(report.error("reboot"), &["did not come back within 6s"]);
    assert_eq!(project.plan(HOST).changed(), ["reboot[now]"]);

    let refused = project.kst(&["converge", HOST, "--confirm-within", "60s"]);
    assert_eq!(refused.code, Some(2));
    assert_has(
        &refused.stderr,
        &["may reboot web1", "--skip 'reboot[now]'"],
    );

    server
        .converge(STATES.replace("reboot_on", "ensure = \"absent\", reboot_on"))
        .idle();
    host.sh("touch /run/reboot-needed");
    server
        .converge(STATES.replace("reboot_on", "if_required = false, reboot_on"))
        .idle();

    host.sh("rm /run/reboot-needed");
    let plan = project
        .states("reboot \"now\" { }\npackage \"hello\" { }")
        .plan(HOST);
    assert_eq!(plan.uncertain(), ["reboot[now]"], "{plan}");
}

#[test]
fn the_machine_that_kst_runs_on_is_refused_before_anything_changes() {
    let project = Project::new();
    project.states("file \"${vars.root}/x\" { }\nreboot \"now\" { if_required = false }");
    project.kst(&["check"]).unwrap();
    for command in ["plan", "converge"] {
        let refused = project.kst(&[command, "local"]);
        assert_eq!(refused.code, Some(2));
        assert_has(&refused.stderr, &["cannot reboot local", "site.kst:2"]);
    }
    assert_eq!(project.sh("ls"), "");
    project
        .report(&["converge", "local", "--skip", "reboot[now]"])
        .ok();
    assert_eq!(project.sh("ls"), "x\n");
}
