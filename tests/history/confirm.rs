//! Changes that can lock the operator out.

use kst_testkit::lab::{Host, Lab};
use kst_testkit::{Project, eventually};

use crate::history::history;

const HOST: &str = "web1";

fn sshd(setting: &str) -> String {
    format!(
        r#"file "/etc/ssh/sshd_config.d/it's mine.conf" {{ content = "{setting}\n", mode = "0640" }}
           service "ssh" {{ restart_on = [file["/etc/ssh/sshd_config.d/it's mine.conf"]] }}"#
    )
}

fn await_undoing(host: &Host, state_dir: &str) {
    let is_undone =
        format!("ls {state_dir}/journal/*/undone.json && ! pgrep -f 'sh watchdog[.]sh'");
    eventually("the host has undone the run", || {
        host.try_sh(&is_undone).code == Some(0)
    });
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_change_to_sshd_stands_if_a_login_confirms_it_and_is_undone_if_none_can() {
    let lab = Lab::new();
    let (host, project) = (lab.host(HOST), Project::in_lab(&lab));
    project
        .states(sshd("MaxAuthTries 5"))
        .report(&["converge", HOST, "--confirm-within", "60s"])
        .ok();
    eventually("the watchdog has gone", || {
        host.try_sh("pgrep -f 'sh watchdog[.]sh'").code == Some(1)
    });
    project.converge(HOST).idle();

    let locked_out =
        project
            .states(sshd("DenyUsers *"))
            .report(&["converge", HOST, "--confirm-within", "2s"]);
    let error = locked_out.host(HOST)["error"].as_str().unwrap();
    assert!(
        locked_out.code == 1 && error.starts_with("no fresh login within 2s"),
        "{locked_out}"
    );
    await_undoing(&host, "/var/lib/kst");
    eventually("a login works again", || {
        lab.ssh(HOST, "true").code == Some(0)
    });
    project.states(sshd("MaxAuthTries 5")).converge(HOST).idle();
    let statuses: Vec<_> = history(&project, HOST)
        .iter()
        .map(|run| run["status"].clone())
        .collect();
    assert_eq!(statuses, ["unconfirmed", "done"]);
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_firewall_rule_that_shuts_the_controller_out_is_undone() {
    let lab = Lab::new();
    let (host, project) = (lab.host(HOST), Project::in_lab(&lab));
    host.sh("sysctl -w net.ipv4.ip_local_port_range='20000 31337'");
    project.states(
        r#"sysctl "net.ipv4.ip_local_port_range" { value = secret("20000 30000") }
           firewall "ssh" { port = 22, from = "10.77.0.250", lock_out = true }"#,
    );
    assert_eq!(
        project
            .report(&["converge", HOST, "--confirm-within", "2s"])
            .code,
        1
    );
    await_undoing(&host, "/var/lib/kst");
    assert_eq!(
        lab.ssh(HOST, "nft list ruleset; find /etc -name '*kst*'")
            .unwrap(),
        ""
    );
    assert_eq!(
        host.read("/proc/sys/net/ipv4/ip_local_port_range"),
        "20000\t31337\n"
    );
    let arguments = host.sh(r#"grep -oh '"argv":[^}]*,"env"' /var/lib/kst/journal/*/batch-*"#);
    assert!(
        arguments.contains("ip_local_port_range") && !arguments.contains("31337"),
        "{arguments}"
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_host_without_systemd_undoes_a_run_whose_controller_died() {
    let lab = Lab::new();
    let (host, project) = (lab.light_host(HOST), Project::in_lab(&lab));
    host.sh("mkdir -p /srv/app/old; cd /srv/app; echo one >conf; chown deploy conf; ln -s conf link; echo x >old/x");
    let tree = || host.sh("cd /srv/app; find . -printf '%p %y %m %U %l\\n' | sort; cat conf");
    let start = tree();
    project.states(
        r#"file "/srv/app/conf" { content = "two", owner = "root", mode = "0600" }
           link "/srv/app/link" { target = "elsewhere" }
           dir "/srv/app/old" { ensure = "absent", force = true }
           file "/srv/app/new/-$(x)" {}
           exec "hang" { shell = "touch /srv/hanging; sleep 600", always = true }"#,
    );
    let mut controller = project
        .command(&["converge", HOST, "--confirm-within", "1s"])
        .spawn()
        .unwrap();
    eventually("the run hangs", || host.exists("/srv/hanging"));
    assert_ne!(tree(), start);
    controller.kill().unwrap();
    controller.wait().unwrap();
    await_undoing(&host, "/var/lib/kst");
    assert_eq!(tree(), start);
}

#[test]
fn there_is_no_login_to_confirm_on_this_machine() {
    let refused = Project::new()
        .states("")
        .kst(&["converge", "local", "--confirm-within", "60s"]);
    assert!(
        refused.code == Some(2) && refused.stderr.contains("needs an SSH login"),
        "{}",
        refused.stderr
    );
}
