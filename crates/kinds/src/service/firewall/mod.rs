//! `firewall`: lets connections to some ports in, now and after a boot.

mod declared;
mod frontend;
mod own_table;
mod provider;

use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::{Type, Value};
use kst_host::{Op, Reach};
use kst_resource::{
    Attributes, Change, Claim, Decision, Footprint, Invalid, Kind, Links, Resource,
    StoredDeclaration, Thing,
};
use kst_system::firewall::{Frontend, Opening, Ports, Protocol};
use kst_world::{Halt, Lock, Record, View};
use serde::{Deserialize, Serialize};

use self::declared::{Firewall, Provider};
use self::provider::{Providers, RESTRICTED_PORTS};

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Bounded,
};

const RECORDS: &str = "firewall";
const MOST_OPENINGS: usize = 1000;

fn schema() -> Schema {
    let one_or_more = |ty: Type| Type::union([ty.clone(), Type::list(ty)]);
    Schema::new("firewall", "Lets connections to some ports in, now and after a boot. It closes no other port.")
        .needed(
            "port",
            one_or_more(Type::union([Type::Port, Type::String])),
            "A port, a range such as `\"30000-32767\"`, or a list of them.",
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
}

fn links(attributes: &Attributes, links: &mut Links) {
    // The rules themselves need no guarding: one that another resource has made too is never closed.
    let rules = Thing::Named("the firewall rules", attributes.name().into());
    links.holds(Some(rules), StoredDeclaration::removal(attributes, &[]));
    // Two owners of one rule would take it from each other.
    if attributes.ensure() == Ensure::Present {
        for opening in openings(attributes).unwrap_or_default() {
            links.by_attribute(
                "port",
                Claim::Owns,
                Some(Thing::Named("the firewall rule", opening.to_string())),
            );
        }
        if attributes.has("from") {
            let (sort, name) = RESTRICTED_PORTS;
            links.by_name(Claim::Contributes, Some(Thing::Named(sort, name.into())));
        }
    }
    for path in own_table::paths(attributes.name()) {
        links.by_name(Claim::Makes, Some(path));
    }
    links.lock([Lock::Firewall]);
    for program in Frontend::ALL
        .map(Frontend::name)
        .into_iter()
        .chain(["nftables"])
    {
        links.by_name(Claim::Uses, Some(Thing::Named("package", program.into())));
        let unit = format!("{program}.service");
        links.lock([Lock::Unit(unit.clone())]);
        links.by_name(Claim::Uses, Some(Thing::Named("unit", unit)));
    }
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let openings = openings(attributes)?;
    let provider = attributes.get::<String>("provider")?.map(|name| {
        let frontend = Frontend::ALL
            .into_iter()
            .find(|frontend| frontend.name() == name);
        frontend.map_or(Provider::OwnTable, Provider::Frontend)
    });
    Ok(Box::new(Firewall {
        name: attributes.name().to_owned(),
        ensure: attributes.ensure(),
        provider,
        openings,
    }))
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
    let (ports, protocols, sources) = (
        ports.unwrap_or_default(),
        protocols.unwrap_or(vec![Protocol::Tcp]),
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

/// The rules that a resource has made through frontends, which keep no owners. Those it no longer declares are closed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Made {
    rules: Vec<(Frontend, Opening)>,
}

impl Resource for Firewall {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let record = Record::<Made>::new(view.state_dir(), RECORDS, &self.name);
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
            let taken_over = made_by_others(view, &record)?;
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
        if is_present {
            providers.check(view, self, &mut decision)?;
            for &frontend in &providers.frontends {
                frontend::open(view, frontend, &self.openings, &mut decision)?;
            }
        }
        if is_present && providers.own_table {
            own.hold(view, &self.openings, &mut decision)?;
        } else {
            own.withdraw(view, &mut decision)?;
        }
        frontend::close(view, &unwanted, &wanted.rules, &mut decision)?;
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

/// A rule that moved to another resource is that one's now.
fn made_by_others(view: &View, own: &Record<Made>) -> Result<Vec<(Frontend, Opening)>, Halt> {
    let listing = view.walk(&view.state_dir().join(RECORDS), Reach::Children)?;
    let others = listing
        .iter()
        .filter(|listed| listed.path != own.path && listed.path.as_bytes().ends_with(b".json"));
    let records: Vec<_> = others
        .map(|listed| Record::<Made>::at(listed.path.clone()).read(view))
        .collect();
    Ok(records
        .into_iter()
        .collect::<Result<Vec<_>, _>>()?
        .into_iter()
        .flatten()
        .flat_map(|made| made.rules)
        .collect())
}
