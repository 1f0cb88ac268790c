//! `states/web-server` on a bare host.

use kst_testkit::Project;
use kst_testkit::lab::Lab;

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_bare_host_serves_its_page_over_tls_after_one_run() {
    let lab = Lab::new();
    let (host, visitor) = (lab.host("web1"), lab.light_host("visitor"));
    let project = Project::in_lab(&lab);
    project.copy("states/web-server");
    let default_site = "file[/etc/nginx/sites-enabled/default]";
    let plan = project.plan("web1").ok();
    assert!(plan.uncertain().contains(&default_site.into()), "{plan}");
    let converge = project.converge("web1").ok();
    plan.was_true_of(&converge);
    assert_eq!(converge.status(default_site), "changed");
    assert_eq!(
        host.sh("ls /etc/nginx/sites-enabled; stat -c %U /srv/www"),
        "site\nwww\n"
    );
    visitor.write("/ca.crt", host.read("/etc/pki/web/ca.crt"));
    assert!(
        visitor
            .sh("curl -sS --cacert /ca.crt https://web1/")
            .contains("Served by web1")
    );
    assert!(host.sh("nft list ruleset").contains("443"));
    project.converge("web1").idle();

    let template = std::fs::read_to_string(project.path("site.conf.tera")).unwrap();
    project.file("site.conf.tera", template.replace("listen", "lisen"));
    assert!(
        project
            .converge("web1")
            .error("sites-enabled/site")
            .contains("unknown directive")
    );
    assert!(!host.read("/etc/nginx/sites-enabled/site").contains("lisen"));
}
