//! Many hosts, and several controllers.

use kst_testkit::lab::Lab;
use kst_testkit::{Outcome, Project, Report, repository};

use crate::fleet::{CERTIFICATES, assert_certified};

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_hundred_hosts_get_certificates_from_one_ca() {
    let lab = Lab::new();
    let hosts = lab.light_hosts(100);
    let project = Project::in_lab(&lab);
    project
        .file(
            "inventory.ini",
            "[masters]\nnode100\n[workers]\nnode[001:099]\n",
        )
        .states(CERTIFICATES);
    assert_eq!(project.converge("all").ok().changed().len(), 1 + 2 * 99);
    hosts[..99]
        .iter()
        .for_each(|worker| assert_certified(worker, &hosts[99]));
    project.converge("all").idle();
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn the_indexed_job_is_accepted_and_its_shards_cover_the_fleet() {
    let lab = Lab::new();
    let hosts = lab.light_hosts(6);
    let cluster = lab.cluster();
    cluster.apply(&std::fs::read_to_string(repository().join("states/shards/job.yaml")).unwrap());
    let job: serde_json::Value =
        serde_json::from_str(&cluster.kubectl(&["get", "job", "kst-converge", "-o", "json"]))
            .unwrap();
    assert_eq!(job["spec"]["completionMode"], "Indexed");

    // No kubelet runs the pods, so the container's own command is run here, once for each index.
    let script = job["spec"]["template"]["spec"]["containers"][0]["command"][2]
        .as_str()
        .unwrap();
    let script = script
        .replace("/etc/kst-ssh/config", lab.ssh_config().to_str().unwrap())
        .replace("jsonl", "json");
    let project = Project::in_lab(&lab);
    project
        .file("inventory.ini", "node[001:006]\n")
        .states(r#"exec "count" { shell = "echo >> /visits", always = true }"#);
    let path = format!(
        "{}:{}",
        kst_testkit::binary().parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    for index in 0..job["spec"]["completions"].as_u64().unwrap() {
        let mut pod = lab.command("sh");
        pod.args(["-c", &script])
            .current_dir(project.path(""))
            .env("PATH", &path)
            .env("JOB_COMPLETION_INDEX", index.to_string());
        Report::new(Outcome::of(&mut pod, b"")).ok();
    }
    assert!(hosts.iter().all(|host| host.read("/visits") == "\n"));
}
