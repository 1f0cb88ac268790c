//! `user` and `group` with BusyBox's commands.

use kst_testkit::Project;
use kst_testkit::contract::{Contract, tree_listing};

use super::systems::busybox_accounts_host;

#[test]
#[ignore = "second tier: run tests/run machines"]
fn users_and_groups_keep_the_contract_with_busybox() {
    let host = busybox_accounts_host("h");
    let project = Project::in_lab(host.lab());
    let home = "/srv/new/-a 'b' $c %d é";
    let states = |ensure: &str| {
        format!(
            r#"user "app" {{
                 uid = 4000, gid = "apps", groups = ["adm", "extra"], shell = "/bin/bash", home = "{home}"
                 remove_home = true, ensure = "{ensure}"
               }}
               user "daemon2" {{ system = true, ensure = "{ensure}" }}
               group "apps" {{ gid = 4100, ensure = "{ensure}" }}
               group "extra" {{ system = true, ensure = "{ensure}" }}"#
        )
    };
    let files = || {
        host.sh("cd /etc; cat passwd group shadow; /usr/bin/stat -c '%a %u %g' passwd group shadow")
    };
    let before = files();
    let snapshot = || files() + &host.sh(&format!("PATH=/usr/bin; {}", tree_listing("/srv/new")));
    Contract::new(&project, "h", states("present"), snapshot)
        .holds(|| {
            assert_eq!(
                host.sh("getent passwd app"),
                format!("app:x:4000:4100::{home}:/bin/bash\n")
            );
            assert_eq!(
                host.sh("id -Gn app | tr ' ' '\\n' | sort | xargs"),
                "adm apps extra\n"
            );
            assert_eq!(
                host.sh("id -gn daemon2; test $(id -u daemon2) -lt 1000; stat -c %U ~app"),
                "daemon2\napp\n"
            );
            assert_eq!(host.sh("getent shadow app | cut -d: -f2"), "*\n");
            assert_eq!(host.lab().ssh("app@h", "id -u").unwrap(), "4000\n");
        })
        .drift("user[app]", || {
            _ = host.sh("/judge/usermod -s /bin/false -u 4001 -G adm,sudo app")
        })
        .drift("group[apps]", || {
            _ = host.sh("/judge/groupmod -g 4101 apps")
        })
        .absent(states("absent"), || {
            assert_eq!(files(), before);
            assert_eq!(host.sh("ls /srv/new"), "");
        })
        .run();

    // A user that still has a process is locked out, and can be let in again.
    host.sh(
        "/judge/useradd -m -p '*' ann; setsid -f setpriv --reuid ann sleep 600 >/dev/null 2>&1",
    );
    let report = project
        .states(r#"user "ann" { ensure = "absent" }"#)
        .converge("h");
    assert!(report.error("ann").contains("is locked"), "{report}");
    assert!(!host.lab().ssh("ann@h", "true").success());
    project.states(r#"user "ann" { }"#).settle("h");
    assert!(host.lab().ssh("ann@h", "true").success());
}
