//! `service`, `sysctl`, `kernel_module` and `firewall`, on lab hosts.

mod checking;
mod enabling;
mod firewall;
mod generators;
mod kernel;
mod plans;
mod reboot;
mod restarting;
mod starting;
mod units;
mod validating;

use kst_testkit::lab::{Host, Lab};
use kst_testkit::{Project, Report};

const HOST: &str = "web1";
const UNITS: &str = "/etc/systemd/system";

/// A daemon that adds a line to /srv/starts each time it starts, and to /srv/reloads each time it reloads.
const DAEMON: &str = "[Service]
ExecStart=/bin/sh -c 'echo >>/srv/starts; exec sleep infinity'
ExecReload=/bin/sh -c 'echo >>/srv/reloads'
[Install]
WantedBy=multi-user.target
";

/// A host with systemd, and a project to converge it from.
struct Server {
    host: Host,
    project: Project,
}

impl Server {
    fn new() -> Self {
        let lab = Lab::new();
        Self {
            host: lab.host(HOST),
            project: Project::in_lab(&lab),
        }
    }

    /// With [`DAEMON`] running as `app`, but not enabled.
    fn running_app() -> Self {
        let server = Self::new();
        server.install("app.service", DAEMON);
        server
            .host
            .sh("systemctl start app; until test -s /srv/starts; do sleep 0.01; done");
        server
    }

    /// Adds a unit as a package would.
    fn install(&self, name: &str, text: &str) {
        self.host
            .write(&format!("/lib/systemd/system/{name}"), text);
    }

    fn converge(&self, states: impl AsRef<str>) -> Report {
        self.project.states(states).converge(HOST)
    }

    /// Converges, and asserts that the plan was certain and true and that a second run has nothing to do.
    #[track_caller]
    fn settle(&self, states: impl AsRef<str>) -> Report {
        let (plan, converge) = self.project.states(states).settle(HOST);
        assert!(plan.uncertain().is_empty(), "{plan}");
        converge
    }

    fn property(&self, unit: &str, name: &str) -> String {
        self.host
            .sh(&format!(
                "systemctl show --value --property={name} '{unit}'"
            ))
            .trim()
            .to_owned()
    }

    fn enablement(&self, unit: &str) -> String {
        self.host
            .try_sh(&format!("systemctl is-enabled '{unit}'"))
            .stdout
            .trim()
            .to_owned()
    }

    /// How often [`DAEMON`] has started and reloaded.
    fn starts_and_reloads(&self) -> [usize; 2] {
        ["starts", "reloads"].map(|log| self.host.try_sh(&format!("cat /srv/{log}")).stdout.len())
    }
}
