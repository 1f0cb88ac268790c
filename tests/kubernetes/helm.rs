//! `helm`, with the real program.

use kst_testkit::assert_has;
use kst_testkit::contract::Contract;
use kst_testkit::lab::{HOST_PROGRAMS, part};

use crate::kubernetes::bench::{ADMIN_CONF, Bench, absent, get, text};

const CHART: &str = "apiVersion: v2\nname: shop\nversion: 1.0.0\n";
const TEMPLATE: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: shop\ndata:\n  \
                        values: {{ toJson .Values | quote }}\n  version: {{ .Chart.Version }}\n";

/// helm is a script that records its arguments. It runs helm 3 if `$KST_LAB_HELM3` is set.
fn bench(name: &'static str) -> Bench {
    let bench = Bench::new(name);
    let mut helm = format!("{HOST_PROGRAMS}/helm");
    if std::env::var_os("KST_LAB_HELM3").is_some() {
        helm = "/opt/helm3".into();
        std::fs::copy(part("helm3").join("bin/helm"), bench.host.path(&helm)).unwrap();
        bench.host.sh("/opt/helm3 version --short | grep '^v3'");
    }
    bench.host.write(
        "/usr/local/bin/helm",
        format!("#!/bin/sh\necho \"$@\" >>/helm.log\nexec {helm} \"$@\"\n"),
    );
    bench.host.sh("chmod +x /usr/local/bin/helm");
    bench
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_release_keeps_the_contract_and_its_values_stay_out_of_arguments() {
    let bench = bench("helm");
    bench
        .project
        .file("shop/Chart.yaml", CHART)
        .file("shop/templates/map.yaml", TEMPLATE)
        .file("shop/values.yaml", "gone: 1");
    let states = r#"
        helm "shop" { chart = "/srv/shop", namespace = "helm", values = { big = 10000000, gone = null, word = secret("canary") } }
        tree "/srv/shop" { source = "shop" }
    "#;
    let map = || get("/api/v1/namespaces/helm/configmaps/shop");
    let snapshot = || bench.host.sh("cat /helm.log || true");
    let by_hand =
        format!("helm --kubeconfig {ADMIN_CONF} -n helm upgrade shop /srv/shop --set big=1");
    Contract::new(&bench.project, bench.name, states, snapshot)
        .holds(|| {
            assert_eq!(
                map()["data"]["values"],
                r#"{"big":10000000,"word":"canary"}"#
            )
        })
        .drift("helm[shop]", || drop(bench.host.sh(&by_hand)))
        .drift("helm[shop]", || {
            _ = bench
                .project
                .file("shop/templates/map.yaml", format!("{TEMPLATE}  more: x\n"))
        })
        .absent(absent(states), || assert!(map().is_null()))
        .run();
    assert!(!snapshot().contains("canary"));

    bench
        .project
        .states(format!("project \"p\"\n{states}"))
        .converge(bench.name)
        .ok();
    assert!(!map().is_null());
    bench
        .project
        .states("project \"p\"")
        .report(&["converge", bench.name, "--prune"])
        .ok();
    assert!(map().is_null());
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_chart_from_a_repository_is_adopted_and_keeps_its_version() {
    let bench = bench("helm-repo").with_namespace();
    bench.host.write("/shop/Chart.yaml", CHART);
    bench.host.write(
        "/shop/templates/map.yaml",
        format!("{TEMPLATE}{{{{ if .Values.bad }}}}{{{{ fail .Values.bad }}}}{{{{ end }}}}"),
    );
    bench.host.sh("helm package /shop -d /repo; helm package /shop -d /repo --version 2.0.0; helm repo index /repo");
    let files = ["index.yaml", "shop-1.0.0.tgz", "shop-2.0.0.tgz"];
    let url = crate::kubernetes::wait::serve(
        bench.host.lab(),
        files
            .map(|file| (file, bench.host.read_bytes(&format!("/repo/{file}"))))
            .into(),
    );
    bench.host.sh(&format!(
        "helm --kubeconfig {ADMIN_CONF} -n helm-repo install shop /repo/shop-1.0.0.tgz --set n=1"
    ));
    let states = |more: &str| {
        format!(
            r#"helm "shop" {{ chart = "shop", repository = "{url}", namespace = "helm-repo", {more} }}"#
        )
    };
    let data = || get("/api/v1/namespaces/helm-repo/configmaps/shop")["data"].clone();

    bench
        .plan(&states(r#"version = "1.0.0", values = { n = 1 }"#))
        .idle();
    assert_eq!(
        bench
            .converge(&states("values = { n = 2 }"))
            .ok()
            .attributes("shop"),
        ["values.n"]
    );
    assert_eq!(data()["version"], "1.0.0");
    assert_eq!(
        bench
            .converge(&states(r#"version = "2.0.0""#))
            .ok()
            .attributes("shop"),
        ["version"]
    );
    assert_eq!(
        [&data()["version"], &data()["values"]],
        ["2.0.0", r#"{"n":2}"#]
    );
    assert_has(
        &bench
            .converge(&states(r#"values = { bad = "the chart objects" }"#))
            .stdout,
        &["the chart objects"],
    );
    let output = bench.output(&states(r#"values = { bad = secret("canary") }"#));
    assert!(
        output.contains("`helm` exited with 1") && !output.contains("canary"),
        "{output}"
    );
    bench.host.sh("rm /usr/local/bin/helm");
    assert_has(
        bench.converge(&states("values = {}")).error("shop"),
        &["no `helm` on its PATH"],
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn null_deletes_a_default_and_a_version_newer_than_the_cached_index_is_found() {
    let bench = bench("helm-null").with_namespace();
    bench.host.write("/shop/Chart.yaml", CHART);
    bench.host.write("/shop/templates/map.yaml", TEMPLATE);
    bench.host.write(
        "/shop/values.yaml",
        "probe: {path: /, port: 80}\ntls: true\n",
    );
    bench.host.sh(
        "helm package /shop -d /repo; helm repo index /repo; cp /repo/index.yaml /old-index.yaml",
    );
    bench
        .host
        .sh("helm package /shop -d /repo --version 2.0.0; helm repo index /repo");
    let files = ["index.yaml", "shop-1.0.0.tgz", "shop-2.0.0.tgz"];
    let url = crate::kubernetes::wait::serve(
        bench.host.lab(),
        files
            .map(|file| (file, bench.host.read_bytes(&format!("/repo/{file}"))))
            .into(),
    );
    // helm's copy of the index is from before the second version.
    bench
        .host
        .sh(&format!("export HOME=/root; helm repo add ours {url}"));
    bench
        .host
        .sh("cp /old-index.yaml /root/.cache/helm/repository/ours-index.yaml");
    let settle = |values: &str| {
        let states = format!(
            r#"helm "shop" {{ chart = "ours/shop", version = "2.0.0", namespace = "helm-null", values = {{ {values} }} }}"#
        );
        let (_, run) = bench.project.states(states).settle(bench.name);
        let data = get("/api/v1/namespaces/helm-null/configmaps/shop")["data"].clone();
        assert_eq!(data["version"], "2.0.0");
        format!(
            "{} {}",
            run.attributes("shop").join(","),
            text(&data["values"])
        )
    };
    assert_eq!(
        settle(""),
        r#"ensure {"probe":{"path":"/","port":80},"tls":true}"#
    );
    assert_eq!(
        settle("tls = null, probe = { path = null }"),
        r#"values.tls,values.probe.path {"probe":{"port":80}}"#
    );
    assert_eq!(
        settle(r#"probe = { path = null }, ratio = from_json("1.10")"#),
        r#"values.ratio,values.tls {"probe":{"port":80},"ratio":1.1,"tls":true}"#
    );
}
