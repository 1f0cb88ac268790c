//! `object`.

use kst_testkit::assert_has;
use kst_testkit::contract::Contract;
use serde_json::json;

use crate::kubernetes::bench::{Bench, CLUSTER, absent, delete, get, patch, versions};

const DEPLOYMENT: &str = r#"
    object "web" {
      namespace = host.name
      manifest = {
        apiVersion = "apps/v1", kind = "Deployment", metadata = { name = "web" },
        spec = {
          replicas = 2,
          selector = { matchLabels = { app = "web" } },
          template = {
            metadata = { labels = { app = "web" } },
            spec = { containers = [{ name = "web", image = "web:1", resources = { limits = { cpu = "0.5" } } }] },
          },
        },
      }
    }
"#;

#[test]
#[ignore = "needs the lab: run tests/run"]
fn an_object_keeps_the_contract() {
    let bench = Bench::new("objects").with_namespace();
    let web = "/apis/apps/v1/namespaces/objects/deployments/web";
    Contract::new(&bench.project, bench.name, DEPLOYMENT, || versions(&[web]))
        .holds(|| {
            assert_eq!(
                CLUSTER.kubectl(&[
                    "get",
                    "-n",
                    "objects",
                    "deploy/web",
                    "-o=jsonpath={.spec.replicas}"
                ]),
                "2"
            )
        })
        .drift("web", || patch(web, &json!({ "spec": { "replicas": 5 } })))
        .absent(absent(DEPLOYMENT), || assert!(get(web).is_null()))
        .run();
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_plan_shows_a_real_difference_and_neither_defaults_nor_the_fields_of_others() {
    let bench = Bench::new("diffs").with_namespace();
    let web = "/apis/apps/v1/namespaces/diffs/deployments/web";
    bench.converge(DEPLOYMENT).ok();
    patch(
        web,
        &json!({ "metadata": { "labels": { "theirs": "1" } }, "spec": { "minReadySeconds": 7 } }),
    );
    bench.plan(DEPLOYMENT).idle();
    let newer = DEPLOYMENT
        .replace("web:1", "web:2")
        .replace("replicas = 2,", "");
    let plan = bench.plan(&newer).ok();
    assert_eq!(
        plan.attributes("web"),
        ["spec.replicas", "spec.template.spec.containers[0].image"]
    );
    let image = &plan.resource("web")["changes"][1];
    assert_eq!([&image["from"], &image["to"]], ["web:1", "web:2"]);
    bench.converge(&newer).ok();
    assert_eq!(get(web)["spec"]["minReadySeconds"], 7);
    for (right, wrong, named) in [
        ("replicas", "replikas", "replikas"),
        ("= 2", "= \"two\"", "replicas"),
        ("= 2", "= -1", "replicas"),
    ] {
        assert_has(
            bench
                .converge(&DEPLOYMENT.replace(right, wrong))
                .error("web"),
            &["cannot apply Deployment diffs/web", named],
        );
    }
    assert_has(
        bench
            .plan(&DEPLOYMENT.replace("host.name", "\"nowhere\""))
            .error("web"),
        &["\"nowhere\" not found"],
    );
}

fn definition(group: &str) -> String {
    format!(
        "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {{name: widgets.{group}}}\n\
         spec:\n  group: {group}\n  scope: Namespaced\n  names: {{kind: Widget, plural: widgets}}\n  versions:\n  \
         - {{name: v1, served: true, storage: true, \
         schema: {{openAPIV3Schema: {{type: object, x-kubernetes-preserve-unknown-fields: true}}}}}}\n"
    )
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn objects_follow_their_namespace_and_definition_in_one_plan_and_one_run() {
    let bench = Bench::new("order");
    for name in ["apart", "together"] {
        let documents = [
            format!(
                "{{apiVersion: {name}.test/v1, kind: Widget, metadata: {{name: w, namespace: {name}}}, size: 1.5}}\n"
            ),
            format!(
                "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c, namespace: {name}}}}}\n"
            ),
            definition(&format!("{name}.test")),
            format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}}}}}\n"),
        ];
        let manifests = if name == "apart" {
            documents.to_vec()
        } else {
            vec![documents.join("---\n").replace('\n', "\r\n")]
        };
        let mut states = String::new();
        for (index, manifest) in manifests.iter().enumerate() {
            bench.project.file(&format!("{index}.yaml"), manifest);
            states += &format!("object \"{index}\" {{ manifest = read(\"{index}.yaml\") }}\n");
        }
        let plan = bench.plan(&states).ok();
        assert!(
            plan.uncertain().is_empty() && plan.changed().len() == manifests.len(),
            "{plan}"
        );
        plan.was_true_of(&bench.converge(&states).ok());
        assert_eq!(
            get(&format!("/apis/{name}.test/v1/namespaces/{name}/widgets/w"))["size"],
            1.5
        );
        bench.plan(&states).idle();
    }
    let unknown = r#"object "x" { manifest = "{apiVersion: none.test/v1, kind: Widget, metadata: {name: x}}" }"#;
    assert_has(
        bench.plan(unknown).error("x"),
        &["no kind `Widget` in `none.test/v1`"],
    );
    bench.converge(&absent(unknown)).idle();
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_secret_given_as_string_data_settles_and_is_never_shown() {
    let bench = Bench::new("secrets").with_namespace();
    let states = |entries: &str| {
        format!(
            r#"object "s" {{ namespace = "secrets", manifest = "{{apiVersion: v1, kind: Secret, metadata: {{name: s}}, stringData: {{{entries}}}}}" }}"#
        )
    };
    let mut output = bench.output(&states("a: canary-1, b: canary-2"));
    bench.plan(&states("a: canary-1, b: canary-2")).idle();
    output += &bench.output(&states("a: canary-3"));
    assert_eq!(
        get("/api/v1/namespaces/secrets/secrets/s")["data"],
        json!({ "a": "Y2FuYXJ5LTM=" })
    );
    output += &bench.output(&states("a: [canary-4]"));
    output += &bench.output(&states("a: 987654321"));
    let pod = r#"object "p" { namespace = "secrets", manifest = {
        apiVersion = "v1", kind = "Pod", metadata = { name = "p" },
        spec = { containers = [{ name = secret("canary-5"), env = [{ name = "PORT", value = secret(987654321) }] }] },
    } }"#;
    output += &bench.output(pod);
    assert_has(
        &output,
        &[
            "data.a",
            "data.b",
            "cannot apply Secret secrets/s: `stringData.a` must be a string",
        ],
    );
    assert_has(
        &output,
        &["check spec.containers[…].value: expected string"],
    );
    assert!(
        !["canary", "Y2FuYXJ5", "987654321"]
            .iter()
            .any(|secret| output.contains(secret)),
        "{output}"
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_rollout_is_awaited() {
    let bench = Bench::new("rollout").with_namespace();
    let web = "/apis/apps/v1/namespaces/rollout/deployments/web";
    let states = |timeout: &str| {
        DEPLOYMENT.replace(
            "namespace =",
            &format!("wait = true, timeout = {timeout}, namespace ="),
        )
    };
    let status = |available| {
        let status = json!({ "observedGeneration": 1, "replicas": 2, "updatedReplicas": 2, "readyReplicas": available, "availableReplicas": available });
        patch(&format!("{web}/status"), &json!({ "status": status }));
    };
    let run = bench.converge_while(&states("3m"), || !get(web).is_null(), || status(2));
    assert_eq!(run.ok().changed(), ["object[web]"]);
    status(1);
    bench.plan(&states("1s")).idle();
    assert_has(
        bench.converge(&states("1s")).error("web"),
        &["is not ready", "1 available"],
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_finalizer_that_holds_up_a_removal_is_named() {
    let bench = Bench::new("finalizer").with_namespace();
    let states = r#"
        object "c" { timeout = 1s, manifest = "{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: finalizer}}" }
    "#;
    let path = "/api/v1/namespaces/finalizer/configmaps/c";
    bench.converge(&states.replace("1s", "1m")).ok();
    patch(
        path,
        &json!({ "metadata": { "finalizers": ["example.com/hold"] } }),
    );
    delete(path);
    assert_has(
        bench.converge(&absent(states)).error("c"),
        &["example.com/hold"],
    );
    assert_has(bench.converge(states).error("c"), &["still being deleted"]);
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_condition_about_an_earlier_generation_is_not_enough() {
    let bench = Bench::new("generation").with_namespace();
    let with_status = definition("generation.test").replace(
        "storage: true,",
        "storage: true, subresources: {status: {}},",
    );
    bench.project.file("definition.yaml", with_status);
    let states = |size: u32, wait: &str| {
        format!(
            r#"object "definition" {{ manifest = read("definition.yaml") }}
               object "w" {{ {wait} namespace = "generation",
                 manifest = "{{apiVersion: generation.test/v1, kind: Widget, metadata: {{name: w}}, size: {size}}}" }}"#
        )
    };
    let report = |generation: u32| {
        let condition =
            json!({ "type": "Ready", "status": "True", "observedGeneration": generation });
        let status = "/apis/generation.test/v1/namespaces/generation/widgets/w/status";
        patch(status, &json!({ "status": { "conditions": [condition] } }));
    };
    let kubectl_is_content = || {
        let wait = [
            "wait",
            "-n",
            "generation",
            "widgets.generation.test/w",
            "--for=condition=Ready",
            "--timeout=0",
        ];
        CLUSTER.try_kubectl(&wait).success()
    };
    bench.converge(&states(1, "")).ok();
    report(1);
    for wait in [
        "wait = true, timeout = 1s,",
        r#"wait = "Ready", timeout = 1s,"#,
    ] {
        assert_has(
            bench.converge(&states(2, wait)).error("object[w]"),
            &["older than the latest change"],
        );
    }
    assert!(!kubectl_is_content());
    report(2);
    bench.converge(&states(2, "wait = true,")).idle();
    assert!(kubectl_is_content());
}
