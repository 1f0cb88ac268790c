//! A cluster of `site.kst` on lab hosts or on guests, and the ways to judge it without kst.

use std::io::{BufRead, BufReader};
use std::net::Ipv4Addr;
use std::os::unix::fs::symlink;
use std::process::Stdio;
use std::time::Instant;

use kst_testkit::lab::{self, Guest, Host, Lab};
use kst_testkit::{Outcome, Project, Report, eventually};

pub const CONVERGE: [&str; 2] = ["converge", "all"];
pub const OLDER: &str = "older";
pub const NEWER: &str = "newer";
pub const ETCDCTL: &str = "etcdctl --cacert /etc/etcd/ca.crt --cert /etc/etcd/member.crt --key /etc/etcd/member.key \
                           --dial-timeout 1m --command-timeout 1m";

#[derive(Clone, Copy, PartialEq)]
pub enum On {
    Hosts,
    Guests,
}

enum Machine {
    Host(Host),
    Guest(Guest),
}

pub struct Site {
    pub lab: Lab,
    pub project: Project,
    pub on: On,
    /// By their names in the inventory. A later one replaces an earlier of its name.
    machines: Vec<(String, Ipv4Addr, Machine)>,
    _registry: Host,
}

/// A host with the images of `images.sh`, which only the user `lab` may pull.
fn registry(lab: &Lab) -> Host {
    let host = lab.host("registry");
    host.configure_podman();
    let hash = "crypt.crypt('s3cret', crypt.mksalt(crypt.METHOD_BLOWFISH, rounds=16))";
    host.sh(&format!(
        r#"python3 -W ignore -c "import crypt; print('lab:' + {hash})" >/logins"#
    ));
    host.serve_registry_with("auth: {htpasswd: {realm: lab, path: /logins}}");
    host.sh(&format!("LOGIN=lab:s3cret\n{}", include_str!("images.sh")));
    host
}

impl Site {
    /// Bare machines with these names, and the data for the older version of Kubernetes.
    pub fn new(on: On, names: &[&str]) -> Site {
        let lab = Lab::new();
        let project = Project::in_lab(&lab).with_args(&["--set", "registry_password=s3cret"]);
        project
            .states(include_str!("site.kst"))
            .file("admission.yaml", include_str!("admission.yaml"))
            .file("programs/.keep", "")
            .file(
                "group_vars/all/machines.yml",
                match on {
                    On::Hosts => include_str!("on_hosts.yml"),
                    On::Guests => include_str!("on_guests.yml"),
                },
            );
        symlink(lab::programs(), project.path("programs/etcd")).unwrap();
        let mut site = Site {
            _registry: registry(&lab),
            lab,
            project,
            on,
            machines: Vec::new(),
        };
        for which in [NEWER, OLDER] {
            let directory = format!("programs/{}", site.choose_version(which));
            symlink(programs(which), site.project.path(&directory)).unwrap();
        }
        names.iter().for_each(|name| site.boot(name));
        site
    }

    /// Gives the version.
    pub fn choose_version(&self, which: &str) -> String {
        let said = Outcome::of(
            self.lab
                .command(programs(which).join("kubelet"))
                .arg("--version"),
            b"",
        )
        .unwrap();
        let version = said.trim().trim_start_matches("Kubernetes v").to_owned();
        self.project.file(
            "group_vars/all/version.yml",
            format!("version: '{version}'"),
        );
        version
    }

    /// 3.5 in place of 3.4.
    pub fn choose_newer_etcd(&self) {
        let link = self.project.path("programs/etcd");
        std::fs::remove_file(&link).unwrap();
        symlink(lab::part("newer-etcd").join("usr/bin"), link).unwrap();
    }

