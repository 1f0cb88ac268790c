//! A host with all that the kinds need, and a project whose only copy of the secrets is encrypted.

use kst_testkit::lab::{Cluster, Lab};

use super::detector::MARK;
use crate::safety::doorway::Doorway;

pub const HOST: &str = "web1";

const CHART: [(&str, &str); 2] = [
    ("Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n"),
    (
        "templates/map.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata: { name: {{ .Release.Name }} }\ndata: {{ toJson .Values }}\n",
    ),
];

pub struct Site {
    pub doorway: Doorway,
    _cluster: Cluster,
}

/// `vars.first` and `vars.second` are the secrets.
pub fn with_secrets(mut doorway: Doorway) -> Doorway {
    let temporary = doorway.project.scratch().join("tmp");
    std::fs::create_dir(&temporary).unwrap();
    doorway.project = (doorway
        .project
        .with_env("TMPDIR", temporary.to_str().unwrap()))
    .with_args(&["--vault-password-file", "password"])
    // The log is output too, so it has all that it can have.
    .with_args(&["-vv"])
    .with_env("KST_LOG", "trace");
    let project = &doorway.project;
    project
        .file("password", "open sesame\n")
        .file("inventory.ini", HOST);
    project.file(
        "group_vars/all.yaml",
        format!("first: {MARK}a\nsecond: {MARK}b\n"),
    );
    project
        .kst(&["secret", "encrypt", "group_vars/all.yaml"])
        .unwrap();
    doorway
}

impl Site {
    pub fn new() -> Self {
        let lab = Lab::new();
        let (host, cluster) = (lab.host(HOST), Cluster::builder().signer().start(&lab));
        cluster.add_node(HOST);
        cluster.grant_admin(&host);
        host.add_program("helm");
        host.configure_podman();
        let doorway = with_secrets(Doorway::new(host));
        let Doorway { host, project, .. } = &doorway;
        for (path, text) in CHART {
            project.file(&format!("chart/{path}"), text);
            host.write(&format!("/srv/repo/chart/{path}"), text);
        }
        project.file(
            "ca.pem",
            host.sh("openssl req -x509 -newkey ed25519 -nodes -keyout /dev/null -subj /CN=ca"),
        );
        host.sh("cd /srv/repo; tar -cf chart.tar chart
            git init -q --bare project.git; cd project.git
            git --work-tree=../chart -c user.name=lab -c user.email=lab@example.com commit -q --allow-empty -m first
            git update-server-info");
        host.serve_repository();
        Self {
            doorway,
            _cluster: cluster,
        }
    }
}
