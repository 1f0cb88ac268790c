//! Refusing a change that would keep kst from logging in again.

use ipnet::IpNet;
use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::Type;
use kst_system::firewall::{Login, Opening};
use kst_world::{Halt, View};

/// The sort of thing that a resource owns for each of its openings.
pub const RULE: &str = "the firewall rule";

pub fn attribute(schema: Schema) -> Schema {
    schema.optional(
        "lock_out",
        Type::Bool,
        "True allows a change that cuts off the address from which kst has logged in.",
    )
}

pub fn refusal(Login { source, port }: Login) -> Halt {
    Halt::failed(format!(
        "this would cut off kst's own connection, from {source} to port {port}; allow that in a `firewall`, or set `lock_out = true`"
    ))
}

/// Whether another resource, whose turn may be yet to come, admits the login at its own port or at one of these ranges.
pub fn is_declared_elsewhere(view: &View, login: Login, like: &[Opening]) -> bool {
    let networks =
        (1..=128).filter_map(|length| Some(Some(IpNet::new(login.source, length).ok()?.trunc())));
    let own_port = Opening::parse(&format!("{}/tcp", login.port));
    let mut candidates = networks.chain([None]).flat_map(|source| {
        like.iter().chain(&own_port).map(move |opening| Opening {
            source,
            ..opening.clone()
        })
    });
    candidates.any(|it| {
        it.admits(login) && view.declared((RULE, &it.to_string())) == Some(Ensure::Present)
    })
}
