//! `std/release`.

use kst_testkit::Project;
use kst_testkit::lab::Lab;

#[test]
#[ignore = "needs the lab: run tests/run"]
fn releases_switch_and_only_healthy_ones_push_old_ones_out() {
    let lab = Lab::new();
    let (host, project) = (lab.host("web1"), Project::in_lab(&lab));
    project.sh("for n in 1 2 3 4; do mkdir $n; echo $n >$n/version; [ $n = 4 ] || touch $n/health; tar -C $n -czf ../project/$n.tgz .; done");
    let deploy = |version: u32, more: &str| {
        project.states(format!(
            r#"import "std/release" as release
            release.deployment "/srv/shop" {{
              version = "{version}", source = "{version}.tgz", keep = 2, service = "shop", timeout = 10s, {more}
              health = "http://127.0.0.1:8000/health"
              unit = {{ Service = {{ ExecStart = "/bin/busybox httpd -f -p 8000 -h /srv/shop/current" }}, Install = {{ WantedBy = "multi-user.target" }} }}
            }}"#
        ))
    };
    let look = || {
        host.sh("curl -s 127.0.0.1:8000/version; ls /srv/shop/releases")
            .replace('\n', " ")
    };
    for (version, expected) in [(1, "1 1 "), (2, "2 1 2 "), (3, "3 2 3 "), (2, "2 2 3 ")] {
        deploy(version, "").settle("web1");
        assert_eq!(look(), expected);
    }
    assert_eq!(
        deploy(4, "")
            .report(&["converge", "web1", "--rollback-on-failure"])
            .code,
        1
    );
    assert_eq!(look(), "2 2 3 ");
    deploy(2, "ensure = \"absent\"").settle("web1");
    assert!(!host.exists("/srv/shop/current") && !host.exists("/srv/shop/releases/2/version"));
}
