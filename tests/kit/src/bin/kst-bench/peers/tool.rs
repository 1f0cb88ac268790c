//! The tools that are compared, and how each is started. Their states are in `tests/peers`.

use super::case::{Place, Workload};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Tool {
    /// Logs in and does nothing.
    Floor,
    Kst,
    Ansible,
    Mitogen,
    Pyinfra,
    Salt,
    Puppet,
    Cfengine,
    /// Only copies: it takes part in first runs alone.
    Rsync,
}

/// Where the controller has `tests/peers`.
pub const STATES: &str = "/opt/peers";

/// Prints the version of each.
pub const VERSIONS: &str = "{
    dpkg-query -W -f '${Package} ${source:Upstream-Version}\n' \
        ansible-core ansible-mitogen puppet-agent cfengine3 rsync openssh-client
    for name in pyinfra salt; do basename /opt/$name/lib/*/site-packages/$name-*.dist-info .dist-info | tr - ' '; done
} | paste -sd, | sed 's/,/, /g'";

pub const PEERS: [Tool; 7] = [
    Tool::Ansible,
    Tool::Mitogen,
    Tool::Pyinfra,
    Tool::Salt,
    Tool::Puppet,
    Tool::Cfengine,
    Tool::Rsync,
];

impl Tool {
    /// For the command line.
    pub fn key(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn name(self) -> &'static str {
        match self {
            Tool::Floor => "ssh HOST true",
            Tool::Kst => "kst",
            Tool::Ansible => "Ansible",
            Tool::Mitogen => "Mitogen",
            Tool::Pyinfra => "pyinfra",
            Tool::Salt => "salt-ssh",
            Tool::Puppet => "puppet apply",
            Tool::Cfengine => "CFEngine",
            Tool::Rsync => "rsync",
        }
    }

    /// What it keeps on a host, and a first run must do without.
    pub fn leftovers(self) -> &'static str {
        match self {
            Tool::Kst => "/root/.cache/kst /var/lib/kst",
            Tool::Salt => "/var/tmp/.root_*_salt",
            _ => "",
        }
    }

    /// A script for the controller's `sh`.
    pub fn script(self, workload: Workload, size: usize, place: Place) -> String {
        let (name, targets) = (workload.name(), place.targets());
        let (spaced, listed) = (targets.join(" "), targets.join(","));
        let playbook = format!("ansible-playbook -i {listed}, -e size={size} {name}.yml");
        match self {
            Tool::Floor if targets.len() == 1 => format!("exec ssh {listed} true"),
            // As many at a time as kst's default.
            Tool::Floor => format!("printf '%s\\n' {spaced} | xargs -P 64 -I HOST ssh HOST true"),
            Tool::Kst => format!(
                "cd {STATES}/kst; exec kst converge -f {name}.kst --set size={size} {spaced}"
            ),
            Tool::Ansible => format!("cd {STATES}/ansible; exec {playbook}"),
            Tool::Mitogen => {
                format!("cd {STATES}/ansible; ANSIBLE_STRATEGY=mitogen_linear exec {playbook}")
            }
            Tool::Pyinfra => {
                // It first takes a list of hosts for the name of a file, and fails if that is too long.
                let inventory = format!("echo 'hosts = {targets:?}' >inventory.py");
                let pyinfra = format!(
                    "/opt/pyinfra/bin/pyinfra -y --data size={size} inventory.py {name}.py"
                );
                format!("cd {STATES}/pyinfra; {inventory}; exec {pyinfra}")
            }
            Tool::Salt => {
                let pattern = if targets.len() == 1 {
                    &listed
                } else {
                    "'node*'"
                };
                format!(
                    "exec /opt/salt/bin/salt-ssh -c {STATES}/salt {pattern} state.apply {name} 'pillar={{size: {size}}}'"
                )
            }
            Tool::Puppet => format!(
                "FACTER_size={size} exec puppet apply --no-report {STATES}/puppet/{name}.pp"
            ),
            Tool::Cfengine => {
                format!("SIZE={size} exec cf-agent --no-lock --file {STATES}/cfengine/{name}.cf")
            }
            Tool::Rsync => {
                format!("exec rsync -a --fsync /opt/{name}-{size}/ {listed}:/srv/{name}/")
            }
        }
    }
}
