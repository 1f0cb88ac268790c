//! `firewall`: lets connections to some ports in, now and after a boot.

mod declared;
mod frontend;
mod lockout;
mod own_table;
pub mod policy;
mod provider;
mod records;

use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::{Type, Value};
use kst_host::Op;
use kst_resource::{
    Attributes, Change, Claim, Decision, Footprint, Invalid, Kind, Links, Resource,
    StoredDeclaration, Thing,
};
use kst_system::firewall::nftables::RuleSet;
use kst_system::firewall::{Opening, OwnLogin, PolicyOf, Ports, Protocol, Status};
use kst_world::{Halt, View};

use self::declared::{Firewall, Provider};
use self::provider::{Providers, RESTRICTED_PORTS};
use self::records::{Made, made_by_others};

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Bounded,
};

const MOST_OPENINGS: usize = 1000;

fn schema() -> Schema {
    let one_or_more = |ty: Type| Type::union([ty.clone(), Type::list(ty)]);
    Schema::new("firewall", "Lets connections to some ports in or keeps them out, now and after a boot. It closes no other port.")
        .optional("action", Type::one_of(["allow", "deny"]), "`\"deny\"` overrules all that allows, and needs `nft` whatever the provider.")
        .optional(
            "port",
            one_or_more(Type::union([Type::Port, Type::String])),
            "A port, a range such as `\"30000-32767\"`, or a list of them. Only a rule that denies some addresses may leave it out.",
        ).identifying()
        .optional(
            "protocol",
            one_or_more(Type::one_of(["tcp", "udp"])),
            "One protocol or both. The default is `\"tcp\"`.",
        )
        .optional(
            "from",
            one_or_more(Type::union([Type::Ip, Type::Cidr])),
            "The addresses or networks that may connect. The default is anywhere.",
        ).identifying()
        .optional(
            "provider",
            Type::one_of(["firewalld", "ufw", "nftables"]),
            "By default the rules go to firewalld and ufw where those are installed, and until one of them is active to \
             a table of kst's own in nftables.",
        )
        .including(lockout::attribute)
}

fn links(attributes: &Attributes, links: &mut Links) {
    // The rules themselves need no guarding: one that another resource has made too is never closed.
    let rules = Thing::Named("the firewall rules", attributes.name().into());
    links.holds(Some(rules), StoredDeclaration::removal(attributes, &[]));
    // Two owners of one rule would take it from each other.
    if attributes.ensure() == Ensure::Present {
        links.by_name(Claim::Contributes, Some(provider::all_rules()));
    }
    if attributes.ensure() == Ensure::Present && !denies(attributes).unwrap_or(false) {
        for opening in openings(attributes).unwrap_or_default() {
            links.by_attribute(
                "port",
                Claim::Owns,
                Some(Thing::Named(lockout::RULE, opening.to_string())),
            );
        }
        if attributes.has("from") {
            let (sort, name) = RESTRICTED_PORTS;
            links.by_name(Claim::Contributes, Some(Thing::Named(sort, name.into())));
        }
    }
    provider::links(attributes.name(), links);
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let openings = openings(attributes)?;
    let (openings, denials) = if denies(attributes)? {
        (Vec::new(), openings)
    } else {
        (openings, Vec::new())
    };
    if attributes.ensure() == Ensure::Present && openings.is_empty() && denials.is_empty() {
        let error = attributes.invalid_name(format!("{} needs `port`", attributes.id()));
        return Err(error
            .help("only a rule with `action = \"deny\"` and `from` may leave it out")
            .into());
    }
    Ok(Box::new(Firewall {
        name: attributes.name().to_owned(),
        ensure: attributes.ensure(),
        provider: attributes
            .get::<String>("provider")?
            .as_deref()
            .map(Provider::named),
        openings,
        denials,
        may_lock_out: attributes.get("lock_out")? == Some(true),
    }))
}

fn denies(attributes: &Attributes) -> Result<bool, Invalid> {
    Ok(attributes.get::<String>("action")?.as_deref() == Some("deny"))
}

