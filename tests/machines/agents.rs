//! Agents for other processors, and sudo-rs.

use kst_testkit::{Outcome, Project, binary};

use super::systems::{PASSWORD, aarch64_host, agents, sudo_rs_host};

#[test]
#[ignore = "second tier: run tests/run machines"]
fn one_run_gives_each_host_the_agent_for_its_processor() {
    let arm = aarch64_host("arm");
    let (lab, intel) = (arm.lab(), arm.lab().light_host("intel"));
    let project = Project::in_lab(lab);
    project.states(r#"file "/srv/arch" { content = facts.arch }"#);
    // As a package lays them out.
    project.sh(&format!(
        "mkdir bin lib; cp {} bin; cp -r {} lib/kst",
        binary().display(),
        agents().display()
    ));
    let mut kst = lab.command(project.root().join("bin/kst"));
    kst.current_dir(project.path(""))
        .args(["converge", "arm", "intel", "--ssh-config"]);
    let outcome = Outcome::of(kst.arg(lab.ssh_config()), b"");
    assert_eq!((outcome.code, outcome.stderr.as_str()), (Some(0), ""));
    for (host, arch, elf_machine) in [(&arm, "aarch64", " b7\n"), (&intel, "x86_64", " 3e\n")] {
        assert_eq!(host.read("/srv/arch"), arch);
        let machine = host.sh("od -An -tx1 -j18 -N1 /root/.cache/kst/agents/agent-*");
        assert_eq!(machine, elf_machine);
    }
}

#[test]
#[ignore = "second tier: run tests/run machines"]
fn sudo_rs_takes_a_password_for_the_agent_and_its_refusals_are_explained() {
    let host = sudo_rs_host("h");
    let project = Project::in_lab(host.lab());
    project.states(r#"file "/root/x" { content = "x" }"#);
    let converge = |flag: &str, input: &str| {
        let mut command = project.command(&["converge", "asked@h", flag]);
        Outcome::of(command.env("KST_BACK_END", "agent"), input.as_bytes()).stdout
    };
    let (unasked, wrong) = (
        converge("--sudo", ""),
        converge("--ask-sudo-password", "no\n"),
    );
    assert!(unasked.contains("use --ask-sudo-password"), "{unasked}");
    assert!(wrong.contains("the password is wrong"), "{wrong}");
    assert!(!host.exists("/root/x"));
    converge("--ask-sudo-password", PASSWORD);
    assert_eq!(host.read("/root/x"), "x");
}
