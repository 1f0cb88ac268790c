//! The usual queries of `ansible.utils.ipaddr` and its relatives.

use std::net::IpAddr;

use ipnet::{IpAdd, IpNet};
use minijinja::Value;

use crate::call::{Call, Plugin};
use crate::marker::{Result, invalid};
use crate::objects::{is_list, list};

pub const ALL: &[Plugin] = &[
    ("ipaddr", "query", |call| each(call, |_| true)),
    ("ipv4", "query", |call| each(call, IpAddr::is_ipv4)),
    ("ipv6", "query", |call| each(call, IpAddr::is_ipv6)),
    ("ipwrap", "", |call| {
        let wrap = |value: &Value| match Address::parse(value) {
            Some(it) if it.net.addr().is_ipv6() && it.has_prefix => {
                format!("[{}]/{}", it.net.addr(), it.net.prefix_len()).into()
            }
            Some(it) if it.net.addr().is_ipv6() => format!("[{}]", it.net.addr()).into(),
            _ => value.clone(),
        };
        Ok(if is_list(&call.subject) {
            list(call.items()?.iter().map(wrap))
        } else {
            wrap(&call.subject)
        })
    }),
];

struct Address {
    net: IpNet,
    has_prefix: bool,
}

impl Address {
    fn parse(value: &Value) -> Option<Self> {
        let text = value.as_str()?;
        let net = match text.split_once('/') {
            None => text.parse::<IpAddr>().ok()?.into(),
            Some((address, mask)) => match mask.parse() {
                Ok(mask) => IpNet::with_netmask(address.parse().ok()?, mask).ok()?,
                Err(_) => text.parse().ok()?,
            },
        };
        Some(Self {
            net,
            has_prefix: text.contains('/'),
        })
    }

    fn nth(&self, index: i64) -> Option<IpAddr> {
        let last = u128::MAX
            .checked_shr(128 - u32::from(self.net.max_prefix_len() - self.net.prefix_len()))
            .unwrap_or(0);
        let offset = if index < 0 {
            last.checked_sub(u128::from(index.unsigned_abs() - 1))?
        } else {
            index as u128
        };
        (offset <= last).then(|| match self.net.network() {
            IpAddr::V4(first) => first.saturating_add(offset as u32).into(),
            IpAddr::V6(first) => first.saturating_add(offset).into(),
        })
    }

    fn answer(&self, query: &str) -> Result {
        let net = self.net;
        let host_bits = net.max_prefix_len() - net.prefix_len();
        let is_network = host_bits > 0 && net.addr() == net.network();
        let only_if =
            |holds: bool, answer: &dyn ToString| Value::from(holds.then(|| answer.to_string()));
        let written = if self.has_prefix {
            net.to_string()
        } else {
            net.addr().to_string()
        };
        Ok(match query {
            "" => written.into(),
            "bool" => true.into(),
            "address" | "ip" => only_if(!is_network || host_bits == 1, &net.addr()),
            "host" | "host/prefix" | "address/prefix" if query == "host" || host_bits > 0 => {
                only_if(!is_network || host_bits == 1, &net)
            }
            "host/prefix" | "address/prefix" => ().into(),
            "net" => only_if(is_network, &net),
            "subnet" | "network/prefix" => net.trunc().to_string().into(),
            "network" => net.network().to_string().into(),
            "netmask" => net.netmask().to_string().into(),
            "hostmask" => net.hostmask().to_string().into(),
            "broadcast" => only_if(host_bits > 1, &net.broadcast()),
            "cidr" => net.to_string().into(),
            "prefix" => net.prefix_len().into(),
            "size" => 1_u128
                .checked_shl(host_bits.into())
                .unwrap_or(u128::MAX)
                .into(),
            "version" => if net.addr().is_ipv4() { 4 } else { 6 }.into(),
            _ => match (query.parse::<i64>(), Self::parse(&query.into())) {
                (Ok(_), _) if host_bits == 0 => written.into(),
                (Ok(index), _) => self.nth(index).map_or(false.into(), |it| {
                    format!("{it}/{}", net.prefix_len()).into()
                }),
                (_, Some(outer)) => only_if(outer.net.contains(&net.trunc()), &written),
                _ => return Err(invalid(format!("kst has no `ipaddr` query `{query}`"))),
            },
        })
    }
}

/// The answer for one value, or those for a list's items that have one.
fn each(call: &Call, fits: fn(&IpAddr) -> bool) -> Result {
    let query = call.text_or("query", "")?;
    let answer = |value: &Value| match Address::parse(value).filter(|it| fits(&it.net.addr())) {
        Some(address) => address.answer(&query),
        None => Ok(false.into()),
    };
    if !is_list(&call.subject) {
        return answer(&call.subject);
    }
    let answers = call
        .items()?
        .iter()
        .map(answer)
        .collect::<Result<Vec<_>>>()?;
    Ok(list(answers.into_iter().filter(Value::is_true)))
}