/// An attribute that takes one value or a list.
fn each<T>(
    attributes: &Attributes,
    name: &str,
    parse: fn(&str) -> Option<T>,
    fix: &str,
) -> Result<Option<Vec<T>>, Invalid> {
    let Some(given) = attributes.get::<Value>(name)? else {
        return Ok(None);
    };
    let items = given.as_list().unwrap_or(std::slice::from_ref(&given));
    if items.is_empty() && attributes.ensure() == Ensure::Present {
        let error = attributes.invalid(name, format!("`{name}` is an empty list"));
        return Err(error
            .help("list something, or make the rule absent when the list is empty")
            .into());
    }
    let read = |item: &Value| {
        item.as_int().map_or_else(
            || parse(item.as_str()?),
            |number| parse(&number.to_string()),
        )
    };
    let invalid = || {
        attributes
            .invalid(name, format!("`{name}` has a value that it cannot take"))
            .help(fix)
            .into()
    };
    items
        .iter()
        .map(read)
        .collect::<Option<_>>()
        .map(Some)
        .ok_or_else(invalid)
}

fn openings(attributes: &Attributes) -> Result<Vec<Opening>, Invalid> {
    let ports = each(
        attributes,
        "port",
        Ports::parse,
        "give a port from 1 to 65535, or a range such as `\"8000-8099\"`",
    )?;
    let protocols = each(
        attributes,
        "protocol",
        Protocol::parse,
        "give `\"tcp\"` or `\"udp\"`",
    )?;
    let source = |text: &str| {
        Opening::network(text)
            .filter(|network| network.prefix_len() > 0)
            .map(Some)
    };
    let sources = each(
        attributes,
        "from",
        source,
        "give an address or a network; for anywhere, leave `from` out",
    )?;
    let denies_all = ports.is_none() && sources.is_some() && denies(attributes)?;
    let (ports, protocols, sources) = (
        ports.unwrap_or(Vec::from_iter(denies_all.then_some(Ports::ALL))),
        protocols.unwrap_or(
            [Protocol::Tcp]
                .into_iter()
                .chain(denies_all.then_some(Protocol::Udp))
                .collect(),
        ),
        sources.unwrap_or(vec![None]),
    );
    if ports
        .len()
        .saturating_mul(protocols.len())
        .saturating_mul(sources.len())
        > MOST_OPENINGS
    {
        let error = attributes.invalid(
            "port",
            format!("ports, protocols and sources make over {MOST_OPENINGS} rules"),
        );
        return Err(error.help("use ranges and networks").into());
    }
    let mut openings = indexmap::IndexSet::new();
    for (&ports, &protocol) in ports
        .iter()
        .flat_map(|ports| protocols.iter().map(move |protocol| (ports, protocol)))
    {
        openings.extend(sources.iter().map(|&source| Opening {
            ports,
            protocol,
            source,
        }));
    }
    Ok(openings.into_iter().collect())
}

impl Firewall {
    /// `former` is what it has let in so far.
    fn check_login(
        &self,
        view: &View,
        providers: &Providers,
        former: &[Opening],
    ) -> Result<(), Halt> {
        let Some(login) = *view.observe(OwnLogin)? else {
            return Ok(());
        };
        let admits = |openings: &[Opening]| openings.iter().any(|opening| opening.admits(login));
        let (openings, denials) = match self.ensure {
            Ensure::Present => (&self.openings[..], &self.denials[..]),
            Ensure::Absent => Default::default(),
        };
        if admits(denials) {
            return Err(lockout::refusal(login));
        }
        let is_at_port = |opening: &Opening| {
            Opening {
                source: None,
                ..opening.clone()
            }
            .admits(login)
        };
        if admits(openings) || !admits(former) && !openings.iter().any(is_at_port) {
            return Ok(());
        }
        let mut others = own_table::openings_of_others(view, &self.name)?;
        let is_reopened = view.declared(provider::POLICY) == Some(Ensure::Absent);
        let mut is_closed = own_table::is_closed(view)? && !is_reopened
            || providers.own_table && openings.iter().any(is_at_port)
            || others
                .iter()
                .any(|other| other.source.is_some() && is_at_port(other));
        for &frontend in providers.frontends.iter().filter(|_| admits(former)) {
            if view.observe(frontend)?.status == Status::Active {
                let policy = view.observe(PolicyOf(frontend))?;
                let mut staying = policy
                    .rules
                    .iter()
                    .filter(|rule| rule.opening.as_ref().is_none_or(|it| !former.contains(it)));
                is_closed |= policy.denies && !staying.any(|rule| rule.admits(login));
            }
        }
        let made = made_by_others(view, Some(&records::record(view, &self.name).path))?;
        others.extend(made.into_iter().map(|(_, opening)| opening));
        if is_closed
            && !admits(&others)
            && !lockout::is_declared_elsewhere(view, login, &[former, openings].concat())
        {
            return Err(lockout::refusal(login));
        }
        Ok(())
    }
}

