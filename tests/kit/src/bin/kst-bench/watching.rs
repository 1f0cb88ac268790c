//! `kst watch` on a hundred hosts with systemd, each with 199 files and a service.

use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use kst_testkit::lab::{Host, Lab};
use kst_testkit::{Project, Watching};

use crate::measure::Table;

const HOSTS: usize = 100;
const FILES: usize = 199;
const IDLE_TIME: Duration = Duration::from_secs(30);

const STATES: &str = r#"
for n in range(0, 199) { file "/srv/${n}" { content = "declared" } }
service "app" { running = true, unit = { Service = { ExecStart = "/bin/sleep infinity" } } }
"#;

pub fn hundred_hosts(table: &mut Table) {
    let (lab, names) = (
        Lab::new(),
        Vec::from_iter((0..HOSTS).map(|n| format!("h{n}"))),
    );
    let (hosts, project) = (
        Vec::from_iter(names.iter().map(|name| lab.host(name))),
        Project::in_lab(&lab),
    );
    project
        .file("inventory.ini", names.join("\n"))
        .states(STATES);
    let watching = Watching::start(&project, &["all"]);
    let edit = |n: usize| {
        let path = hosts[n % HOSTS].path(&format!("/srv/{}", n / HOSTS % FILES));
        fs::write(&path, "edited").unwrap();
        move || fs::read(&path).unwrap() == b"declared"
    };

    let edits = (0..500).map(|n| time(|| edit(n)));
    table.row(
        "an edited file is repaired, 99th percentile of 500",
        percentile_99(edits),
        " ms",
        1000.0,
    );
    let stops = (0..2 * HOSTS).map(|n| time(|| stop_service(&hosts[n % HOSTS])));
    table.row(
        "a stopped service is started, 99th percentile of 200",
        percentile_99(stops),
        " ms",
        1000.0,
    );

    let wave = |number: usize| {
        Vec::from_iter((0..HOSTS).map(|n| edit(number * HOSTS + n)))
            .into_iter()
            .for_each(wait)
    };
    (5..15).for_each(wave);
    let before = resident_mebibytes(watching.pid());
    (15..115).for_each(wave);
    let after = resident_mebibytes(watching.pid());
    table.row(
        &format!("the controller's memory after 10,000 more repairs, from {before:.0} MiB"),
        after,
        " MiB",
        (before * 1.1).round(),
    );

    sleep(Duration::from_secs(5));
    let agent = "awk '{ sum += $1 } END { printf \"%.0f\", sum }' /proc/$(pgrep -f '[a]gent-[0-9a-f]')/task/*/schedstat";
    let agents = || {
        Vec::from_iter(
            hosts
                .iter()
                .map(|host| host.sh(agent).parse::<f64>().unwrap() / 1e9),
        )
    };
    let (agents_before, own_before) = (agents(), processor_seconds(watching.pid()));
    sleep(IDLE_TIME);
    let (own, share) = (
        processor_seconds(watching.pid()) - own_before,
        100.0 / IDLE_TIME.as_secs_f64(),
    );
    let busiest = agents()
        .iter()
        .zip(agents_before)
        .map(|(after, before)| after - before)
        .fold(0.0, f64::max);
    table.row(
        "the idle controller's share of a core",
        own * share,
        "%",
        1.0,
    );
    table.row("that of the busiest idle agent", busiest * share, "%", 1.0);
    assert!(
        watching
            .drain()
            .iter()
            .all(|event| event["event"] == "repaired")
    );
}

/// The time includes that of `systemctl stop`.
fn stop_service(host: &Host) -> impl Fn() -> bool + use<> {
    let link = host.path("/run/systemd/units/invocation:app.service");
    let old = fs::read_link(&link).unwrap();
    host.sh("systemctl stop app");
    move || fs::read_link(&link).is_ok_and(|new| new != old)
}

fn wait(is_repaired: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_repaired() {
        assert!(start.elapsed().as_secs() < 60, "nothing repairs it");
        sleep(Duration::from_millis(2));
    }
}

/// In milliseconds, from the start of the damage.
fn time<F: Fn() -> bool>(damage: impl FnOnce() -> F) -> f64 {
    let start = Instant::now();
    wait(damage());
    start.elapsed().as_secs_f64() * 1000.0
}

fn percentile_99(times: impl Iterator<Item = f64>) -> f64 {
    let mut times = Vec::from_iter(times);
    times.sort_by(f64::total_cmp);
    times[(times.len() * 99).div_ceil(100) - 1]
}

fn resident_mebibytes(pid: u32) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let kibibytes = status
        .split_once("VmRSS:")
        .unwrap()
        .1
        .split_whitespace()
        .next();
    kibibytes.unwrap().parse::<f64>().unwrap() / 1024.0
}

/// Of all its threads, by ticks of 10 ms.
fn processor_seconds(pid: u32) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    stat.split(' ')
        .skip(13)
        .take(2)
        .map(|ticks| ticks.parse::<f64>().unwrap() / 100.0)
        .sum()
}
