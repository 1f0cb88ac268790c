//! What firewalld and ufw do with other connections, and all the rules by which they let some in.

use kst_host::Command;
use kst_world::{Failure, Fetched, HostConnection, Observation, Touched};

use super::rules::{TOPIC, query, text};
use super::{Frontend, Login, Opening, firewalld, ufw};

const SSH_PORT: u16 = 22;

/// For a frontend that is installed. firewalld must be running.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PolicyOf(pub Frontend);

pub struct Policy {
    pub denies: bool,
    pub rules: Vec<ListedRule>,
}

/// A rule, whoever has made it.
pub struct ListedRule {
    pub text: String,
    /// If it is of the sort that kst makes.
    pub opening: Option<Opening>,
    pub removal: Command,
    pub restoration: Command,
}

impl ListedRule {
    pub fn admits(&self, login: Login) -> bool {
        let words = Vec::from_iter(self.text.split_whitespace());
        let is_ssh = |name: &str| login.port == SSH_PORT && ["ssh", "OpenSSH"].contains(&name);
        match (&self.opening, &words[..]) {
            (Some(opening), _) => opening.admits(login),
            (None, ["allow", "from", source]) => {
                Opening::network(source).is_some_and(|it| it.contains(&login.source))
            }
            (None, ["service" | "allow" | "limit", what]) => {
                is_ssh(what) || what.trim_end_matches("/tcp") == login.port.to_string()
            }
            _ => false,
        }
    }
}

impl Frontend {
    pub fn set_policy(self, denies: bool) -> Vec<Command> {
        match self {
            Self::Ufw => {
                let default = Command::tool([
                    "ufw",
                    "default",
                    if denies { "deny" } else { "allow" },
                    "incoming",
                ]);
                [default]
                    .into_iter()
                    .chain(denies.then(|| Command::tool(["ufw", "--force", "enable"])))
                    .collect()
            }
            Self::Firewalld => {
                let target = if denies {
                    "--set-target=default"
                } else {
                    "--set-target=ACCEPT"
                };
                vec![
                    Command::tool(["firewall-cmd", "--permanent", target]),
                    Command::tool(["firewall-cmd", "--reload"]),
                ]
            }
        }
    }
}

async fn printed(connection: &HostConnection, argv: &[&str]) -> Result<String, Failure> {
    let missing = || Failure::missing(format!("`{}` is not installed", argv[0]));
    text(
        argv[0],
        &query(connection, argv).await?.ok_or_else(missing)?,
    )
}

async fn of_ufw(connection: &HostConnection) -> Result<Policy, Failure> {
    let (status, added) = tokio::try_join!(
        printed(connection, &["ufw", "status", "verbose"]),
        printed(connection, &["ufw", "show", "added"])
    )?;
    let rule = |line: &str| {
        let words = shlex::split(line.strip_prefix("ufw ")?)?;
        let bare = Vec::from_iter(words.iter().take_while(|word| *word != "comment").cloned());
        // Rules for forwarded and outgoing traffic let nothing in.
        let is_incoming = bare.first()? != "route" && bare.get(1)? != "out";
        is_incoming.then(|| ListedRule {
            text: bare.join(" "),
            opening: ufw::parse(line),
            removal: Command::tool(["ufw", "delete"]).args(bare),
            restoration: Command::tool(["ufw"]).args(words),
        })
    };
    Ok(Policy {
        denies: ["deny", "reject"]
            .iter()
            .any(|word| status.contains(&format!("Default: {word} (incoming)"))),
        rules: added.lines().filter_map(rule).collect(),
    })
}

async fn of_firewalld(connection: &HostConnection) -> Result<Policy, Failure> {
    let mut policy = Policy {
        denies: true,
        rules: Vec::new(),
    };
    for store in [&["firewall-cmd"][..], &["firewall-cmd", "--permanent"]] {
        for line in printed(connection, &[store, &["--list-all"]].concat())
            .await?
            .lines()
            .map(str::trim)
        {
            let (sort, items) = match line.split_once(':') {
                _ if line.starts_with("rule ") => ("rich-rule", vec![line]),
                Some((list @ ("services" | "ports" | "protocols" | "source-ports"), items)) => {
                    (&list[..list.len() - 1], items.split_whitespace().collect())
                }
                Some(("target", target)) => {
                    policy.denies &= target.trim() != "ACCEPT";
                    continue;
                }
                _ => continue,
            };
            // DHCPv6 needs its replies, as it does in kst's own table.
            for item in items.into_iter().filter(|item| *item != "dhcpv6-client") {
                let command = |verb| {
                    Command::tool(store.iter().copied()).args([format!("--{verb}-{sort}={item}")])
                };
                policy.rules.push(ListedRule {
                    text: format!("{sort} {item}"),
                    opening: if sort == "port" {
                        Opening::parse(item)
                    } else {
                        firewalld::parse(item).pop()
                    },
                    removal: command("remove"),
                    restoration: command("add"),
                });
            }
        }
    }
    Ok(policy)
}

impl Observation for PolicyOf {
    type Output = Policy;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Policy> {
        let ask = async |Self(frontend): &Self| match frontend {
            Frontend::Firewalld => of_firewalld(connection).await,
            Frontend::Ufw => of_ufw(connection).await,
        };
        Ok(futures_util::future::join_all(batch.iter().map(ask)).await)
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.topic(TOPIC) || touched.thing(crate::systemd::STARTED, &self.0.unit())
    }
}