impl Resource for Firewall {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let record = records::record(view, &self.name);
        let own = own_table::Share::look(view, &self.name);
        let (providers, made) = (Providers::choose(view, self), record.read(view));
        let (providers, made, own) = (providers?, made?.unwrap_or_default(), own?);

        let rules_for = |&frontend| {
            self.openings
                .iter()
                .map(move |opening| (frontend, opening.clone()))
        };
        let declared: Vec<_> = providers.frontends.iter().flat_map(rules_for).collect();
        let is_present = self.ensure == Ensure::Present;
        let wanted = Made {
            rules: if is_present {
                declared.clone()
            } else {
                Vec::new()
            },
        };
        let known: indexmap::IndexSet<_> = made.rules.iter().cloned().chain(declared).collect();
        let mut unwanted: Vec<_> = known
            .iter()
            .filter(|rule| !wanted.rules.contains(rule))
            .cloned()
            .collect();
        if !unwanted.is_empty() {
            // A rule that moved to another resource is that one's now.
            let taken_over = made_by_others(view, Some(&record.path))?;
            unwanted.retain(|rule| !taken_over.contains(rule));
        }

        let mut decision = Decision::default();
        // On record before they are made, so that a run which is killed leaves no rule without an owner.
        let mut recorded = made.clone();
        if is_present && known.len() > made.rules.len() {
            recorded = Made {
                rules: known.into_iter().collect(),
            };
            decision.op(record.write(&recorded));
            decision.op(Op::Barrier);
        }
        // New rules come first, so that a port which stays open is never closed in between.
        if is_present && self.denials.is_empty() {
            providers.check(view, self, &mut decision)?;
            for &frontend in &providers.frontends {
                frontend::open(view, frontend, &self.openings, &mut decision)?;
            }
        }
        if is_present && !self.denials.is_empty() {
            let change = |denial: &Opening| Change::new("denies", Value::Null, denial.to_string());
            let rules = RuleSet::denying(&self.name, &self.denials);
            own.keep(
                view,
                &rules,
                self.denials.iter().map(change).collect(),
                &mut decision,
            )?;
        } else if is_present && providers.own_table {
            own.hold(view, &self.openings, &mut decision)?;
        } else {
            own.withdraw(view, &mut decision)?;
        }
        frontend::close(view, &unwanted, &wanted.rules, &mut decision)?;
        if !decision.changes.is_empty() && !self.may_lock_out {
            let former = made
                .rules
                .iter()
                .map(|(_, opening)| opening.clone())
                .chain(own.openings());
            self.check_login(view, &providers, &Vec::from_iter(former))?;
        }
        if recorded != wanted {
            decision.op(if wanted.rules.is_empty() {
                record.remove()
            } else {
                record.write(&wanted)
            });
        }
        match (is_present, decision.changes.is_empty()) {
            (true, false) if made.rules.is_empty() && !own.is_saved() => {
                decision.changes.insert(0, Change::created())
            }
            (false, false) => decision.changes.insert(0, Change::removed()),
            _ => {}
        }
        Ok(decision)
    }
}
