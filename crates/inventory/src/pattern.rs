//! Ansible's host patterns: `web*:db:&prod:!db3`, `web[0:2]`, `~web\d+`.

use indexmap::IndexSet;
use kst_core::{Diagnostic, HostName};
use regex::Regex;

use super::address::{Address, split_outside_brackets};
use super::roster::{ALL, HostId, Roster};

pub type Hosts = IndexSet<HostId>;

pub fn terms(pattern: &str) -> Vec<&str> {
    let terms = if pattern.contains(',') {
        pattern.split(',').collect()
    } else if Address::parse(pattern.trim_start_matches(['!', '&'])).is_some() {
        vec![pattern]
    } else {
        split_outside_brackets(pattern, |c| c == ':' || c.is_whitespace())
    };
    terms.into_iter().map(str::trim).collect()
}

/// Whether a term only takes hosts away.
pub fn is_filter(term: &str) -> bool {
    term.starts_with(['!', '&'])
}

impl Roster {
    pub fn knows(&self, name: &str) -> bool {
        self.groups.contains_key(name) || self.hosts.contains_key(&HostName::new(name))
    }

    /// Keeps the hosts that every `&` term and no `!` term matches.
    pub fn filter(&self, mut hosts: Hosts, terms: &[&str]) -> Result<Hosts, Diagnostic> {
        for term in terms.iter().filter(|term| is_filter(term)) {
            let matched = self.matching(term.get(1..).unwrap_or_default())?;
            hosts.retain(|host| matched.contains(host) == term.starts_with('&'));
        }
        Ok(hosts)
    }

    /// The hosts of a term without its `!` or `&`. A name that is not there is an error: `all:!typo` must not be all.
    pub fn matching(&self, term: &str) -> Result<Hosts, Diagnostic> {
        match (
            self.hosts.get_index_of(&HostName::new(term)),
            self.groups.get_index_of(term),
        ) {
            (Some(host), Some(group))
                if group == ALL || self.hosts_of(group) != Hosts::from([host]) =>
            {
                return Err(
                    Diagnostic::error(format!("`{term}` is both a host and a group")).help(
                        format!("rename one of them, or write `{term}[0:]` for the group"),
                    ),
                );
            }
            (Some(host), _) => return Ok(Hosts::from([host])),
            _ => {}
        }
        let Some((name, subscript)) = subscript(term) else {
            return self.named(term);
        };
        let hosts = self.named(name)?;
        let (first, last) = match subscript {
            Subscript::FromEnd(back) => hosts
                .len()
                .checked_sub(back)
                .map_or((1, 0), |index| (index, index)),
            Subscript::Range(first, last) => (first, last),
        };
        Ok(hosts
            .into_iter()
            .take(last.saturating_add(1))
            .skip(first)
            .collect())
    }

    fn named(&self, name: &str) -> Result<Hosts, Diagnostic> {
        let expression = match name.strip_prefix('~') {
            Some(expression) => format!("^(?:{expression})"),
            None if name.contains(['*', '?', '[']) => glob(name),
            None => {
                let host = || {
                    self.hosts
                        .get_index_of(&HostName::new(name))
                        .map(|host| Hosts::from([host]))
                };
                let found = self
                    .groups
                    .get_index_of(name)
                    .map(|group| self.hosts_of(group))
                    .or_else(host);
                let unknown =
                    || Diagnostic::error(format!("the inventory has no host or group `{name}`"));
                return found.ok_or_else(|| {
                    unknown()
                        .help("`kst hosts` lists them")
                        .suggest(name, self.all_names())
                });
            }
        };
        let expression = Regex::new(&expression).map_err(|error| {
            let reason = error
                .to_string()
                .lines()
                .last()
                .unwrap_or_default()
                .replace("error: ", "");
            Diagnostic::error(format!("`{name}` is no valid pattern: {reason}"))
        })?;
        let groups = self
            .groups
            .keys()
            .enumerate()
            .filter(|(_, name)| expression.is_match(name));
        let hosts = self
            .hosts
            .keys()
            .enumerate()
            .filter(|(_, name)| expression.is_match(name.as_str()));
        Ok(groups
            .flat_map(|(group, _)| self.hosts_of(group))
            .chain(hosts.map(|(host, _)| host))
            .collect())
    }

    pub fn all_names(&self) -> impl Iterator<Item = &str> {
        self.groups
            .keys()
            .map(|name| &**name)
            .chain(self.hosts.keys().map(HostName::as_str))
    }
}

enum Subscript {
    FromEnd(usize),
    /// Both ends are included.
    Range(usize, usize),
}

fn subscript(term: &str) -> Option<(&str, Subscript)> {
    if term.starts_with('~') {
        return None;
    }
    let (name, inner) = term.strip_suffix(']')?.rsplit_once('[')?;
    let subscript = match (inner.strip_prefix('-'), inner.split_once([':', '-'])) {
        (Some(back), _) => Subscript::FromEnd(back.parse().ok()?),
        (None, Some((first, ""))) => Subscript::Range(first.parse().ok()?, usize::MAX),
        (None, Some(("", last))) => Subscript::Range(0, last.parse().ok()?),
        (None, Some((first, last))) => Subscript::Range(first.parse().ok()?, last.parse().ok()?),
        (None, None) => inner
            .parse()
            .ok()
            .map(|index| Subscript::Range(index, index))?,
    };
    (!name.is_empty()).then_some((name, subscript))
}

/// A shell-style wildcard as a regular expression.
fn glob(pattern: &str) -> String {
    let (mut expression, mut in_class) = (String::from("^"), false);
    for c in pattern.chars() {
        match (c, in_class) {
            ('*', false) => expression.push_str(".*"),
            ('?', false) => expression.push('.'),
            ('[', false) | (']', true) => {
                in_class = !in_class;
                expression.push(c);
            }
            ('!', true) if expression.ends_with('[') => expression.push('^'),
            ('-', true) => expression.push(c),
            _ => expression.push_str(&regex::escape(c.encode_utf8(&mut [0; 4]))),
        }
    }
    expression + "$"
}
