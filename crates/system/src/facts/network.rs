//! Interfaces, routes and name servers. BusyBox's `ip` prints no JSON, so its lines are read.

use serde_json::{Map, Value, json};

use super::detail::{Detail, rows};

pub const INTERFACES: Detail = Detail {
    name: "interfaces",
    script: "ip -o link; ip -o address",
    read: interfaces,
};

pub const ROUTES: Detail = Detail {
    name: "routes",
    script: "ip -o -4 route; echo ::/0; [ ! -e /proc/net/ipv6_route ] || ip -o -6 route",
    read: routes,
};

pub const DNS: Detail = Detail {
    name: "dns",
    script: "[ ! -e /etc/resolv.conf ] || cat /etc/resolv.conf",
    read: dns,
};

fn after<'a>(row: &[&'a str], key: &str) -> Option<&'a str> {
    row.iter().skip_while(|word| **word != key).nth(1).copied()
}

fn number_after(row: &[&str], key: &str) -> Option<i64> {
    after(row, key)?.parse().ok()
}

fn interfaces(text: &str) -> Result<Value, String> {
    // An address belongs to the interface with its number, whatever its label.
    let mut found = indexmap::IndexMap::new();
    for row in rows(text) {
        match row[..] {
            [number, _, "inet" | "inet6", address, ..] => {
                if let Some((_, _, addresses)) = found.get_mut(number) {
                    Vec::push(addresses, address);
                }
            }
            [number, name, flags, ..] if flags.starts_with('<') => {
                let name = name
                    .trim_end_matches(':')
                    .split('@')
                    .next()
                    .unwrap_or_default();
                let is_up = flags
                    .trim_matches(['<', '>'])
                    .split(',')
                    .any(|flag| flag == "UP");
                let link = json!({ "mac": after(&row, "link/ether"), "mtu": number_after(&row, "mtu"), "up": is_up });
                found.insert(number, (name, link, Vec::new()));
            }
            _ => {}
        }
    }
    let entries = found.into_values().map(|(name, mut link, addresses)| {
        link["addresses"] = json!(addresses);
        (name.to_owned(), link)
    });
    Ok(Map::from_iter(entries).into())
}

fn routes(text: &str) -> Result<Value, String> {
    let (mut everything, mut found) = ("0.0.0.0/0", Vec::new());
    for row in rows(text) {
        let destination = match row[..] {
            [next_family] => {
                everything = next_family;
                continue;
            }
            ["default", ..] => everything,
            [network, ..] if network.contains(['.', ':']) => network,
            // Such as `blackhole` and `unreachable`.
            _ => continue,
        };
        found.push(json!({
            "destination": destination,
            "gateway": after(&row, "via").map(|via| after(&row, "inet6").unwrap_or(via)),
            "interface": after(&row, "dev"),
            "metric": number_after(&row, "metric").unwrap_or(0),
        }));
    }
    Ok(found.into())
}

fn dns(text: &str) -> Result<Value, String> {
    let (mut servers, mut search) = (Vec::new(), Vec::new());
    for row in rows(text) {
        match &row[..] {
            ["nameserver", server, ..] => servers.push(*server),
            ["search" | "domain", domains @ ..] => search = domains.to_vec(),
            _ => {}
        }
    }
    Ok(json!({ "servers": servers, "search": search }))
}
