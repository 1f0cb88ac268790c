//! kst's own table in nftables, for hosts with no other firewall manager.
//!
//! Its chains let everything in by default. An opening with a source also drops other connections to its ports;
//! all accepting rules stand ahead of all dropping ones, so that openings of one port add up. Each rule's comment
//! names its owner and what it says, which spares reading rules back.
//!
//! A port that Docker publishes is translated and forwarded, and never reaches `input`. So the rules are repeated in
//! `prerouting`, between connection tracking and address translation.

use std::collections::{BTreeSet, HashSet};

use indexmap::IndexSet;
use ipnet::IpNet;
use kst_host::{Command, Digest};
use kst_world::{Failure, Fetched, HostConnection, Observation, Touched};
use serde::Deserialize;

use super::Opening;
use super::rules::{TOPIC, query, text};

const PROGRAM: &str = "nft";
const NAME: &str = "kst";
const TABLE: &str = "\
add table inet kst
add chain inet kst input { type filter hook input priority 0; policy accept; }
add chain inet kst prerouting { type filter hook prerouting priority -150; policy accept; }
";

const DENY_CHAIN: &str =
    "add chain inet kst deny { type filter hook prerouting priority -160; policy accept; }\n";
const DENY: &str = "add rule inet kst deny ";

/// Empties the kernel of kst's table, whether or not it is there.
pub const RESET: &str = "add table inet kst\ndelete table inet kst\n";

/// The rules of one resource.
pub struct RuleSet {
    owner: String,
    /// Each as a comment and the command that makes it.
    rules: Vec<(String, String)>,
}

/// What becomes of others' connections to a port that has a source, if the host forwards that port.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Forwarded {
    Drop,
    Accept,
}

/// Stands for a resource's name, which may be any text.
pub fn owner(name: &str) -> String {
    format!("{:.16}", Digest::of(name).to_string())
}

/// Whether saved rules have their part in `prerouting`. Those of kst's first release do not.
pub fn covers_forwarding(script: &[u8]) -> bool {
    String::from_utf8_lossy(script).contains(TABLE)
}

fn source_match(source: Option<IpNet>) -> String {
    match source {
        None => String::new(),
        Some(IpNet::V4(source)) => format!("ip saddr {source} "),
        Some(IpNet::V6(source)) => format!("ip6 saddr {source} "),
    }
}

/// What saved rules let in.
pub fn openings(script: &[u8]) -> Vec<Opening> {
    let opening = |line: &str| match line
        .strip_prefix("insert rule inet kst input ")?
        .split(' ')
        .collect::<Vec<_>>()[..]
    {
        [_, "saddr", source, protocol, "dport", ports, "accept", ..] => {
            Opening::from_parts(ports, protocol, Some(source))
        }
        [protocol, "dport", ports, "accept", ..] => Opening::from_parts(ports, protocol, None),
        _ => None,
    };
    String::from_utf8_lossy(script)
        .lines()
        .filter_map(opening)
        .collect()
}

impl RuleSet {
    pub fn new(name: &str, openings: &[Opening], forwarded: Forwarded) -> Self {
        let mut commands = IndexSet::new();
        for Opening {
            ports,
            protocol,
            source,
        } in openings
        {
            let target = format!("{protocol} dport {ports}");
            let from = source_match(*source);
            commands.insert(format!("insert rule inet kst input {from}{target} accept"));
            commands.insert(format!(
                "insert rule inet kst prerouting {from}{target} accept"
            ));
            if source.is_some() {
                let others = format!("iif != lo {target} ct state new,untracked");
                commands.insert(format!("add rule inet kst input {others} drop"));
                if forwarded == Forwarded::Drop {
                    commands.insert(format!(
                        "add rule inet kst prerouting {others} fib daddr type local drop"
                    ));
                }
            }
        }
        Self::of(name, commands)
    }

    /// A drop is final in any chain, so these overrule every firewall's rules.
    pub fn denying(name: &str, rules: &[Opening]) -> Self {
        let command = |Opening {
                           ports,
                           protocol,
                           source,
                       }: &Opening| {
            let from = source_match(*source);
            format!(
                "{DENY}iif != lo {from}{protocol} dport {ports} fib daddr type local ct direction original drop"
            )
        };
        Self::of(name, rules.iter().map(command).collect())
    }

    /// Drops what no rule has accepted, but for what a network needs to work.
    pub fn closing(name: &str) -> Self {
        let commands = [
            "insert rule inet kst input udp sport { 67, 547 } udp dport { 68, 546 } accept",
            "add rule inet kst input iif != lo meta l4proto != { icmp, ipv6-icmp } ct state new,untracked drop",
        ];
        Self::of(name, commands.map(String::from).into())
    }

    fn of(name: &str, commands: IndexSet<String>) -> Self {
        let owner = owner(name);
        let comment = |command: &str| format!("{owner}:{:.16}", Digest::of(command).to_string());
        Self {
            rules: commands
                .into_iter()
                .map(|command| (comment(&command), command))
                .collect(),
            owner,
        }
    }

