//! All that sets a host apart from a fresh one.

use std::collections::{HashMap, HashSet};

use kst_core::value::Value;
use kst_core::{HostName, ResourceId, SourceMap};
use kst_system::firewall::{Frontend, PolicyOf, Status};
use kst_world::{Failure, Halt, HostConnection, View, World};

use super::{Draft, Kind, Options, Request, adopt, survey};

pub async fn adopt_whole(
    connection: &HostConnection,
    host: &HostName,
    sources: &SourceMap,
) -> Result<Vec<Draft>, Vec<Failure>> {
    let alone = |failure| vec![failure];
    let records = survey::records(connection, include_str!("differences.sh"), &[])
        .await
        .map_err(alone)?;
    let (mut requests, mut others, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    let (mut package_of, mut packages) = (HashMap::new(), HashSet::new());
    for record in &records {
        let [sort, name, rest @ ..] = &record[..] else {
            continue;
        };
        let package = rest.first().filter(|package| !package.is_empty());
        package_of.extend(package.map(|package| (name.as_str(), package.as_str())));
        let package = if sort == "package" {
            Some(name)
        } else {
            package
        };
        requests.extend(
            package
                .filter(|it| packages.insert(*it))
                .cloned()
                .map(Request::Package),
        );
        let kind = match sort.as_str() {
            "file" => Kind::File,
            "dir" => Kind::Dir,
            "link" => Kind::Link,
            "user" => Kind::User,
            "group" => Kind::Group,
            "service" => Kind::Service,
            other => {
                match other {
                    "no-file" | "no-link" => others
                        .push(Draft::new(&other["no-".len()..], name).with("ensure", "absent")),
                    "cron" | "timezone" => others.extend(
                        survey::drafts(connection, other, name)
                            .await
                            .map_err(alone)?,
                    ),
                    "note" => notes.push(format!("{name}.")),
                    _ => {}
                }
                continue;
            }
        };
        requests.extend(Request::new(kind, name));
    }
    let mut drafts = adopt(connection, host, &requests, &Options::shallow(), sources).await?;
    drafts.extend(others);
    drafts.extend(
        World::of(connection)
            .answer(connection, firewall)
            .await
            .map_err(alone)?,
    );
    connect(&mut drafts, &package_of, host);
    let order = ["package", "group", "user", "dir", "file", "link", "service"];
    let place = |kind: &str| {
        order
            .iter()
            .position(|it| *it == kind)
            .unwrap_or(order.len())
    };
    // Paths stand together, in the order of the tree.
    drafts.sort_by_key(|draft| {
        if draft.id.name.starts_with('/') {
            (place("dir"), Some(draft.id.name.clone()))
        } else {
            (place(&draft.id.kind), None)
        }
    });
    drafts
        .iter_mut()
        .take(1)
        .for_each(|first| first.notes.append(&mut notes));
    Ok(drafts)
}

/// Things require their package, and a service reloads when that package's files in `/etc` change.
fn connect(drafts: &mut [Draft], package_of: &HashMap<&str, &str>, host: &HostName) {
    let package = |id: &ResourceId| {
        let own = package_of.get(&*id.name).filter(|_| *id.kind != *"package");
        own.or_else(|| {
            package_of
                .get(&*format!("{}.service", id.name))
                .filter(|_| *id.kind == *"service")
        })
        .copied()
    };
    let mut settings: HashMap<_, Vec<_>> = HashMap::new();
    for draft in drafts
        .iter()
        .filter(|draft| draft.id.name.starts_with("/etc/") && *draft.id.kind != *"dir")
    {
        settings
            .entry(package(&draft.id))
            .or_default()
            .push(draft.reference(host));
    }
    for draft in drafts {
        // Only enabled units are here, and the next boot starts them.
        draft
            .attributes
            .retain(|attribute| *attribute != ("running", false.into()));
        let Some(name) = package(&draft.id) else {
            continue;
        };
        draft.attributes.push((
            "requires",
            Value::from_iter([Draft::new("package", name).reference(host)]),
        ));
        let is_daemon = *draft.id.kind == *"service"
            && draft.attributes.contains(&("running", true.into()))
            && !package_of.contains_key(&*draft.id.name);
        if let Some(files) = settings.get(&Some(name)).filter(|_| is_daemon) {
            draft
                .attributes
                .push(("reload_on", files.iter().cloned().collect()));
        }
    }
}

/// The rules of an active ufw or firewalld, and its policy.
fn firewall(view: &View) -> Result<Vec<Draft>, Halt> {
    let mut drafts: Vec<Draft> = Vec::new();
    for frontend in Frontend::ALL {
        if view.observe(frontend)?.status != Status::Active {
            continue;
        }
        let (policy, mut strange) = (view.observe(PolicyOf(frontend))?, indexmap::IndexSet::new());
        for rule in &policy.rules {
            let Some(opening) = &rule.opening else {
                strange.insert(rule.text.as_str());
                continue;
            };
            let ports = opening.ports.to_string();
            let draft = Draft::new("firewall", opening)
                .with(
                    "port",
                    ports
                        .parse()
                        .map_or_else(|_| ports.as_str().into(), Value::Int),
                )
                .with("protocol", opening.protocol.to_string())
                .maybe("from", opening.source.map(|source| source.to_string()));
            if drafts.iter().all(|earlier| earlier.id != draft.id) {
                drafts.push(draft);
            }
        }
        let mut draft = Draft::new("firewall_policy", "main")
            .with("default", if policy.denies { "deny" } else { "allow" });
        draft.notes.extend(strange.iter().map(|text| {
            format!("The rule `{text}` is left out; declare its ports with a `firewall`.")
        }));
        drafts.push(draft);
        break;
    }
    Ok(drafts)
}
