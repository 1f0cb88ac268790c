//! firewalld's default zone: ports, and rich rules for those with a source.

use ipnet::IpNet;
use kst_host::Command;
use kst_world::{Failure, HostConnection};

use super::Opening;
use super::rules::{Edit, Rules, Status, Store, query, text};

const PROGRAM: &str = "firewall-cmd";
const OFFLINE_PROGRAM: &str = "firewall-offline-cmd";
const NOT_RUNNING: i32 = 252;

pub async fn rules(connection: &HostConnection) -> Result<Rules, Failure> {
    // Only the daemon or only the offline program can list the saved rules; one script spares a round trip.
    let script = format!(
        "{PROGRAM} --permanent --list-all || {{ [ $? = {NOT_RUNNING} ] && {OFFLINE_PROGRAM} --list-all; }}"
    );
    let queries: [&[&str]; 2] = [&[PROGRAM, "--list-all"], &["sh", "-c", &script]];
    let (loaded, saved) =
        tokio::try_join!(query(connection, queries[0]), query(connection, queries[1]))?;
    let Some((loaded, saved)) = loaded.zip(saved) else {
        return Ok(Rules::none(Status::Missing));
    };
    if loaded.code == NOT_RUNNING {
        let stores = vec![(Store::Offline, parse(&text(OFFLINE_PROGRAM, &saved)?))];
        return Ok(Rules {
            status: Status::Inactive,
            stores,
        });
    }
    let stores = vec![
        (Store::Loaded, parse(&text(PROGRAM, &loaded)?)),
        (Store::Saved, parse(&text(PROGRAM, &saved)?)),
    ];
    Ok(Rules {
        status: Status::Active,
        stores,
    })
}

pub fn parse(zone: &str) -> Vec<Opening> {
    let lines = || zone.lines().map(str::trim);
    let ports = lines()
        .filter_map(|line| line.strip_prefix("ports:"))
        .flat_map(str::split_whitespace);
    let rich = lines().filter_map(|line| match *line.split('"').collect::<Vec<_>>() {
        [
            "rule family=",
            _,
            " source address=",
            source,
            " port port=",
            ports,
            " protocol=",
            protocol,
            " accept",
        ] => Opening::from_parts(ports, protocol, Some(source)),
        _ => None,
    });
    ports.filter_map(Opening::parse).chain(rich).collect()
}

pub fn command(
    edit: Edit,
    store: Store,
    Opening {
        ports,
        protocol,
        source,
    }: &Opening,
) -> Command {
    let verb = if edit == Edit::Add { "add" } else { "remove" };
    let option = match source {
        None => format!("--{verb}-port={ports}/{protocol}"),
        Some(source) => {
            let family = if matches!(source, IpNet::V4(_)) {
                "ipv4"
            } else {
                "ipv6"
            };
            let target = format!("port port=\"{ports}\" protocol=\"{protocol}\"");
            format!(
                "--{verb}-rich-rule=rule family=\"{family}\" source address=\"{source}\" {target} accept"
            )
        }
    };
    match store {
        Store::Loaded => Command::tool([PROGRAM, &option]),
        Store::Saved => Command::tool([PROGRAM, "--permanent", &option]),
        Store::Offline => Command::tool([OFFLINE_PROGRAM, &option]),
    }
}
