//! From the targets on the command line to hosts.

use std::collections::HashMap;

use kst_core::{Diagnostic, HostName, nearest};

use super::Inventory;
use super::address::{Address, Login};
use super::pattern::{Hosts, is_filter, terms};
use super::roster::{ALL, HostId, UNGROUPED};

/// One target, judged against the inventory as it was read.
struct Target<'t> {
    known: Hosts,
    direct: Vec<(&'t str, Address)>,
}

impl Inventory {
    /// The hosts that the targets name, each once. One that is not in the inventory joins it, ungrouped.
    ///
    /// A target with only `!` and `&` terms narrows all the others, so `all '!web1'` leaves web1 out.
    pub fn select(&mut self, targets: &[String]) -> Result<Vec<HostName>, Diagnostic> {
        if targets.is_empty() {
            return Err(Diagnostic::error("no target is given")
                .help("name `local`, a host, a group or `all`"));
        }
        let (mut filters, mut parsed) = (Vec::new(), Vec::new());
        for target in targets {
            let terms = checked_terms(target)?;
            if terms.iter().all(|term| is_filter(term)) {
                filters.extend(terms);
            } else {
                parsed.push(self.target(target, &terms)?);
            }
        }
        let mut hosts = if parsed.is_empty() {
            self.roster.hosts_of(ALL)
        } else {
            Hosts::new()
        };
        let mut logins: HashMap<&str, Vec<&Login>> = HashMap::new();
        for (_, address) in parsed.iter().flat_map(|target| &target.direct) {
            logins
                .entry(&address.host)
                .or_default()
                .push(&address.login);
        }
        for target in &parsed {
            hosts.extend(&target.known);
            for (written, address) in &target.direct {
                let mut rivals = logins.get(&*address.host).into_iter().flatten();
                let is_contested = rivals.any(|login| **login != address.login);
                let known = self.roster.hosts.get(&HostName::new(&*address.host));
                if is_contested && known.is_some_and(|host| host.is_listed) {
                    let message = format!(
                        "`{}` is named twice, with different users or ports",
                        address.host
                    );
                    return Err(Diagnostic::error(message)
                        .help("a host of the inventory is reached in one way per run"));
                }
                // Two ports of one address are two machines, and only their full names tell them apart.
                hosts.insert(
                    self.join(if is_contested { written } else { &address.host }, address)?,
                );
            }
        }
        let hosts = self.roster.filter(hosts, &filters)?;
        if hosts.is_empty() {
            Err(self.no_match(&targets.join(" ")))
        } else {
            Ok(self.roster.names(hosts))
        }
    }

    /// Without targets, every host of the inventory, else `local`.
    pub fn select_or_all(&mut self, targets: &[String]) -> Result<Vec<HostName>, Diagnostic> {
        match targets {
            [] if self.roster.hosts.is_empty() => self.select(&["local".into()]),
            [] => self.select(&["all".into()]),
            targets => self.select(targets),
        }
    }

    fn target<'t>(&self, written: &str, terms: &[&'t str]) -> Result<Target<'t>, Diagnostic> {
        let may_be_direct = terms.len() == 1
            || (written.contains(',') && !terms.iter().any(|term| is_filter(term)));
        let (mut known, mut direct) = (Hosts::new(), Vec::new());
        for term in terms.iter().filter(|term| !is_filter(term)) {
            match Address::parse(term) {
                Some(address) if may_be_direct && !self.roster.knows(term) => {
                    refuse_other_tools_argument(term)?;
                    direct.push((*term, self.checked(address)?));
                }
                _ => known.extend(self.roster.matching(term)?),
            }
        }
        let known = self.roster.filter(known, terms)?;
        if known.is_empty() && direct.is_empty() {
            Err(self.no_match(written))
        } else {
            Ok(Target { known, direct })
        }
    }

    fn checked(&self, address: Address) -> Result<Address, Diagnostic> {
        let host = &*address.host;
        if self.roster.groups.contains_key(host)
            && !self.roster.hosts.contains_key(&HostName::new(host))
        {
            return Err(Diagnostic::error(format!(
                "`{host}` is a group, so it takes no user or port"
            ))
            .help("use --set ansible_user=NAME or --set ansible_port=PORT"));
        }
        if !self.roster.hosts.is_empty()
            && !self.roster.knows(host)
            && host != "local"
            && let Some(near) = nearest(host, self.roster.all_names())
        {
            let warning = Diagnostic::warning(format!(
                "`{host}` is not in the inventory, so it is left to ssh"
            ));
            self.files
                .warn(warning.help(format!("did you mean `{near}`?")));
        }
        Ok(address)
    }

    fn join(&mut self, name: &str, address: &Address) -> Result<HostId, Diagnostic> {
        let id = self
            .roster
            .hosts
            .get_index_of(&HostName::new(name))
            .unwrap_or(self.roster.hosts.len());
        if id == self.roster.hosts.len() {
            let host = self.roster.add_host(name, UNGROUPED)?;
            (host.name, host.is_listed) = (address.host.as_str().into(), false);
            self.forget_lists();
        }
        self.roster.hosts[id].login = address.login.clone();
        Ok(id)
    }

    fn no_match(&self, pattern: &str) -> Diagnostic {
        Diagnostic::error(format!("`{pattern}` matches no host")).help(
            if self.roster.hosts.is_empty() {
                "there is no inventory, or it is empty; name one with -i"
            } else {
                "`kst hosts` lists the inventory"
            },
        )
    }
}

/// ssh would take these for hosts, and the other targets would be converged meanwhile.
fn refuse_other_tools_argument(term: &str) -> Result<(), Diagnostic> {
    let help = if term.eq_ignore_ascii_case("test=true") {
        "`kst plan TARGET` shows what would change, and changes nothing"
    } else if [".kst", ".yml", ".yaml", ".sls"]
        .iter()
        .any(|end| term.ends_with(end))
        && !term.contains(['@', ':'])
    {
        "the targets are hosts, as in `kst converge all`; `-f` names the entry file, and `-i` the inventory"
    } else {
        return Ok(());
    };
    Err(Diagnostic::error(format!("`{term}` is not a host")).help(help))
}

fn checked_terms(target: &str) -> Result<Vec<&str>, Diagnostic> {
    let target = target.trim();
    let mut terms = terms(target);
    // `$GROUP:!web1` with the variable unset must not become everything but web1.
    let starts_empty = terms.first().is_none_or(|term| term.is_empty());
    terms.retain(|term| !term.is_empty());
    if starts_empty || terms.iter().any(|term| matches!(*term, "!" | "&")) {
        return Err(Diagnostic::error("a target, or a part of one, is empty")
            .help("is a variable unset? For every host, write `all`"));
    }
    let is_login = !target.contains(',')
        && (target.contains("://") || target.contains('@'))
        && !target.contains(":!");
    if terms.iter().any(|term| term.starts_with('-'))
        || (is_login && Address::parse(target).is_none())
    {
        // A URL can hold a password.
        let shown = target
            .rsplit_once('@')
            .map_or(target.to_owned(), |(_, host)| format!("…@{host}"));
        return Err(
            Diagnostic::error(format!("`{shown}` is no destination for ssh")).help(
                "write HOST, USER@HOST or ssh://USER@HOST:PORT; neither name can start with `-`",
            ),
        );
    }
    Ok(terms)
}
