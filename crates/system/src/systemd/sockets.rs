//! Finding the sockets of a service that must restart with it, because they are to listen elsewhere.
//!
//! The others are left alone: they keep their clients through the restart, and journald's hold every service's output.

use kst_host::Command;
use kst_world::{Failure, HostConnection};

use super::state::show;
use super::{Activity, Manager, UnitName, UnitState};

/// Those of the sockets that are active.
pub(super) async fn active(
    connection: &HostConnection,
    manager: &Manager,
    sockets: &[UnitName],
) -> Result<Vec<UnitState>, Failure> {
    if sockets.is_empty() {
        return Ok(Vec::new());
    }
    let mut states = show(connection, manager, &Vec::from_iter(sockets)).await?;
    states.retain(|state| state.activity == Activity::Running);
    Ok(states)
}

/// `before` is how they stood before systemd read its units again.
pub(super) async fn outdated(
    connection: &HostConnection,
    manager: &Manager,
    before: &[UnitState],
) -> Result<Vec<UnitName>, Failure> {
    let mut outdated = Vec::new();
    for earlier in before {
        let now = UnitState::fetch(connection, manager, &earlier.id).await?;
        // Something else may have had systemd read them first.
        if now.listens != earlier.listens || !is_bound(connection, &now).await? {
            outdated.push(now.id);
        }
    }
    Ok(outdated)
}

/// Whether the kernel has each of the socket's ports and paths open. Where that cannot be told, it is taken to.
async fn is_bound(connection: &HostConnection, socket: &UnitState) -> Result<bool, Failure> {
    for listen in &socket.listens {
        let Some((address, sort @ ("(Stream)" | "(Datagram)"))) = listen.rsplit_once(' ') else {
            continue;
        };
        let port = address
            .rsplit_once(':')
            .and_then(|(_, port)| port.parse::<u16>().ok());
        let test = match port {
            _ if address.starts_with('/') => Command::tool(["test", "-S", address]),
            Some(port) => {
                let table = if sort == "(Stream)" {
                    "/proc/net/tcp"
                } else {
                    "/proc/net/udp"
                };
                // One that only listens has no remote address.
                Command::tool([
                    "grep",
                    "-qE",
                    &format!(":{port:04X} 0+:0000 "),
                    table,
                    &format!("{table}6"),
                ])
            }
            None => continue,
        };
        if connection
            .host
            .run(test, None)
            .await?
            .is_ok_and(|output| output.code != 0)
        {
            return Ok(false);
        }
    }
    Ok(true)
}
