//! The few settings of the user's ssh configuration that kst depends on.
//!
//! Only ssh can work them out, but `ssh -G` costs a tenth of a login. So it is asked only if the configuration might
//! mention one of them.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::process::cannot_start;
use super::stderr::one_line;
use crate::{Access, LinkError, SshRoute};

/// The starts of their names.
const OF_INTEREST: [&str; 10] = [
    "connecttimeout",
    "serveralive",
    "loglevel",
    "remotecommand",
    "forkafterauthentication",
    "sessiontype",
    "stdinnull",
    "proxyjump",
    "proxycommand",
    "include",
];

const SYSTEM_DIRECTORIES: [&str; 2] = ["/etc/ssh", "/usr/etc/ssh"];
const DEEPEST_INCLUDE: usize = 3;

/// As `ssh -G` prints them; empty if none is set.
#[derive(Default)]
pub struct Settings(String);

impl Settings {
    pub async fn of(route: &SshRoute, access: &Access) -> Result<Self, LinkError> {
        if route.options.chunks(2).all(is_plain_option) && is_plain_configuration(access).is_some()
        {
            return Ok(Self(String::new()));
        }
        let mut ssh = Command::new("ssh");
        add_user_options(&mut ssh, route, access);
        ssh.args(["-G", "-T", "--", &route.destination])
            .stdin(Stdio::null());
        let output = tokio::process::Command::from(ssh)
            .kill_on_drop(true)
            .output()
            .await;
        let output = output.map_err(|error| cannot_start("ssh", &error))?;
        if output.status.success() {
            return Ok(Self(String::from_utf8_lossy(&output.stdout).into_owned()));
        }
        // The first line names the mistake; a summary or the usage follows.
        let errors = String::from_utf8_lossy(&output.stderr);
        Err(LinkError(
            match errors
                .lines()
                .next()
                .filter(|line| !line.starts_with("usage:"))
            {
                Some(line) => one_line(line),
                None => format!(
                    "ssh does not accept {:?} with the options {:?}",
                    route.destination, route.options
                ),
            },
        ))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(' '))
    }

    /// What logins through one proxy have in common: the first jump host, or the command before its `%h` is filled in.
    pub fn proxy(&self) -> Option<&str> {
        let first_jump = self
            .get("proxyjump")
            .and_then(|jumps| jumps.split(',').next()?.rsplit('@').next());
        first_jump
            .or(self.get("proxycommand"))
            .filter(|proxy| *proxy != "none")
    }
}

pub fn add_user_options(ssh: &mut Command, route: &SshRoute, access: &Access) {
    if let Some(config) = &access.ssh_config {
        ssh.arg("-F").arg(config);
    }
    ssh.args(&route.options);
}

fn is_of_interest(line: &str) -> bool {
    let line = line
        .trim_start()
        .trim_start_matches('"')
        .to_ascii_lowercase();
    OF_INTEREST.iter().any(|name| line.starts_with(name))
}

fn is_plain_option(pair: &[String]) -> bool {
    matches!(pair, [flag, value] if ["-p", "-l", "-i", "-o"].contains(&flag.as_str()) && !is_of_interest(value))
}

/// `None` at the least doubt.
fn is_plain_configuration(access: &Access) -> Option<()> {
    // ssh goes by the account's home, which a `$HOME` that belongs to another cannot be.
    let own = |home: &PathBuf| {
        fs::metadata(home).is_ok_and(|found| found.uid() == rustix::process::getuid().as_raw())
    };
    let personal = std::env::home_dir().filter(own)?.join(".ssh");
    if let Some(config) = &access.ssh_config {
        return is_plain_file(config, &personal, 0);
    }
    is_plain_file(&personal.join("config"), &personal, 0)?;
    SYSTEM_DIRECTORIES
        .iter()
        .map(Path::new)
        .try_for_each(|base| is_plain_file(&base.join("ssh_config"), base, 0))
}

fn is_plain_file(file: &Path, base: &Path, depth: usize) -> Option<()> {
    match fs::metadata(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Some(()),
        found => found
            .ok()
            .filter(|found| found.is_file() && depth <= DEEPEST_INCLUDE)?,
    };
    for line in fs::read_to_string(file)
        .ok()?
        .lines()
        .filter(|line| is_of_interest(line))
    {
        let mut words = line.split_whitespace();
        words
            .next()
            .filter(|word| word.eq_ignore_ascii_case("include"))?;
        for pattern in words {
            may_match(pattern, base)?
                .iter()
                .try_for_each(|file| is_plain_file(file, base, depth + 1))?;
        }
    }
    Some(())
}

/// For a name with `*`, every file of its directory.
fn may_match(pattern: &str, base: &Path) -> Option<Vec<PathBuf>> {
    let is_literal = |text: &str| {
        text.bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"/._-".contains(&byte))
    };
    if is_literal(pattern) {
        return Some(vec![base.join(pattern)]);
    }
    let (directory, _) = pattern.rsplit_once('/').filter(|(directory, name)| {
        !directory.is_empty() && is_literal(directory) && is_literal(&name.replace('*', ""))
    })?;
    match fs::read_dir(base.join(directory)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Some(Vec::new()),
        entries => entries
            .ok()?
            .map(|entry| Some(entry.ok()?.path()))
            .collect(),
    }
}
