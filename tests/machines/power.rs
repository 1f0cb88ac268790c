//! Power cuts in the middle of an upgrade.

use std::ops::Range;
use std::process::Stdio;
use std::time::{Duration, Instant};

use kst_testkit::Project;
use kst_testkit::lab::Guest;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

/// Each file of the application is lines of `version N`.
const STATES: &str = r#"
let line = "version ${vars.version}\n"
let text = join([line for n in range(0, 200)], "")

user "app" { system = true }
dir "/srv/app/releases" { purge = true }
for n in range(0, 30) {
  file "/srv/app/releases/${vars.version}/${n}" { content = text, owner = "app" }
}
link "/srv/app/current" { target = "releases/${vars.version}" }
for n in range(0, 20) {
  file "/srv/app/etc/${n}.conf" { content = text, mode = "0640", group = "app" }
}
line "motd" { path = "/srv/app/motd", line = "version ${vars.version}", match = "^version", create = true }
ca "ca" { cert = "/srv/pki/ca.crt", key = "/srv/pki/ca.key" }
cert "app" { ca = ca["ca"], dns = ["v${vars.version}.example"], cert = "/srv/pki/app.crt", key = "/srv/pki/app.key" }
file "/srv/app/app.conf" { content = text }

exec "index" { shell = "head -n 1 /srv/app/app.conf >/srv/index; dd if=/dev/null of=/srv/index conv=notrunc,fsync", run_on = [file["/srv/app/app.conf"]] }
service "app" {
  running = true, enabled = true, restart_on = [file["/srv/app/app.conf"]]
  unit = {
    Service = { ExecStart = "/bin/sh -c 'head -n 1 /srv/app/app.conf >>/srv/starts; sync /srv/starts; exec sleep infinity'" }
    Install = { WantedBy = "multi-user.target" }
  }
}
"#;

/// Every path with its type, mode and owner, and the content of all but keys and certificates.
const DESCRIBE: &str = "cd /srv; find app pki index -printf '%p %y %m %u %g %l\\n' | sort
    find app index -type f | sort | xargs cat | uniq -c
    openssl verify -CAfile pki/ca.crt pki/app.crt; openssl x509 -in pki/app.crt -noout -ext subjectAltName";

/// For each file, its number of lines and of different lines.
const COUNT_LINES: &str = "cd /srv/app; find . -type f ! -name '.kst-*' -printf '%p %s\\n'
    cd ../pki; openssl x509 -noout -in app.crt && openssl pkey -noout -in app.key || echo the certificate 0";

/// Makes every sync by a process that sshd starts succeed without doing anything.
const DISABLE_SYNCS: &str = "mkdir /etc/systemd/system/ssh.service.d
    printf '[Service]\\nSystemCallFilter=~fsync:0 fdatasync:0 sync:0 syncfs:0\\n' >/etc/systemd/system/ssh.service.d/no.conf
    systemctl daemon-reload; systemctl restart ssh";

struct Upgrades {
    vm: Guest,
    project: Project,
    /// Has three digits, so all versions of a file have the same size.
    version: u32,
    /// What an undisturbed upgrade leaves, and how long it takes.
    described: String,
    duration: Duration,
}

impl Upgrades {
    fn new(preparation: &str) -> Self {
        let (vm, project) = super::guest();
        vm.sh(preparation);
        project.states(STATES);
        let mut upgrades = Self {
            vm,
            project,
            version: 700,
            described: String::new(),
            duration: Duration::ZERO,
        };
        upgrades.converge().unwrap();
        upgrades.version += 1;
        let start = Instant::now();
        upgrades.converge().unwrap();
        upgrades.duration = start.elapsed();
        upgrades.described = upgrades.describe();
        upgrades
    }

    fn setting(&self) -> String {
        format!("version={}", self.version)
    }

    fn converge(&self) -> Result<usize, String> {
        let report = self
            .project
            .report(&["converge", "vm", "--set", &self.setting()]);
        match report.code {
            0 => Ok(report.changed().len()),
            _ => Err(format!("the run failed: {report}")),
        }
    }