    /// A bare machine, at an address of its own.
    pub fn boot(&mut self, name: &str) {
        let own = format!("machine{}", self.machines.len());
        let (address, machine) = match self.on {
            On::Hosts => {
                let host = self.lab.host(&own);
                host.sh(include_str!("host.sh"));
                (host.address(), Machine::Host(host))
            }
            On::Guests => {
                let guest = self.lab.node_guest(&own);
                // Emulation makes a timer and a switch between processes very expensive. Services inherit the slack.
                guest.sh("mountpoint -q /sys/kernel/debug || mount -t debugfs debugfs /sys/kernel/debug
                          cd /sys/kernel/debug/sched; echo NO_WAKEUP_PREEMPTION >features; echo none >preempt
                          echo 48000000 >latency_ns; echo 24000000 >min_granularity_ns
                          echo 20000000 >/proc/1/timerslack_ns");
                (guest.address(), Machine::Guest(guest))
            }
        };
        self.machines.push((name.into(), address, machine));
        self.sh(name, "echo nameserver 10.77.0.1 >/etc/resolv.conf");
    }

    pub fn power_off(&mut self, name: &str) {
        match &mut self.machines.iter_mut().rfind(|it| it.0 == name).unwrap().2 {
            Machine::Host(host) => host.power_off(),
            Machine::Guest(guest) => guest.power_off(),
        }
    }

    pub fn address(&self, name: &str) -> Ipv4Addr {
        self.machines.iter().rfind(|it| it.0 == name).unwrap().1
    }

    /// Each argument is a list of names.
    pub fn inventory(&self, masters: &str, nodes: &str, retired: &str) {
        let mut text = String::new();
        for (group, names) in [("masters", masters), ("nodes", nodes), ("retired", retired)] {
            text += &format!("[{group}]\n");
            for name in names.split_whitespace() {
                text += &format!("{name} ansible_host={}\n", self.address(name));
            }
        }
        self.project.file("inventory.ini", text);
    }

    #[track_caller]
    pub fn sh(&self, name: &str, script: &str) -> String {
        self.lab
            .ssh(
                &self.address(name).to_string(),
                &format!("set -e\n{script}"),
            )
            .unwrap()
    }

    /// Has [`Site::kubectl`] talk to this master, with its `admin.conf` as it is now.
    pub fn log_in(&self, master: &str) {
        let server = format!("{}:6443", self.address(master));
        let config = self
            .sh(master, "cat /etc/kubernetes/admin.conf")
            .replace("127.0.0.1:7443", &server);
        std::fs::write(self.lab.path().join("admin.conf"), config).unwrap();
    }

    /// `arguments` are for a shell.
    pub fn try_kubectl(&self, arguments: &str, input: &str) -> Outcome {
        let mut shell = self.lab.command("sh");
        let script = format!("\"$0\" --cache-dir \"$HOME\" {arguments}");
        shell.args(["-c", &script]).arg(lab::program("kubectl"));
        shell
            .env("KUBECONFIG", self.lab.path().join("admin.conf"))
            .env("HOME", self.lab.path());
        Outcome::of(&mut shell, input.as_bytes())
    }

    #[track_caller]
    pub fn kubectl(&self, arguments: &str) -> String {
        self.try_kubectl(arguments, "").unwrap()
    }

    /// One field of each item, with spaces between them.
    #[track_caller]
    pub fn get(&self, what: &str, path: &str) -> String {
        self.kubectl(&format!("get {what} -o 'jsonpath={{.items[*]{path}}}'"))
    }

    /// The members of etcd, by name, each with a `?` if it is a learner.
    pub fn members(&self, master: &str) -> String {
        let listing = self.sh(master, &format!("{ETCDCTL} member list"));
        let name = |line: &str| {
            format!(
                "{}{}",
                line.split(", ").nth(2).unwrap(),
                if line.ends_with("true") { "?" } else { "" }
            )
        };
        let mut names: Vec<_> = listing.lines().map(name).collect();
        names.sort();
        names.join(" ")
    }

    /// What changes whenever one of these units starts on one of these machines.
    pub fn starts(&self, names: &str, units: &str) -> Vec<String> {
        let ask = |name| self.sh(name, &format!("systemctl show -p InvocationID {units}"));
        names.split(' ').map(ask).collect()
    }

    /// A run that must succeed. Prints how long it took, and where the time went.
    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Report {
        let start = Instant::now();
        let report = self.project.report(&[arguments, &["--timings"]].concat());
        if report.code != 0 {
            let look = "export KUBECONFIG=/etc/kubernetes/admin.conf; kubectl get nodes,pods -A -o wide
                kubectl get events -A | tail -40; journalctl -n 40 -u kubelet -u kube-routes -u containerd";
            for master in ["m1", "m2"] {
                println!(
                    "{}",
                    self.lab.ssh(&self.address(master).to_string(), look).stdout
                );
            }
        }
        let report = report.ok();
        println!("kst {}: {:.1?}", arguments.join(" "), start.elapsed());
        for job in report.json["timings"]["slowest"]
            .as_array()
            .unwrap()
            .iter()
            .take(20)
        {
            let [start, length] =
                ["start_ms", "duration_ms"].map(|field| job[field].as_u64().unwrap() / 1000);
            println!(
                "  {length:>4} s from {start:>4} s on {}: {}",
                job["host"], job["ids"][0]
            );
        }
        report
    }

    /// Kills kst when its log has said `text` so many `times`, and waits until it has let go of the hosts.
    #[track_caller]
    pub fn kill_at(&self, arguments: &[&str], text: &str, times: usize) {
        let mut command = self.project.command(&[arguments, &["-v"]].concat());
        let report = self.project.scratch().join("killed run");
        let mut kst = command
            .stdin(Stdio::null())
            .stdout(std::fs::File::create(&report).unwrap())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let (mut log, mut seen) = (String::new(), 0);
        for line in BufReader::new(kst.stderr.take().unwrap())
            .lines()
            .map(Result::unwrap)
        {
            seen += usize::from(line.contains(text));
            log += &(line + "\n");
            if seen == times {
                kst.kill().unwrap();
                break;
            }
        }
        kst.wait().unwrap();
        let report = std::fs::read_to_string(report).unwrap();
        assert_eq!(seen, times, "kst ended before `{text}`\n{log}\n{report}");
        for (_, address, _) in &self.machines {
            let is_locked = "test -e /var/lib/kst/lock && ! flock -n /var/lib/kst/lock true";
            eventually("the lock is free", || {
                !self.lab.ssh(&address.to_string(), is_locked).success()
            });
        }
    }

    /// Does `work` while a client on `w1` calls the Service `web` and the API. No request may fail.
    pub fn serving(&mut self, what: &str, work: impl FnOnce(&mut Site)) {
        let (script, pause) = (
            include_str!("client.sh"),
            if self.on == On::Hosts { "0.2" } else { "4" },
        );
        self.sh("w1", &format!(
            "command -v curl || apt-get install -y curl; rm -f /run/client.*; cat >/run/client.sh <<'END'\n{script}END
             systemd-run --unit client -p StandardOutput=file:/run/client.log sh /run/client.sh {pause}"
        ));
        work(self);
        let log = self.sh("w1", "touch /run/client.stop; while systemctl -q is-active client; do sleep 1; done; cat /run/client.log");
        let (good, failed): (Vec<_>, Vec<_>) = log.lines().partition(|line| line.ends_with(" ok"));
        println!(
            "{what}: {} requests, {} failed",
            log.lines().count(),
            failed.len()
        );
        assert!(
            failed.is_empty() && good.len() > 10,
            "{what}: {} good, and {failed:#?}",
            good.len()
        );
    }
}

fn programs(which: &str) -> std::path::PathBuf {
    match which {
        OLDER => lab::part("older-kubernetes").join("bin"),
        _ => lab::programs().to_owned(),
    }
}
