//! Every kind, from a host of the lab.

use kst_testkit::Project;
use kst_testkit::contract::tree_listing;
use kst_testkit::lab::Lab;

use super::certificates::OPENSSL;
use super::{adopt, everything, refused};

const SET_UP: &str = r#"
groupadd ops; useradd -m -s /bin/bash -G ops -p "$(openssl passwd -6 x)" ann
mkdir /home/ann/.ssh; echo 'ssh-ed25519 AAAAC3Nz ann@desk' > /home/ann/.ssh/authorized_keys
apt-mark hold jq
mkdir -p /srv/app/pki; cd /srv/app; echo on > mode; chown ann:4242 mode; ln -s mode link
root pki/ca; signed pki/web pki/ca /CN=web subjectAltName=DNS:web1
cd /etc/systemd/system; mkdir app.service.d
printf '[Service]\nExecStart=/bin/sleep infinity\n[Install]\nWantedBy=multi-user.target\n' > app.service
cp app.service idle.service
printf '[Service]\nEnvironment=A=${B}\n' > app.service.d/env.conf
printf '[Service]\nType=oneshot\nExecStart=/bin/true\n' | tee job.service > each@.service
systemctl daemon-reload; systemctl enable --now app; systemctl mask fstrim.timer
"#;

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_server_is_adopted_untouched_and_its_drift_is_then_seen() {
    let lab = Lab::new();
    let (host, project) = (lab.host("web1"), Project::in_lab(&lab));
    host.sh(&format!("{OPENSSL}{SET_UP}"));
    let snapshot =
        || ["/etc", "/srv/app", "/home", "/var/lib/kst"].map(|tree| host.sh(&tree_listing(tree)));
    let before = snapshot();
    for arguments in [
        "package curl jq awk",
        "user ann root www-data",
        "group ops",
        "file /srv/app/mode /etc/shadow /etc/os-release",
        "link /srv/app/link",
        "dir /etc/ssh",
        "service app idle job each@ fstrim.timer ssh dbus",
        "ca /srv/app/pki/ca.crt",
        "cert /srv/app/pki/web.crt",
    ] {
        adopt(
            &project,
            &["web1"]
                .into_iter()
                .chain(arguments.split(' '))
                .collect::<Vec<_>>(),
        );
    }
    assert_eq!(snapshot(), before);
    let saved = everything(&project);
    assert!(!saved.contains("PRIVATE KEY") && !saved.contains("$6$"));
    project.converge("web1").idle();

    host.sh("apt-mark unhold jq; gpasswd -d ann ops; echo off > /srv/app/mode; ln -sf other /srv/app/link
        systemctl disable app; systemctl start idle; systemctl unmask fstrim.timer; rm /srv/app/pki/web.crt");
    let mut drifted = project.plan("web1").ok().changed();
    drifted.sort();
    assert_eq!(
        drifted.join(" "),
        "cert[pki/web] file[/srv/app/mode] link[/srv/app/link] package[jq] \
         service[app] service[fstrim.timer] service[idle] user[ann]"
    );

    for (kind, error) in [
        ("package", "apt has not installed a package `nope`"),
        ("user", "there is no user `nope`"),
        ("group", "there is no group `nope`"),
        ("service", "there is no unit nope.service"),
    ] {
        assert!(refused(&project, 1, &["web1", kind, "nope"]).contains(error));
    }
    assert!(refused(&project, 1, &["deploy@web1", "file", "/etc/sudoers"]).contains("denied"));
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_kubeconfig_and_labels_are_adopted() {
    let lab = Lab::new();
    let (host, cluster, project) = (lab.light_host("web1"), lab.cluster(), Project::in_lab(&lab));
    cluster.grant_admin(&host);
    for node in ["web1", "web2"] {
        cluster.add_node(node);
        cluster.kubectl(&[
            "label",
            "node",
            node,
            &format!("example.com/zone={node}"),
            "empty=",
        ]);
    }
    let states = adopt(
        &project,
        &["web1", "kubeconfig", "/etc/kubernetes/admin.conf"],
    );
    assert!(states.contains(&cluster.server()) && states.lines().all(|line| line.len() <= 100));
    adopt(&project, &["web1", "label", "example.com/zone", "empty"]);
    adopt(
        &project,
        &["web1", "label", "example.com/zone", "--node", "web2"],
    );

    cluster.kubectl(&["label", "node", "web2", "example.com/zone-"]);
    assert_eq!(
        project.plan("web1").changed(),
        ["label[example.com/zone of web2]"]
    );
    assert!(refused(&project, 1, &["web1", "label", "zone"]).contains("example.com/zone"));
    assert!(
        refused(&project, 1, &["web1", "label", "zone", "--node", "web3"])
            .contains("no node `web3`")
    );
}
