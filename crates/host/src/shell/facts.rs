//! What the facts are worked out from, in one round trip.

use kst_agent::facts::{InterfaceAddress, RawFacts};
use kst_core::Facts;

use super::script::Line;
use super::worker::{Broken, Pool};
use crate::HostError;

pub async fn gather(pool: &Pool) -> Result<Result<Facts, HostError>, Broken> {
    let questions = [
        "ip -o -4 address show up",
        "text /etc/os-release /usr/lib/os-release",
        "uname -m",
        "uname -n",
        "text /etc/hosts",
        "text /proc/meminfo",
        "text /proc/net/route",
        "text /proc/net/if_inet6",
        "text /proc/stat",
        "init",
    ];
    let mut pooled = pool.acquire().await?;
    let mut records = pooled
        .worker
        .ask(questions.map(Line::new))
        .await?
        .into_iter();
    pooled.release();
    let addresses = match records
        .next()
        .unwrap_or_default()
        .trying("list", "the network addresses with `ip`")
    {
        Ok(printed) => printed,
        Err(error) => return Ok(Err(error)),
    };
    let mut next = || {
        String::from_utf8_lossy(&records.next().unwrap_or_default().printed)
            .trim()
            .to_owned()
    };
    let is_cpu = |line: &&str| {
        line.strip_prefix("cpu")
            .is_some_and(|rest| !rest.starts_with(' '))
    };
    let raw = RawFacts {
        ipv4: String::from_utf8_lossy(&addresses)
            .lines()
            .filter_map(interface_address)
            .collect(),
        os_release: next(),
        machine: next(),
        node_name: next(),
        hosts: next(),
        memory: next(),
        routes: next(),
        ipv6: next(),
        cpus: next().lines().filter(is_cpu).count() as i64,
        init: next(),
    };
    Ok(Ok(raw.facts()))
}

/// `2: eth0    inet 10.0.0.5/24 brd …`
fn interface_address(line: &str) -> Option<InterfaceAddress> {
    let [_, interface, "inet", network, ..] = line.split_whitespace().collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let (address, prefix) = network.split_once('/').unwrap_or((network, "32"));
    Some(InterfaceAddress {
        interface: interface.to_owned(),
        address: address.parse().ok()?,
        prefix: prefix.parse().ok()?,
    })
}
