//! A converted estate on lab hosts, against the Ansible that it came from.

use kst_testkit::Project;
use kst_testkit::lab::Lab;

use super::judge;

/// All that the estate manages, as text.
const SURVEY: &str = "cd /srv/shop; find . /etc/shop.* /etc/rmt -printf '%p %y %m %u %g %l\\n' | sort; find . /etc/shop.* -type f | sort | xargs tail -n 99 | grep .
    id ann; cat ~ann/.ssh/authorized_keys; systemctl is-active shop; systemctl is-enabled shop; hello";

#[test]
#[ignore = "needs the lab: run tests/run"]
fn each_tool_leaves_nothing_for_the_other() {
    let lab = Lab::new();
    let [theirs, ours] = lab.hosts(["web1", "web2"]);
    let project = Project::in_lab(&lab);
    project
        .copy("tests/ansible/estate")
        .kst(&["convert", "site.yml", "--out", "out"])
        .unwrap();
    let kst = |command, host| project.report(&[command, host, "-f", "out/site.kst"]);

    assert!(judge::play(&project, Some(&lab), &["site.yml", "-l", "web1"]).len() > 15);
    kst("converge", "web2").ok();
    assert_eq!(ours.sh(SURVEY), theirs.sh(SURVEY));
    kst("plan", "web").idle();
    assert_eq!(
        judge::play(&project, Some(&lab), &["site.yml", "-l", "web2"]),
        [""; 0]
    );

    let started = || ours.sh("systemctl show shop --property InvocationID");
    let before = started();
    project.file("host_vars/web2.yml", "shop_port: 9090\n");
    kst("converge", "web2").ok();
    assert_ne!(started(), before);
    assert_eq!(ours.read("/srv/shop/notified"), "once\nonce\n");
}

mod machines {
    use super::*;

    const SURVEY: &str = "cd /srv/m; find . -printf '%p %y %m %u %g\\n' | sort; find . -type f | sort | xargs tail -n 99
        crontab -l | grep -v '^#'; grep -v '^#' /etc/cron.d/shop; cat /etc/sysctl.d/shop.conf /etc/apt/sources.list.d/again.list
        locale -a; grep nofile /etc/security/limits.conf; ufw show added; apt-mark showhold; debconf-show shop
        getent passwd shop; cat ~shop/note; chage -l guest | grep Account; id deploy; systemctl is-enabled nginx || ls /usr/sbin/pol* || true";

    #[test]
    #[ignore = "needs the lab: run tests/run machines"]
    fn the_other_modules_leave_nothing_either() {
        let lab = Lab::new();
        let [theirs, ours] = lab.hosts(["web1", "web2"]);
        let project = Project::in_lab(&lab);
        project
            .file("site.yml", include_str!("modules.yml"))
            .file("hosts", "[web]\nweb1\nweb2\n");
        project
            .kst(&["convert", "site.yml", "--out", "out"])
            .unwrap();
        judge::play(
            &project,
            Some(&lab),
            &["-i", "hosts", "site.yml", "-l", "web1"],
        );
        project
            .report(&["converge", "web2", "-f", "out/site.kst"])
            .ok();
        assert_eq!(ours.sh(SURVEY), theirs.sh(SURVEY));
        project
            .report(&["plan", "web", "-f", "out/site.kst"])
            .idle();
        assert_eq!(
            judge::play(
                &project,
                Some(&lab),
                &["-i", "hosts", "site.yml", "-l", "web2"]
            ),
            [""; 0]
        );
    }
}
