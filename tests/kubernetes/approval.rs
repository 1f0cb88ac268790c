//! `csr_approval`.

use kst_testkit::assert_has;
use kst_testkit::contract::Contract;
use serde_json::json;

use crate::kubernetes::bench::{Bench, create, get, identity, patch, send};

const REQUESTS: &str = "/apis/certificates.k8s.io/v1/certificatesigningrequests";
const BOOTSTRAPPER: &str = "/O=system:masters/O=system:bootstrappers/CN=system:bootstrap:abcdef";
const CLIENT: (&str, &str) = ("kubernetes.io/kube-apiserver-client-kubelet", "client auth");
const SERVING: (&str, &str) = ("kubernetes.io/kubelet-serving", "server auth");

/// Files a request that openssl makes with these arguments.
fn file(
    bench: &Bench,
    name: &str,
    requester: &str,
    (signer, usage): (&str, &str),
    arguments: &str,
) {
    let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -keyout /tmp/key";
    let request = bench
        .host
        .sh(&format!("openssl req -new {key} {arguments} | base64 -w0"));
    let spec =
        json!({ "request": request, "signerName": signer, "usages": ["digital signature", usage] });
    send(
        &identity(requester),
        "POST",
        REQUESTS,
        &json!({ "metadata": { "name": name }, "spec": spec }),
    );
}

fn is_approved(name: &str) -> bool {
    get(&format!("{REQUESTS}/{name}"))["status"]["conditions"][0]["type"] == "Approved"
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn only_what_a_listed_kubelet_should_ask_for_is_approved() {
    let bench = Bench::new("kubelet");
    let own = "-subj /O=system:nodes/CN=system:node:kubelet";
    let node = "/O=system:masters/O=system:nodes/CN=system:node:kubelet";
    let named = |names: &str| format!("{own} -addext subjectAltName={names}");
    let left_alone = [
        (
            "stranger",
            "/O=system:masters/CN=stranger",
            CLIENT,
            own.to_owned(),
        ),
        (
            "neighbour",
            "/O=system:masters/O=system:nodes/CN=system:node:other",
            CLIENT,
            own.to_owned(),
        ),
        (
            "unlisted",
            BOOTSTRAPPER,
            CLIENT,
            own.replace("node:kubelet", "node:unlisted"),
        ),
        (
            "groups",
            BOOTSTRAPPER,
            CLIENT,
            own.replace("/O=", "/O=admins/O="),
        ),
        ("client-names", BOOTSTRAPPER, CLIENT, named("DNS:kubelet")),
        ("usage", BOOTSTRAPPER, (CLIENT.0, SERVING.1), own.to_owned()),
        (
            "authority",
            BOOTSTRAPPER,
            CLIENT,
            format!("{own} -addext basicConstraints=CA:TRUE"),
        ),
        (
            "signer",
            BOOTSTRAPPER,
            ("kubernetes.io/kube-apiserver-client", CLIENT.1),
            own.to_owned(),
        ),
        ("early-serving", BOOTSTRAPPER, SERVING, named("DNS:kubelet")),
        (
            "foreign-name",
            node,
            SERVING,
            named("DNS:kubelet,DNS:kubernetes"),
        ),
        ("foreign-address", node, SERVING, named("IP:10.0.0.9")),
    ];
    for (name, requester, signer, arguments) in &left_alone {
        file(&bench, name, requester, *signer, arguments);
    }
    file(&bench, "join", BOOTSTRAPPER, CLIENT, own);
    let states = r#"csr_approval "nodes" { nodes = { Kubelet = ["10.0.0.5"] } }"#;
    let approvals = || {
        ["join", "serve"]
            .map(is_approved)
            .map(|approved| approved.to_string())
            .concat()
    };
    Contract::new(&bench.project, bench.name, states, approvals)
        .holds(|| {
            assert!(is_approved("join") && !left_alone.iter().any(|(name, ..)| is_approved(name)))
        })
        .drift("nodes", || {
            file(
                &bench,
                "serve",
                node,
                SERVING,
                &named("DNS:kubelet,IP:10.0.0.5"),
            )
        })
        .run();
    assert_has(
        &bench.plan(states).stdout,
        &["foreign-address for kubelet is not approved", "10.0.0.9"],
    );

    create(
        "/api/v1/nodes",
        &json!({ "metadata": { "name": "kubelet" } }),
    );
    patch(
        "/api/v1/nodes/kubelet/status",
        &json!({ "status": { "addresses": [{ "type": "InternalIP", "address": "10.0.0.9" }] } }),
    );
    bench.plan(states).idle();
    let requests = bench.requests(|| {
        drop(
            bench
                .plan(&states.replace("nodes =", "wait = false, nodes ="))
                .idle(),
        )
    });
    assert_eq!(requests, [format!("list {REQUESTS}?limit=500")]);
    bench
        .converge(r#"csr_approval "nodes" { nodes = ["kubelet"] }"#)
        .ok();
    assert!(is_approved("foreign-address") && !is_approved("foreign-name"));
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn requests_are_awaited_and_a_missing_one_holds_up_no_other() {
    let bench = Bench::new("joining");
    let join = |node: &str| {
        file(
            &bench,
            node,
            BOOTSTRAPPER,
            CLIENT,
            &format!("-subj /O=system:nodes/CN=system:node:{node}"),
        )
    };
    let states = r#"csr_approval "nodes" { nodes = ["joining-1", "joining-2"] }"#;
    bench
        .converge(&states.replace("nodes =", "wait = false, nodes ="))
        .idle();
    assert_eq!(bench.plan(states).ok().uncertain(), ["csr_approval[nodes]"]);
    join("joining-1");
    bench
        .converge_while(states, || is_approved("joining-1"), || join("joining-2"))
        .ok();
    assert!(is_approved("joining-2"));
    let never = bench.converge(r#"csr_approval "nodes" { nodes = ["joining-3"], timeout = 1s }"#);
    assert_has(
        never.error("nodes"),
        &["no acceptable request has come from joining-3"],
    );
}
