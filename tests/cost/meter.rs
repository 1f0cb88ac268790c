//! Counts what a run of kst needs beyond `ssh HOST true`.

use std::fs;
use std::process::Command;

use kst_testkit::lab::{Host, Lab, Lockstep};
use kst_testkit::{Outcome, Project, binary};

/// Two more ways to one host: the alias `slow` counts round trips, and `traced` starts sshd as a child of ssh.
pub struct Meter<'a> {
    host: &'a Host,
    lockstep: Lockstep,
}

impl<'a> Meter<'a> {
    pub fn of(host: &'a Host) -> Self {
        let (lab, name, lockstep) = (host.lab(), host.name(), Lockstep::to(host));
        let (address, port) = (lab.address(), lockstep.port());
        lab.configure_ssh(&format!(
            "Host slow\n HostName {address}\n Port {port}\n HostKeyAlias {name}"
        ));
        let sshd = host.command("/usr/sbin/sshd");
        let words: Vec<_> = sshd.get_args().map(|word| word.to_str().unwrap()).collect();
        lab.configure_ssh(&format!(
            "Host traced\n ProxyCommand nsenter {} -i\n HostKeyAlias {name}",
            words.join(" ")
        ));
        Meter { host, lockstep }
    }

    fn floor(&self, alias: &str) -> Command {
        let mut ssh = self.host.lab().command("ssh");
        ssh.arg("-F")
            .arg(self.host.lab().ssh_config())
            .args([alias, "true"]);
        ssh
    }

    /// Of a converge that must change nothing.
    pub fn round_trips(&self, project: &Project, arguments: &[&str]) -> u32 {
        let floor = self
            .lockstep
            .round_trips(|| _ = Outcome::of(&mut self.floor("slow"), b"").unwrap());
        let mut kst = project.command(&[&["converge", "slow"], arguments].concat());
        kst.env("KST_HEARTBEAT", "1h");
        self.lockstep
            .round_trips(|| assert_idle(Outcome::of(&mut kst, b"")))
            - floor
    }

    /// The programs that such a converge starts, on the controller and on the host, sorted.
    pub fn programs(&self, project: &Project, arguments: &[&str]) -> Vec<String> {
        let (outcome, mut programs) =
            self.trace(&project.command(&[&["converge", "traced"], arguments].concat()));
        assert_idle(outcome);
        let own = binary().file_name().unwrap().to_str().unwrap().to_owned();
        // The meter's own `ProxyCommand` makes kst run `ssh -G`, to learn which hosts share that proxy.
        for common in self
            .trace(&self.floor("traced"))
            .1
            .into_iter()
            .chain([own, "ssh".to_owned()])
        {
            programs.remove(
                programs
                    .iter()
                    .position(|program| *program == common)
                    .unwrap(),
            );
        }
        programs.sort();
        programs
    }

    fn trace(&self, command: &Command) -> (Outcome, Vec<String>) {
        let (outcome, calls) = under_strace(self.host.lab(), "execve", command);
        (outcome, calls.lines().filter_map(program).collect())
    }
}

/// The successful calls of a system call or a class of them, by a command and all that it starts.
pub fn under_strace(lab: &Lab, call: &str, command: &Command) -> (Outcome, String) {
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut strace = lab.command("strace");
    strace
        .args([
            "--follow-forks",
            "--seccomp-bpf",
            "--successful-only",
            "--trace",
            call,
            "--output",
        ])
        .arg(log.path());
    strace
        .arg("--decode-fds=path")
        .arg(command.get_program())
        .args(command.get_args());
    strace.envs(
        command
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    strace.current_dir(command.get_current_dir().unwrap_or("/".as_ref()));
    (
        Outcome::of(&mut strace, b""),
        fs::read_to_string(log.path()).unwrap(),
    )
}

fn program(line: &str) -> Option<String> {
    let path = line.split_once("execve(\"")?.1.split('"').next()?;
    let name = path.rsplit('/').next()?;
    Some(
        if name.starts_with("agent-") {
            "agent"
        } else {
            name
        }
        .to_owned(),
    )
}

#[track_caller]
fn assert_idle(outcome: Outcome) {
    let printed = outcome.unwrap();
    assert!(printed.contains(": 0 changed"), "{printed}");
}
