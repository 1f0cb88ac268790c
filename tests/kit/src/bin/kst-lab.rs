//! `tests/run shell`: a lab to try states in, which lasts as long as a shell or a command.

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, fs};

use kst_testkit::lab::{self, Cluster, Lab};

const USAGE: &str =
    "usage: tests/run shell [--no-cluster] [HOST...] [--guests GUEST...] [-- COMMAND...]";

fn main() -> ExitCode {
    let mut arguments = env::args().skip(1);
    let mut names: Vec<String> = arguments.by_ref().take_while(|word| word != "--").collect();
    let mut command: Vec<OsString> = arguments.map(OsString::from).collect();
    let wants_cluster = names.extract_if(.., |word| word == "--no-cluster").count() == 0;
    let guests = match names.iter().position(|word| word == "--guests") {
        Some(flag) => names.drain(flag..).skip(1).collect(),
        None => Vec::new(),
    };
    if !names.iter().chain(&guests).all(|name| is_host_name(name)) {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    }
    if names.is_empty() {
        names = vec!["web1".into(), "web2".into()];
    }
    if command.is_empty() {
        command.push(env::var_os("SHELL").unwrap_or_else(|| "sh".into()));
    }

    let lab = Lab::new();
    let hosts: Vec<_> = names.iter().map(|name| lab.host(name)).collect();
    let guests: Vec<_> = guests.iter().map(|name| lab.node_guest(name)).collect();
    let cluster = wants_cluster.then(|| Cluster::builder().signer().start(&lab));
    let mut shell = lab.command(&command[0]);
    shell
        .args(&command[1..])
        .env("PATH", search_path(&lab))
        .env("KST_LAB", lab.path());
    for host in &hosts {
        eprintln!("{:<12} {}", host.name(), host.address());
    }
    for guest in &guests {
        eprintln!("{:<12} {}", guest.name(), guest.address());
    }
    if let Some(cluster) = &cluster {
        for host in &hosts {
            cluster.add_node(&host.name().to_lowercase());
            cluster.grant_admin(host);
            host.add_program("kubectl");
            host.add_program("helm");
        }
        shell.env("KUBECONFIG", cluster.kubeconfig());
        eprintln!("{:<12} {}", "cluster", cluster.server());
    }
    eprintln!(
        "Try `ssh {0}` or `kst converge {0}`. Leaving the shell removes the lab.",
        names[0]
    );

    match shell.status() {
        Ok(status) => status
            .code()
            .map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8)),
        Err(error) => {
            eprintln!("cannot run {}: {error}", command[0].display());
            ExitCode::FAILURE
        }
    }
}

fn is_host_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || "-.".contains(letter))
}

/// A `PATH` with kst, the lab's programs, and an ssh and scp that use the lab's configuration.
fn search_path(lab: &Lab) -> OsString {
    let inherited: Vec<PathBuf> =
        env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let wrappers = lab.path().join("bin");
    fs::create_dir(&wrappers).unwrap();
    for name in ["ssh", "scp"] {
        let mut candidates = inherited.iter().map(|directory| directory.join(name));
        let real = candidates
            .find(|path| path.is_file())
            .expect("OpenSSH is not on PATH");
        let script = format!(
            "#!/bin/sh\nexec '{}' -F '{}' \"$@\"\n",
            real.display(),
            lab.ssh_config().display()
        );
        fs::write(wrappers.join(name), script).unwrap();
        fs::set_permissions(wrappers.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let built = env::current_exe().unwrap().with_file_name("");
    env::join_paths(
        [wrappers, built, lab::programs().to_owned()]
            .into_iter()
            .chain(inherited),
    )
    .unwrap()
}
