//! Users and host names. A static program has no NSS, so this asks `getent`, and reads `/etc` where that is missing.

use std::net::IpAddr;
use std::time::Duration;

use super::call::Call;
use super::process::{Launcher, User};
use super::system::text;
use crate::{Channel, Command};

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Names<'a> {
    pub launcher: &'a Launcher,
    pub call: &'a Call,
}

impl Names<'_> {
    /// By name or by number.
    pub fn user(&self, wanted: &str) -> Option<User> {
        let table = self
            .getent("passwd", wanted)
            .or_else(|| text("/etc/passwd"))?;
        let mut user =
            table
                .lines()
                .find_map(|line| match line.split(':').collect::<Vec<_>>()[..] {
                    [name, _, uid, gid, _, home, ..] if name == wanted || uid == wanted => {
                        Some(User {
                            name: name.to_owned(),
                            uid: uid.parse().ok()?,
                            gid: gid.parse().ok()?,
                            groups: Vec::new(),
                            home: home.to_owned(),
                        })
                    }
                    _ => None,
                })?;
        let groups = self
            .ask(["id", "-G", "--", &user.name])
            .unwrap_or_else(|| user.gid.to_string());
        user.groups = groups
            .split_whitespace()
            .filter_map(|gid| gid.parse().ok())
            .collect();
        Some(user)
    }

    pub fn addresses(&self, name: &str) -> Vec<IpAddr> {
        if let Ok(address) = name.trim_matches(['[', ']']).parse() {
            return vec![address];
        }
        let address = |line: &str| line.split_whitespace().next()?.parse().ok();
        let mut found: Vec<IpAddr> = match self.getent("ahosts", name) {
            Some(table) => table.lines().filter_map(address).collect(),
            None => (text("/etc/hosts").unwrap_or_default().lines())
                .filter_map(|line| line.split('#').next())
                .filter(|line| {
                    line.split_whitespace()
                        .skip(1)
                        .any(|alias| alias.eq_ignore_ascii_case(name))
                })
                .filter_map(address)
                .collect(),
        };
        found.dedup();
        found
    }

    /// musl's `getent` takes `--` for a key, so a key that looks like an option cannot be asked for.
    fn getent(&self, database: &str, key: &str) -> Option<String> {
        if key.starts_with('-') {
            None
        } else {
            self.ask(["getent", database, key])
        }
    }

    fn ask<const N: usize>(&self, argv: [&str; N]) -> Option<String> {
        let command = Command {
            timeout: Some(LOOKUP_TIMEOUT),
            ..Command::tool(argv)
        };
        let mut answer = Vec::new();
        let keep = |channel, bytes: &[u8]| {
            if channel == Channel::Stdout {
                answer.extend_from_slice(bytes);
            }
        };
        let code = self.launcher.run(&command, None, self.call, keep).ok()?;
        (code == 0).then(|| String::from_utf8_lossy(&answer).into_owned())
    }
}
