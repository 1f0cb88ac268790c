//! The SSH connection that kst has come through.

use std::net::IpAddr;

use kst_host::Command;
use kst_world::{Fetched, HostConnection, Observation, Touched};

/// sudo drops the variable, but a process further up still has it.
const FIND: &str = r#"process=$$
while [ "${process:-0}" -gt 1 ]; do
    tr '\0' '\n' 2>/dev/null </proc/$process/environ | grep '^SSH_CONNECTION=' && exit
    process=$(sed -n 's/^PPid:[[:space:]]*//p' /proc/$process/status)
done
exit 0"#;

/// The answer is none without SSH, and for a connection from the host itself, which no firewall stops.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct OwnLogin;

#[derive(Debug, Clone, Copy)]
pub struct Login {
    pub source: IpAddr,
    pub port: u16,
}

fn parse(printed: &str) -> Option<Login> {
    let [source, _, own, port] = printed
        .split_once('=')?
        .1
        .split_whitespace()
        .collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let address = source
        .split('%')
        .next()?
        .parse::<IpAddr>()
        .ok()?
        .to_canonical();
    (source != own && !address.is_loopback()).then_some(Login {
        source: address,
        port: port.parse().ok()?,
    })
}

impl Observation for OwnLogin {
    type Output = Option<Login>;

    async fn fetch(_: &[Self], connection: &HostConnection) -> Fetched<Option<Login>> {
        let printed = connection
            .run(Command::tool(["sh", "-c", FIND]), None)
            .await?
            .stdout;
        Ok(vec![Ok(parse(&String::from_utf8_lossy(&printed)))])
    }

    fn is_stale(&self, _: &Touched) -> bool {
        false
    }
}