    fn describe(&self) -> String {
        self.vm.sh(DESCRIBE).replace(&self.version.to_string(), "N")
    }

    /// Cuts the power after this share of an upgrade's time. Gives the number of resources that the next run changes,
    /// or the promise that is broken.
    fn cut(&mut self, share: f64) -> Result<usize, String> {
        // On a slow machine, the kernel would write everything back by itself before the cut.
        self.vm
            .sh(": >/srv/starts; sync; echo 0 >/proc/sys/vm/dirty_writeback_centisecs");
        self.version += 1;
        let mut command = self
            .project
            .command(&["converge", "vm", "--set", &self.setting()]);
        let mut run = command.stdout(Stdio::null()).spawn().unwrap();
        std::thread::sleep(self.duration.mul_f64(share));
        self.vm.power_off();
        run.kill().unwrap();
        run.wait().unwrap();
        self.vm.power_on();

        let line = format!("version {}\n", self.version);
        for file in self.vm.sh(COUNT_LINES).lines() {
            let lines = if file.starts_with("./motd") { 1 } else { 200 };
            if !file.ends_with(&format!(" {}", lines * line.len())) {
                return Err(format!("a file is not whole: {file}"));
            }
        }
        let strange = self
            .vm
            .sh("grep -rlvax 'version [0-9]*' --exclude='.kst-*' /srv/app || true");
        if !strange.is_empty() {
            return Err(format!("a file is not whole: {strange}"));
        }

        // The boot starts the service too, which must not count as the restart that is owed.
        let starts = "until [ -s /srv/starts ] && pgrep -x sleep >/dev/null; do sleep 0.1; done; cat /srv/starts";
        let so_far = self.vm.sh(starts);
        let changed = self.converge()?;
        let mut others: Vec<_> = self
            .vm
            .sh(starts)
            .lines()
            .map(|start| format!("{start}\n"))
            .collect();
        others.remove(so_far.lines().count() - 1);
        if !others.contains(&line) {
            return Err(format!("the restart was lost: {others:?}"));
        }
        match self.describe() {
            described if described == self.described => Ok(changed),
            described => Err(format!(
                "the end is\n{described}and not\n{}",
                self.described
            )),
        }
    }
}

/// One instant in each fifteenth of these shares of the run's time.
fn cut_fifteen_times(seed: u8, shares: Range<f64>) {
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
    let (mut upgrades, mut left) = (Upgrades::new(""), Vec::new());
    for part in 0..15 {
        let within = f64::from(random.next_u32()) / f64::from(u32::MAX);
        let share = shares.start + (shares.end - shares.start) * (f64::from(part) + within) / 15.0;
        let cut = upgrades.cut(share);
        left.push(cut.unwrap_or_else(|broken| panic!("at {share:.2}: {broken}")));
    }
    println!(
        "an upgrade takes {:?}; changes left after each cut: {left:?}",
        upgrades.duration
    );
    let most = left.iter().max().unwrap();
    assert!(
        left.iter().any(|count| (1..*most).contains(count)),
        "no cut fell among the changes"
    );
}

#[test]
#[ignore = "second tier: run tests/run machines"]
fn a_power_cut_loses_nothing() {
    std::thread::scope(|scope| {
        scope.spawn(|| cut_fifteen_times(1, 0.1..1.1));
        // The files are written in this short part of the run.
        scope.spawn(|| cut_fifteen_times(2, 0.18..0.34));
    });
}

#[test]
#[ignore = "second tier: run tests/run machines"]
fn without_syncs_the_same_check_fails() {
    let mut upgrades = Upgrades::new(DISABLE_SYNCS);
    let mut cuts = [0.9, 0.8, 1.0, 0.7, 1.1].into_iter();
    let broken = cuts.find_map(|share| upgrades.cut(share).err());
    // Depending on the instant, the loss hits a managed file or one of kst's own records.
    let is_loss = |it: &String| it.contains("not whole") || it.contains("is damaged");
    assert!(broken.as_ref().is_some_and(is_loss), "{broken:?}");
}
