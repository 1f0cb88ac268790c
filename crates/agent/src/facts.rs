//! From what a back end reads on a host to its facts. Pure.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use kst_base::{Facts, OsFacts};

/// Interfaces that container runtimes and cluster networks make, by the start of their names.
const CONTAINER_INTERFACES: [&str; 21] = [
    "docker",
    "podman",
    "nerdctl",
    "cni",
    "veth",
    "virbr",
    "lxc",
    "lxdbr",
    "incusbr",
    "flannel",
    "cali",
    "tunl",
    "vxlan.calico",
    "vxlan-v6.calico",
    "wireguard.cali",
    "cilium",
    "weave",
    "kube-",
    "nodelocaldns",
    "antrea",
    "ovn-k8s",
];

const FAMILIES: [(&str, &[&str]); 6] = [
    ("debian", &["debian", "ubuntu"]),
    ("flatcar", &["flatcar", "coreos"]),
    ("redhat", &["rhel", "fedora", "centos", "amzn"]),
    ("suse", &["suse", "opensuse", "sles"]),
    ("alpine", &["alpine"]),
    ("arch", &["arch"]),
];

/// What the facts are worked out from. A file that is missing is empty.
#[derive(Debug, Default)]
pub struct RawFacts {
    pub os_release: String,
    pub machine: String,
    pub node_name: String,
    /// `/etc/hosts`
    pub hosts: String,
    /// `/proc/meminfo`
    pub memory: String,
    /// `/proc/net/route`
    pub routes: String,
    /// `/proc/net/if_inet6`
    pub ipv6: String,
    /// Of the interfaces that are up, in the kernel's order.
    pub ipv4: Vec<InterfaceAddress>,
    pub cpus: i64,
    pub init: String,
}

#[derive(Debug)]
pub struct InterfaceAddress {
    pub interface: String,
    pub address: Ipv4Addr,
    pub prefix: u32,
}

impl RawFacts {
    pub fn facts(&self) -> Facts {
        let ipv4 = self
            .ipv4
            .iter()
            .filter(|own| !own.address.is_loopback() && !own.address.is_link_local());
        let mut addresses: Vec<IpAddr> = (ipv4
            .map(|own| (own.interface.as_str(), own.address.into())))
        .chain(self.ipv6.lines().filter_map(permanent_ipv6))
        .filter_map(|(interface, address)| (!serves_containers(interface)).then_some(address))
        .collect();
        addresses.sort();
        addresses.dedup();
        let default_address = self.route_source().or(addresses.first().copied());
        let hostname = self.node_name.split('.').next().unwrap_or_default();
        let kibibytes = self
            .memory
            .lines()
            .find_map(|line| line.strip_prefix("MemTotal:")?.split_whitespace().next());
        Facts {
            os: self.os(),
            arch: self.machine.clone(),
            hostname: hostname.to_owned(),
            fqdn: self.fqdn().to_owned(),
            addresses: addresses.iter().map(IpAddr::to_string).collect(),
            default_address: default_address
                .unwrap_or(Ipv4Addr::LOCALHOST.into())
                .to_string(),
            cpus: self.cpus.max(1),
            memory: kibibytes
                .and_then(|number| number.parse::<i64>().ok())
                .unwrap_or(0)
                .saturating_mul(1024),
            init: self.init.trim().to_owned(),
            details: Vec::new(),
        }
    }

    fn os(&self) -> OsFacts {
        let field = |name: &str| {
            let value = self
                .os_release
                .lines()
                .rev()
                .find_map(|line| line.trim().strip_prefix(name)?.strip_prefix('='));
            value.unwrap_or_default().trim_matches(['"', '\''])
        };
        let id = Some(field("ID"))
            .filter(|id| !id.is_empty())
            .unwrap_or("linux");
        let family = (std::iter::once(id).chain(field("ID_LIKE").split_whitespace()))
            .find_map(|like| FAMILIES.iter().find(|(_, members)| members.contains(&like)))
            .map_or(id, |(family, _)| family);
        OsFacts {
            family: family.to_owned(),
            id: id.to_owned(),
            version: field("VERSION_ID").to_owned(),
            codename: field("VERSION_CODENAME").to_owned(),
        }
    }

    /// Asks no name server: one that is down would stall every run, and one that is up can change its mind.
    fn fqdn(&self) -> &str {
        let own = self.node_name.as_str();
        let qualifies = |name: &&str| {
            name.split_once('.')
                .is_some_and(|(first, _)| first.eq_ignore_ascii_case(own))
        };
        let lines = self.hosts.lines().filter_map(|line| line.split('#').next());
        lines
            .flat_map(|line| line.split_whitespace().skip(1))
            .find(qualifies)
            .unwrap_or(own)
    }

    /// On the interface of the best default route, the address that shares a network with the gateway, else the first.
    fn route_source(&self) -> Option<IpAddr> {
        let defaults = self.routes.lines().filter_map(|line| {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                [
                    interface,
                    "00000000",
                    gateway,
                    _,
                    _,
                    _,
                    metric,
                    "00000000",
                    ..,
                ] => Some((
                    metric.parse::<u32>().ok()?,
                    interface,
                    u32::from_be(u32::from_str_radix(gateway, 16).ok()?),
                )),
                _ => None,
            }
        });
        let (_, interface, gateway) = defaults.min_by_key(|(metric, ..)| *metric)?;
        let mut candidates = self.ipv4.iter().filter(|own| own.interface == interface);
        let near = candidates
            .clone()
            .find(|own| (own.address.to_bits() ^ gateway).leading_zeros() >= own.prefix);
        near.or(candidates.next()).map(|own| own.address.into())
    }
}

fn serves_containers(interface: &str) -> bool {
    let docker_network =
        |id: &str| id.len() == 12 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    CONTAINER_INTERFACES
        .iter()
        .any(|start| interface.starts_with(start))
        || interface.strip_prefix("br-").is_some_and(docker_network)
}

fn permanent_ipv6(line: &str) -> Option<(&str, IpAddr)> {
    const TEMPORARY_OR_DUPLICATE: u32 = 0x01 | 0x08;
    let [address, _, _, scope, flags, interface] = line.split_whitespace().collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let address = Ipv6Addr::from_bits(u128::from_str_radix(address, 16).ok()?);
    let is_permanent =
        scope == "00" && u32::from_str_radix(flags, 16).ok()? & TEMPORARY_OR_DUPLICATE == 0;
    is_permanent.then_some((interface, address.into()))
}