    /// Adds the rules, and the table if need be.
    pub fn script(&self) -> String {
        let rules = self
            .rules
            .iter()
            .map(|(comment, command)| format!("{command} comment \"{comment}\"\n"));
        let denies = self
            .rules
            .iter()
            .any(|(_, command)| command.starts_with(DENY));
        let chains = [TABLE, if denies { DENY_CHAIN } else { "" }];
        chains.into_iter().map(String::from).chain(rules).collect()
    }

    fn loaded<'a>(&'a self, table: &'a Table) -> impl Iterator<Item = &'a Rule> {
        table
            .rules
            .iter()
            .filter(|rule| rule.comment.starts_with(&self.owner))
    }

    /// Whether the kernel has exactly these rules of this owner.
    pub fn is_loaded(&self, table: &Table) -> bool {
        let comments: HashSet<_> = self.loaded(table).map(|rule| &rule.comment).collect();
        self.loaded(table).count() == self.rules.len()
            && self
                .rules
                .iter()
                .all(|(comment, _)| comments.contains(comment))
    }

    /// Replaces the owner's rules in one transaction. The table goes with its last rule.
    pub fn load(&self, table: &Table) -> Command {
        let deletions = self.loaded(table).map(Rule::deletion);
        let script = match self.rules.is_empty() {
            true if self.loaded(table).count() == table.rules.len() => RESET.to_owned(),
            true => deletions.collect(),
            false => deletions.chain([self.script()]).collect(),
        };
        run(script)
    }
}

fn run(script: String) -> Command {
    Command {
        stdin: script.into_bytes(),
        ..Command::tool([PROGRAM, "-f", "-"])
    }
}

impl Rule {
    fn deletion(&self) -> String {
        format!(
            "delete rule inet kst {} handle {}\n",
            self.chain, self.handle
        )
    }
}

/// The question for [`Table`]; the answer is none if nft is not installed.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct OwnTable;

#[derive(Debug, Clone, Default)]
pub struct Table {
    rules: Vec<Rule>,
    /// Other tables that drop what they do not accept themselves: no rule here can overrule them.
    pub stricter: Vec<String>,
}

impl Table {
    /// The rules that no resource has made, in words, and the command that deletes them.
    pub fn strays(&self) -> (Vec<String>, Command) {
        let is_own = |comment: &str| {
            comment
                .split(':')
                .map(|part| part.len() == 16 && hex::decode(part).is_ok())
                .eq([true, true])
        };
        let strays = || self.rules.iter().filter(|rule| !is_own(&rule.comment));
        let names =
            strays().map(|rule| format!("handle {} in the chain {}", rule.handle, rule.chain));
        (names.collect(), run(strays().map(Rule::deletion).collect()))
    }

    /// The owners that have no rule in `prerouting`.
    pub fn input_only_owners(&self) -> BTreeSet<&str> {
        let owners = |chain: &str| -> BTreeSet<&str> {
            let rules = self.rules.iter().filter(|rule| rule.chain == chain);
            rules
                .filter_map(|rule| Some(rule.comment.split_once(':')?.0))
                .collect()
        };
        &owners("input") - &owners("prerouting")
    }
}

#[derive(Debug, Clone, Deserialize)]
struct Rule {
    chain: String,
    handle: u64,
    #[serde(default)]
    comment: String,
}

#[derive(Deserialize)]
struct Chain {
    family: String,
    table: String,
    hook: Option<String>,
    policy: Option<String>,
}

#[derive(Deserialize)]
struct Item {
    chain: Option<Chain>,
    rule: Option<Rule>,
}

#[derive(Deserialize)]
struct Listing {
    nftables: Vec<Item>,
}

async fn list(connection: &HostConnection, what: &[&str]) -> Result<Option<Vec<Item>>, Failure> {
    let Some(output) = query(connection, &[&[PROGRAM, "--json", "list"], what].concat()).await?
    else {
        return Ok(None);
    };
    let listing = serde_json::from_str::<Listing>(&text(PROGRAM, &output)?);
    Ok(Some(
        listing
            .map_err(|error| Failure::new(format!("cannot read what `nft` lists: {error}")))?
            .nftables,
    ))
}

async fn table(connection: &HostConnection) -> Result<Option<Table>, Failure> {
    let (chains, own) = tokio::join!(
        list(connection, &["chains"]),
        list(connection, &["table", "inet", NAME])
    );
    let Some(chains) = chains? else {
        return Ok(None);
    };
    let inputs = chains
        .into_iter()
        .filter_map(|item| item.chain)
        .filter(|chain| chain.hook.as_deref() == Some("input"));
    let mut table = Table::default();
    let mut exists = false;
    for chain in inputs {
        if chain.family == "inet" && chain.table == NAME {
            exists = true;
        } else if chain.policy.as_deref() == Some("drop") {
            table
                .stricter
                .push(format!("{} {}", chain.family, chain.table));
        }
    }
    if exists {
        table.rules = own?
            .into_iter()
            .flatten()
            .filter_map(|item| item.rule)
            .collect();
    }
    Ok(Some(table))
}

impl Observation for OwnTable {
    type Output = Option<Table>;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Option<Table>> {
        Ok(vec![table(connection).await; batch.len()])
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.topic(TOPIC)
    }
}
