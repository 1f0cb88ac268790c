//! `mount` and `filesystem`, as far as they need no disk. The second tier has the rest.

use kst_testkit::contract::{Contract, tree_listing};
use kst_testkit::lab::{Host, Lab};
use kst_testkit::{Project, assert_has};

/// As an editor on Windows would leave it.
const FSTAB: &str = "# comment\r\n\r\n//server/share\t/mnt  cifs  password=hunter2,noauto\r\nnone /srv/a/inner tmpfs noauto 0 0";

fn host() -> (Host, Project) {
    let lab = Lab::new();
    let host = lab.light_host("h");
    host.write("/etc/fstab", FSTAB);
    (host, Project::in_lab(&lab))
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn mount_keeps_the_contract() {
    let (host, project) = host();
    let awkward = r"/srv/-b 'c' #d\\e é";
    host.sh("mkdir /srv/source; echo bound >/srv/source/x");
    let states = |ensure: &str| {
        format!(
            r#"file "/srv/a/x" {{ content = "x", ensure = "{ensure}" }}
               mount "/srv/a" {{ device = "tmpfs", type = "tmpfs", options = ["size=1m", "noexec"], ensure = "{ensure}" }}
               mount "{awkward}" {{ device = "/srv/source", options = ["bind", "ro"], ensure = "{ensure}" }}
               mount "/srv/file" {{ device = "/srv/source/x", options = ["bind"], ensure = "{ensure}" }}"#
        )
    };
    let snapshot = || {
        host.sh(&format!(
            "{}; cat /proc/self/mountinfo",
            tree_listing("/etc/fstab")
        ))
    };
    let holds = || {
        assert_eq!(
            host.sh("findmnt -no FSTYPE,SIZE /srv/a | xargs; cat /srv/-b*/x /srv/file /srv/a/x"),
            "tmpfs 1M\nbound\nbound\nx"
        );
        host.sh("findmnt -O noexec /srv/a; ! touch /srv/-b*/x || exit 1");
    };
    Contract::new(&project, "h", states("present"), snapshot)
        .holds(|| {
            holds();
            // What a boot would make of the entries.
            host.sh("umount /srv/-b* /srv/file; mount -a");
            holds();
            assert_eq!(
                host.sh("findmnt -sno TARGET | grep /srv/a"),
                "/srv/a\n/srv/a/inner\n"
            );
        })
        .drift("mount[/srv/a]", || _ = host.sh("umount /srv/a"))
        .drift("mount[/srv/a]", || {
            _ = host.sh("mount -o remount,exec /srv/a")
        })
        .drift("mount[/srv/a]", || {
            _ = host.sh("sed -i s/size=1m/size=2m/ /etc/fstab; mount -o remount /srv/a")
        })
        .drift("mount[/srv/-b", || {
            _ = host.sh("umount /srv/-b*; mount -t tmpfs none /srv/-b*")
        })
        .drift("mount[/srv/file]", || _ = host.sh("sed -i '$p' /etc/fstab"))
        .absent(states("absent"), || {
            assert_eq!(host.read("/etc/fstab"), format!("{FSTAB}\n"));
            assert_eq!(
                host.sh("grep /srv /proc/mounts || cat /srv/source/x"),
                "bound\n"
            );
        })
        .run();
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_mount_is_rolled_back_and_pruned_and_one_that_fails_is_not_saved() {
    let (host, project) = host();
    let states = |options: &str| {
        format!(
            r#"project "p"
               mount "/srv/m" {{ device = "tmpfs", type = "tmpfs", options = [{options}] }}
               file "/srv/m/x" {{ }}"#
        )
    };
    let live = || host.try_sh("findmnt -no VFS-OPTIONS /srv/m").stdout;
    project.states(states("")).settle("h");
    project.states(states(r#""nosuid""#)).settle("h");
    assert_eq!(live(), "rw,nosuid,relatime\n");
    project.kst(&["rollback", "h"]).unwrap();
    assert_eq!(live(), "rw,relatime\n");

    project
        .states("project \"p\"")
        .report(&["converge", "h", "--prune"])
        .ok();
    assert_eq!(live() + &host.read("/etc/fstab"), format!("{FSTAB}\n"));
    project.states(states("")).converge("h").ok();
    project.kst(&["rollback", "h"]).unwrap();
    assert_eq!(live() + &host.read("/etc/fstab"), format!("{FSTAB}\n"));

    project.states(
        r#"mount "/srv/m" { device = "/dev/missing", options = ["nofail"] }
           file "/srv/m/x" { }
           mount "/mnt" { device = "//server/share", options = ["noauto"], mounted = false }"#,
    );
    let report = project.converge("h");
    assert_eq!(
        [report.status("mount[/srv/m]"), report.status("file[")],
        ["failed", "skipped"]
    );
    assert_eq!(report.attributes("mount[/mnt]"), ["options"]);
    assert!(!report.stdout.contains("hunter2") && !host.read("/etc/fstab").contains("missing"));
}

#[test]
fn mistakes_are_refused_with_a_fix() {
    let cases = [
        (r#"mount "/a" { }"#, "needs a `device`"),
        (r#"mount "/a" { device = "-t" }"#, "cannot be the `device`"),
        (r#"mount "/" { ensure = "absent" }"#, "cannot be unmounted"),
        (
            r#"mount "/a" { device = "//s/a", options = [secret("password=x")] }"#,
            "credentials=",
        ),
        (
            r#"filesystem "/dev/sdb" { type = "xfs", label = "thirteen-long" }"#,
            "up to 12",
        ),
        (
            r#"filesystem "/dev/sdb" { type = "xfs", size = "1G" }"#,
            "is for a file",
        ),
        (
            r#"filesystem "/swap" { type = "swap", size = "1 GB" }"#,
            "not a size",
        ),
        (
            r#"file "/a" { selinux = "-R" }"#,
            "neither a type nor a context",
        ),
        (
            "mount \"/a\" { device = \"x\" }\nfile \"/etc/fstab\" { content = \"\" }",
            "/etc/fstab",
        ),
    ];
    for (states, message) in cases {
        assert_has(
            &Project::new().states(states).refused(),
            &[message, "site.kst:"],
        );
    }
}
