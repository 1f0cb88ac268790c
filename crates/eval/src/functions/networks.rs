//! Functions on addresses and networks.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use kst_core::value::{Shapes, Type};

use super::function::{BOOL, Call, Function, STRING};
use crate::compute::{Fault, Outcome};

const NETWORK: (&str, Shapes) = ("network", Shapes::TEXT);

pub(super) const ALL: &[Function] = &[
    Function::new(
        "cidr_host",
        &[NETWORK, ("number", Shapes::INT)],
        || Type::Ip,
        cidr_host,
    )
    .doc("The address with that number in the network. A negative number counts from its end."),
    Function::new(
        "cidr_contains",
        &[NETWORK, ("address", Shapes::TEXT)],
        BOOL,
        cidr_contains,
    )
    .doc("Whether the address, or all of another network, lies in the network."),
    Function::new(
        "host_port",
        &[("host", Shapes::TEXT), ("port", Shapes::INT)],
        STRING,
        host_port,
    )
    .doc("`host:port`, with brackets around an IPv6 address."),
];

fn network(call: &Call) -> Outcome<IpNet> {
    let refuse = |_| {
        Fault::content("this is not a network")
            .blame(0)
            .help("write it as in \"10.96.0.0/12\"")
    };
    call.text(0).parse().map_err(refuse)
}

fn cidr_host(call: &mut Call) -> Outcome {
    let (network, number) = (network(call)?, call.int(1));
    let bits = |address: IpAddr| match address {
        IpAddr::V4(address) => u128::from(address.to_bits()),
        IpAddr::V6(address) => address.to_bits(),
    };
    let (first, last) = (bits(network.network()), bits(network.broadcast()));
    let distance = u128::from(number.unsigned_abs());
    let chosen = if number < 0 {
        last.checked_sub(distance - 1)
    } else {
        first.checked_add(distance)
    };
    let chosen = chosen.filter(|chosen| (first..=last).contains(chosen));
    let chosen = chosen.ok_or_else(|| {
        Fault::content(format!("{network} has no address number {number}")).blame(1)
    })?;
    call.string(match network {
        IpNet::V4(_) => Ipv4Addr::from_bits(chosen as u32).to_string(),
        IpNet::V6(_) => Ipv6Addr::from_bits(chosen).to_string(),
    })
}

fn cidr_contains(call: &mut Call) -> Outcome {
    let (network, text) = (network(call)?, call.text(1));
    let inner = text
        .parse::<IpNet>()
        .or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    let inner =
        inner.map_err(|_| Fault::content("this is neither an address nor a network").blame(1))?;
    Ok(network.contains(&inner).into())
}

fn host_port(call: &mut Call) -> Outcome {
    let (host, port) = (call.text(0), call.int(1));
    if u16::try_from(port).is_err() {
        return Err(Fault::content("a port lies between 0 and 65535").blame(1));
    }
    call.string(if host.parse::<Ipv6Addr>().is_ok() {
        format!("[{host}]:{port}")
    } else {
        format!("{host}:{port}")
    })
}
