//! Runs against lab hosts, over SSH.

use std::fs::File;
use std::io::Write;
use std::time::Duration;

use kst_testkit::Project;
use kst_testkit::lab::{self, Host, Lab};

use crate::measure::{Cost, Table, in_turn, once};

fn host() -> (Lab, Host, Project) {
    let lab = Lab::new();
    let (host, project) = (lab.light_host("h"), Project::in_lab(&lab));
    (lab, host, project)
}

fn converge(project: &Project, target: &str, summary: &str) -> Cost {
    once(&mut project.command(&["converge", target]), 0, summary)
}

pub fn unchanged_tree(table: &mut Table) {
    let (_lab, host, project) = host();
    for n in 0..10_000 {
        project.file(
            &format!("tree/{}/{n}", n % 100),
            format!("{n}\n").repeat(200),
        );
    }
    project.states(r#"tree "/srv/tree" { source = "tree", purge = true }"#);
    converge(&project, "h", "h: 1 changed");
    assert_eq!(host.sh("find /srv/tree -type f | wc -l"), "10000\n");
    let [kst] = in_turn(
        5,
        [&|| converge(&project, "h", "h: 0 changed, 1 unchanged")],
    );
    table.row(
        "an unchanged `tree` of 10,000 files",
        kst.milliseconds,
        " ms",
        1000.0,
    );
}

pub fn large_source(table: &mut Table) {
    let (_lab, host, project) = host();
    let mut source = File::create(project.path("large")).unwrap();
    source
        .write_all(b"the rest is a hole")
        .and_then(|()| source.set_len(2 << 30))
        .unwrap();
    project.states(
        r#"
        file "/srv/large" { source = "large" }
        exec "peak" { shell = 'grep -q agent- /proc/$PPID/cmdline && grep VmHWM /proc/$PPID/status > /peak', always = true }
        "#,
    );
    let kst = converge(&project, "h", "h: 2 changed");
    assert_eq!(host.sh("stat -c %s /srv/large"), "2147483648\n");
    let kibibytes: f64 = host
        .read("/peak")
        .split_whitespace()
        .nth(1)
        .unwrap()
        .parse()
        .unwrap();
    table.row(
        "the controller's memory for a `source` of 2 GiB",
        kst.mebibytes,
        " MiB",
        64.0,
    );
    table.row(
        "the agent's memory for that",
        kibibytes / 1024.0,
        " MiB",
        64.0,
    );
}

pub fn new_certificates(table: &mut Table) {
    let (_lab, host, project) = host();
    project.states(
        r#"
        ca "ca" { cert = "/pki/ca.crt", key = "/pki/ca.key" }
        for n in range(0, 1000) { cert "c${n}" { ca = ca["ca"], cert = "/pki/${n}.crt", key = "/pki/${n}.key" } }
        "#,
    );
    let fresh = || {
        host.sh("rm -rf /pki");
        converge(&project, "h", "h: 1001 changed")
    };
    let [kst] = in_turn(3, [&fresh]);
    table.row(
        "1,000 new ECDSA certificates",
        kst.milliseconds,
        " ms",
        5000.0,
    );
}

/// kst watches a service that it has started for a second.
pub fn parallel_jobs(table: &mut Table) {
    let lab = Lab::new();
    let (host, project) = (lab.host("h"), Project::in_lab(&lab));
    host.sh("for n in $(seq 0 7); do
        printf '[Service]\\nExecStart=/bin/sleep infinity\\n' >/etc/systemd/system/job$n.service
    done
    systemctl daemon-reload");
    let commands = r#"for n in range(0, 8) {
        let path = "/srv/job${n}"
        exec "job${n}" { shell = "sleep 1; touch ${path}", creates = path, touches = [path] }
    }"#;
    let services = r#"for n in range(0, 8) { service "job${n}" { running = true } }"#;
    for (case, states, reset) in [
        (
            "eight commands of a second, with `touches`",
            commands,
            "rm -f /srv/job?",
        ),
        (
            "eight services, each watched for a second",
            services,
            "systemctl stop 'job?.service'",
        ),
    ] {
        project.states(states);
        let fresh = || {
            host.sh(reset);
            converge(&project, "h", "h: 8 changed")
        };
        let [kst] = in_turn(3, [&fresh]);
        table.row(case, kst.milliseconds, " ms", 2000.0);
    }
}

pub fn hundred_hosts(table: &mut Table) {
    let lab = Lab::new();
    let _hosts = lab.light_hosts(100);
    let project = Project::in_lab(&lab);
    project.file("inventory.ini", "node[001:100]\n").states(
        r#"
        on "node100" { ca "ca" { cert = "/pki/ca.crt", key = "/pki/ca.key" } }
        cert "own" { ca = ca["ca"] at "node100", dns = [facts.hostname], cert = "/pki/own.crt", key = "/pki/own.key" }
        "#,
    );
    let runs = [
        converge(&project, "all", "node099: 1 changed"),
        converge(&project, "all", "node099: 0 changed"),
    ];
    let case = format!(
        "the controller's memory for 100 hosts with certificates (new in {:.1} s, unchanged in {:.1} s)",
        runs[0].milliseconds / 1000.0,
        runs[1].milliseconds / 1000.0
    );
    table.row(
        &case,
        runs[0].mebibytes.max(runs[1].mebibytes),
        " MiB",
        300.0,
    );
}

pub fn command_on_hundred_hosts(table: &mut Table) {
    let lab = Lab::new();
    let (_hosts, project) = (lab.light_hosts(100), Project::in_lab(&lab));
    project.file("inventory.ini", "node[001:100]\n");
    let with_kst = || {
        once(
            &mut project.command(&["run", "all", "--", "uname", "-n"]),
            0,
            "100 ok",
        )
    };
    let with_ssh = || {
        let script = r#"seq -f node%03g 100 | xargs -P 64 -I HOST ssh -nF "$0" HOST uname -n"#;
        once(
            lab.command("sh").args(["-c", script]).arg(lab.ssh_config()),
            0,
            "node100",
        )
    };
    let first = with_kst().milliseconds / 1000.0;
    let [kst, ssh] = in_turn(5, [&with_kst, &with_ssh]);
    let case = format!(
        "`kst run` on 100 hosts against ssh, 64 at a time (the first run, with uploads, takes {first:.1} s)"
    );
    table.ratio(&case, kst, ssh, 1.3);
}

pub fn unchanged_cluster(table: &mut Table) {
    const MASTERS: [&str; 3] = ["m1", "m2", "m3"];
    let lab = Lab::new().on_disk();
    let hosts = lab.hosts(MASTERS);
    let project =
        Project::in_lab(&lab).with_args(&["--set", "cluster.stopped=[kubelet, kube-proxy]"]);
    project.copy("states/control-plane");
    std::os::unix::fs::symlink(lab::programs(), project.path("programs")).unwrap();
    converge(&project, "masters", "m3: ");
    // Writing the programs out and starting the controllers belong to the first run.
    hosts
        .iter()
        .for_each(|host| _ = host.sh("sync -f /usr/local/bin"));
    std::thread::sleep(Duration::from_secs(20));
    let unchanged = || converge(&project, "masters", "m3: 0 changed");
    // Each run reads every byte of the programs, so the least that it can cost is a login and their digests.
    let hashing = || {
        let script =
            r#"for host; do ssh -F "$0" "$host" 'sha256sum /usr/local/bin/*' & done; wait"#;
        once(
            lab.command("sh")
                .args(["-c", script])
                .arg(lab.ssh_config())
                .args(MASTERS),
            0,
            "kube-apiserver",
        )
    };
    let [base, kst] = in_turn(7, [&hashing, &unchanged]);
    table.ratio(
        "an unchanged control plane on three hosts, against `sha256sum` of its programs over ssh",
        kst,
        base,
        1.5,
    );
}
