//! firewalld's default zone: ports, and rich rules for those with a source.

use ipnet::IpNet;

use super::{Edit, Opening, Rules, Status, Store, query, text};
use crate::host::Command;
use crate::world::{Failure, Site};

const PROGRAM: &str = "firewall-cmd";
const NOT_RUNNING: i32 = 252;

pub async fn rules(site: &Site) -> Result<Rules, Failure> {
    let queries: [&[&str]; 2] = [&[PROGRAM, "--list-all"], &[PROGRAM, "--permanent", "--list-all"]];
    let (loaded, saved) = tokio::try_join!(query(site, queries[0]), query(site, queries[1]))?;
    let Some((loaded, saved)) = loaded.zip(saved) else { return Ok(Rules::none(Status::Missing)) };
    if loaded.code == NOT_RUNNING {
        return Ok(Rules::none(Status::Inactive));
    }
    let stores = vec![(Store::Loaded, parse(&text(PROGRAM, &loaded)?)), (Store::Saved, parse(&text(PROGRAM, &saved)?))];
    Ok(Rules { status: Status::Active, stores })
}

fn parse(zone: &str) -> Vec<Opening> {
    let lines = || zone.lines().map(str::trim);
    let ports = lines().filter_map(|line| line.strip_prefix("ports:")).flat_map(str::split_whitespace);
    let rich = lines().filter_map(|line| match *line.split('"').collect::<Vec<_>>() {
        ["rule family=", _, " source address=", source, " port port=", ports, " protocol=", protocol, " accept"] => {
            Opening::from_parts(ports, protocol, Some(source))
        }
        _ => None,
    });
    ports.filter_map(Opening::parse).chain(rich).collect()
}

pub fn command(edit: Edit, store: Store, Opening { ports, protocol, source }: &Opening) -> Command {
    let verb = if edit == Edit::Add { "add" } else { "remove" };
    let option = match source {
        None => format!("--{verb}-port={ports}/{protocol}"),
        Some(source) => {
            let family = if matches!(source, IpNet::V4(_)) { "ipv4" } else { "ipv6" };
            let target = format!("port port=\"{ports}\" protocol=\"{protocol}\"");
            format!("--{verb}-rich-rule=rule family=\"{family}\" source address=\"{source}\" {target} accept")
        }
    };
    Command::tool([PROGRAM]).args((store == Store::Saved).then_some("--permanent")).args([option])
}
