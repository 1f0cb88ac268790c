//! What is measured.

use super::tool::Tool;

/// What the states declare; `tests/peers/judge.py` has the details.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Workload {
    /// Twenty resources for each unit of its size: packages, accounts, directories, files, lines, a link, a service.
    Server,
    Files,
    /// Each with a key and a kubeconfig.
    Certificates,
}

impl Workload {
    pub fn name(self) -> &'static str {
        match self {
            Workload::Server => "server",
            Workload::Files => "files",
            Workload::Certificates => "certificates",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// The controller itself.
    Local,
    /// One host with systemd.
    Near,
    /// The same host, over a link that delays.
    Far,
    /// The same host, over a link that counts round trips.
    Counted,
    Fleet(usize),
}

impl Place {
    pub fn targets(self) -> Vec<String> {
        match self {
            Place::Local => vec!["local".into()],
            Place::Near => vec!["near".into()],
            Place::Far => vec!["far".into()],
            Place::Counted => vec!["counted".into()],
            Place::Fleet(count) => (1..=count).map(|n| format!("node{n:03}")).collect(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Phase {
    First,
    Unchanged,
    OneChange,
}

impl Phase {
    pub const ALL: [Phase; 3] = [Phase::First, Phase::Unchanged, Phase::OneChange];
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Case {
    /// For the command line.
    pub name: &'static str,
    pub title: &'static str,
    pub workload: Workload,
    pub size: usize,
    pub place: Place,
    pub peers: &'static [Tool],
    /// A peer's run is ended after this many seconds.
    pub cap: u64,
}

/// Without it the slowest peers would take hours.
const CAP: u64 = 30;

const OVER_SSH: &[Tool] = &[Tool::Ansible, Tool::Mitogen, Tool::Pyinfra, Tool::Salt];
const AND_RSYNC: &[Tool] = &[
    Tool::Rsync,
    Tool::Ansible,
    Tool::Mitogen,
    Tool::Pyinfra,
    Tool::Salt,
];
const ON_THE_HOST: &[Tool] = &[Tool::Cfengine, Tool::Puppet];

pub const SERVER: Case = Case {
    name: "server",
    title: "typical server",
    workload: Workload::Server,
    size: 10,
    place: Place::Near,
    peers: OVER_SSH,
    cap: 300,
};
pub const LINK: Case = Case {
    name: "link",
    title: "typical server, 50 ms link",
    place: Place::Far,
    cap: CAP,
    ..SERVER
};
pub const FILES: Case = Case {
    name: "1000",
    title: "1,000 files",
    workload: Workload::Files,
    size: 1000,
    place: Place::Near,
    peers: AND_RSYNC,
    cap: CAP,
};
pub const MORE_FILES: Case = Case {
    name: "10000",
    title: "10,000 files",
    size: 10_000,
    ..FILES
};
pub const LOCAL: Case = Case {
    name: "local",
    title: "1,000 files on local",
    place: Place::Local,
    peers: ON_THE_HOST,
    ..FILES
};
pub const MORE_LOCAL: Case = Case {
    name: "local-10000",
    title: "10,000 files on local",
    size: 10_000,
    ..LOCAL
};
pub const CERTIFICATES: Case = Case {
    name: "pki",
    title: "100 certificates",
    workload: Workload::Certificates,
    size: 100,
    cap: CAP,
    ..SERVER
};
pub const FEW_HOSTS: Case = Case {
    name: "10-hosts",
    title: "10 files on 10 hosts",
    size: 10,
    place: Place::Fleet(10),
    peers: &[],
    ..FILES
};
pub const HOSTS: Case = Case {
    name: "100-hosts",
    title: "10 files on 100 hosts",
    place: Place::Fleet(100),
    peers: OVER_SSH,
    ..FEW_HOSTS
};

pub const ALL: [Case; 9] = [
    SERVER,
    LINK,
    FILES,
    MORE_FILES,
    LOCAL,
    MORE_LOCAL,
    CERTIFICATES,
    FEW_HOSTS,
    HOSTS,
];

impl Case {
    /// A tool that passes the cap in one phase is spared the later ones, so the unchanged run leads where it can.
    /// It cannot where each tool writes bytes of its own, or has yet to leave its helper on many hosts.
    pub fn phases(&self, tool: Tool) -> &'static [Phase] {
        match (tool, self.workload, self.place) {
            (Tool::Rsync, ..) => &[Phase::First],
            (_, Workload::Certificates, _) | (.., Place::Fleet(_)) => &Phase::ALL,
            _ => &[Phase::Unchanged, Phase::OneChange, Phase::First],
        }
    }

    /// What runs before each unchanged run of a tool, and how many times.
    pub fn baseline(&self, tool: Tool) -> Option<(Tool, usize)> {
        match (tool, self.place) {
            (Tool::Kst, Place::Local) => None,
            (Tool::Kst, _) => Some((Tool::Floor, 1)),
            (_, Place::Local) => Some((Tool::Kst, 5)),
            _ => None,
        }
    }

    /// Whether `other` is the same work, but less of it.
    pub fn outgrows(&self, other: &Case) -> bool {
        (self.workload, self.place) == (other.workload, other.place) && self.size > other.size
    }
}
