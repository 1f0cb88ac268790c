//! ufw's `allow` rules.

use kst_host::Command;
use kst_world::{Failure, HostConnection};

use super::Opening;
use super::rules::{Edit, Rules, Status, Store, query, text};

const PROGRAM: &str = "ufw";

pub async fn rules(connection: &HostConnection) -> Result<Rules, Failure> {
    let (status, added) = tokio::try_join!(
        query(connection, &[PROGRAM, "status"]),
        query(connection, &[PROGRAM, "show", "added"])
    )?;
    let Some((status, added)) = status.zip(added) else {
        return Ok(Rules::none(Status::Missing));
    };
    let status = if text(PROGRAM, &status)?.contains("Status: active") {
        Status::Active
    } else {
        Status::Inactive
    };
    Ok(Rules {
        status,
        stores: vec![(
            Store::Saved,
            text(PROGRAM, &added)?.lines().filter_map(parse).collect(),
        )],
    })
}

pub fn parse(line: &str) -> Option<Opening> {
    let words = line
        .strip_prefix("ufw allow ")?
        .split_whitespace()
        .take_while(|word| *word != "comment");
    match *words.collect::<Vec<_>>() {
        [target] => Opening::parse(target),
        [
            "from",
            source,
            "to",
            "any",
            "port",
            ports,
            "proto",
            protocol,
        ] => Opening::from_parts(ports, protocol, Some(source)),
        _ => None,
    }
}

pub fn command(
    edit: Edit,
    Opening {
        ports,
        protocol,
        source,
    }: &Opening,
) -> Command {
    let source = source.map_or_else(|| "any".to_owned(), |source| source.to_string());
    let (ports, protocol) = (ports.to_string().replace('-', ":"), protocol.to_string());
    let rule = [
        "allow", "from", &source, "to", "any", "port", &ports, "proto", &protocol,
    ];
    Command::tool([PROGRAM])
        .args((edit == Edit::Remove).then_some("delete"))
        .args(rule)
}
