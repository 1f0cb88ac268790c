//! Functions on addresses and networks.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use kst_core::value::{Shapes, Type};

use super::function::{BOOL, Call, Function, INT, STRING};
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
        "cidr_subnet",
        &[NETWORK, ("prefix", Shapes::INT), ("number", Shapes::INT)],
        || Type::Cidr,
        cidr_subnet,
    )
    .doc("The subnet with that number, among those of the network that have this prefix length."),
    Function::new("cidr_prefix", &[NETWORK], INT, |call| {
        Ok(i64::from(network(call)?.prefix_len()).into())
    })
    .doc("The prefix length."),
    Function::new(
        "cidr_netmask",
        &[NETWORK],
        || Type::Ip,
        |call| call.string(network(call)?.netmask().to_string()),
    )
    .doc("The mask, such as `255.255.255.0`."),
    Function::new(
        "ip_add",
        &[("address", Shapes::TEXT), ("number", Shapes::INT)],
        || Type::Ip,
        ip_add,
    )
    .doc("The address that many further on, or further back."),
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
    call.string(with_bits(network.addr(), chosen).to_string())
}

fn bits(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => u128::from(address.to_bits()),
        IpAddr::V6(address) => address.to_bits(),
    }
}

/// An address of the same family.
fn with_bits(family: IpAddr, bits: u128) -> IpAddr {
    match family {
        IpAddr::V4(_) => Ipv4Addr::from_bits(bits as u32).into(),
        IpAddr::V6(_) => Ipv6Addr::from_bits(bits).into(),
    }
}

fn cidr_subnet(call: &mut Call) -> Outcome {
    let (network, prefix, number) = (network(call)?, call.int(1), call.int(2));
    let (shortest, longest) = (
        i64::from(network.prefix_len()),
        i64::from(network.max_prefix_len()),
    );
    if !(shortest..=longest).contains(&prefix) {
        return Err(Fault::content(format!(
            "a subnet of {network} has a prefix length from {shortest} to {longest}"
        ))
        .blame(1));
    }
    let exists = |number: &u128| number.unbounded_shr((prefix - shortest) as u32) == 0;
    let Some(place) = u128::try_from(number).ok().filter(exists) else {
        return Err(Fault::content(format!(
            "{network} has no subnet number {number} with /{prefix}"
        ))
        .blame(2));
    };
    let first = bits(network.network()) | place.unbounded_shl((longest - prefix) as u32);
    call.string(format!("{}/{prefix}", with_bits(network.addr(), first)))
}

fn ip_add(call: &mut Call) -> Outcome {
    let address = call
        .text(0)
        .parse()
        .map_err(|_| Fault::content("this is not an address").blame(0))?;
    match bits(address).checked_add_signed(call.int(1).into()) {
        Some(sum) if bits(with_bits(address, sum)) == sum => {
            call.string(with_bits(address, sum).to_string())
        }
        _ => Err(Fault::content("there is no such address").blame(1)),
    }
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
