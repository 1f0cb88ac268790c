//! SELinux, enforcing Debian's policy.

use kst_testkit::Project;
use kst_testkit::contract::Contract;
use kst_testkit::lab::Lab;

#[test]
#[ignore = "second tier: run tests/run machines"]
fn files_keep_their_label_get_the_policys_or_get_the_declared_one() {
    let lab = Lab::new();
    let (vm, project) = (lab.selinux_guest("vm"), Project::in_lab(&lab));
    assert_eq!(vm.sh("getenforce"), "Enforcing\n");
    let types = |paths: &str| vm.sh(&format!("stat -c %C {paths} | cut -d: -f3 | xargs"));

    // The policy gives none of the new paths the type of its directory.
    let new = "/etc/hosts.deny /etc/postfix /etc/cron.d /etc/cron.d/job /etc/pki /etc/pki/x";
    project.states(
        r#"file "/etc/app.conf" { content = "new" }
           line "edit" { path = "/etc/edited.conf", line = "new" }
           file "/etc/hosts.deny" { content = "" }
           link "/etc/postfix" { target = "/srv" }
           dir "/etc/cron.d" { }
           file "/etc/cron.d/job" { content = "" }
           file "/etc/pki/x" { content = "" }
           file "/srv/custom/page" { content = "" }"#,
    );
    for back_end in ["agent", "shell"] {
        vm.sh(&format!(
            "rm -rf {new} /srv/custom; mkdir /srv/custom; echo old | tee /etc/app.conf >/etc/edited.conf
             chcon -t public_content_t /etc/app.conf /etc/edited.conf /srv/custom"
        ));
        project
            .report(&["converge", "vm", "--back-end", back_end])
            .ok();
        assert_eq!(
            types("/etc/app.conf /etc/edited.conf /srv/custom/page"),
            "public_content_t public_content_t public_content_t\n",
            "{back_end}"
        );
        assert_eq!(vm.sh(&format!("restorecon -nv {new}")), "", "{back_end}");
        assert!(
            !types(new).split_whitespace().any(|found| found == "etc_t"),
            "{}",
            types(new)
        );
    }

    let context = "system_u:object_r:etc_t:s0";
    let states = format!(
        r#"dir "/srv/www" {{ selinux = "public_content_t" }}
           file "/srv/www/page" {{ content = "page" }}
           file "/srv/www/conf" {{ content = "conf", selinux = "{context}" }}"#
    );
    let all = "/srv/www /srv/www/page /srv/www/conf";
    Contract::new(&project, "vm", states, || {
        vm.try_sh(&format!("stat -c '%C %i %z' {all}")).stdout
    })
    .holds(|| {
        assert_eq!(types(all), "public_content_t public_content_t etc_t\n");
        assert_eq!(vm.sh("stat -c %C /srv/www/conf").trim(), context);
    })
    .drift("dir[", || _ = vm.sh("restorecon -F /srv/www /srv/www/conf"))
    .run();
    project.kst(&["rollback", "vm"]).unwrap();
    assert_eq!(
        types(all),
        "httpd_sys_content_t public_content_t httpd_sys_content_t\n"
    );
}
