//! Everything that is installed, from one query.

use std::collections::{HashMap, HashSet};

use futures_util::future::join_all;
use kst_host::Command;
use kst_world::{Failure, Fetched, HostConnection, Observation, Touched};

use super::Manager;
use crate::tool::{printed_by, run_if_installed};

/// Sets and prints `manager` by the distribution's family, on the host, so that asking for it costs no round trip of its own.
pub const DETECT: &str = r#"for file in /usr/lib/os-release /etc/os-release; do [ ! -r $file ] || . $file; done
case " $ID $ID_LIKE " in
*" debian "* | *" ubuntu "*) manager=apt ;;
*suse* | *" sles "*) manager=zypper ;;
*" fedora "* | *" rhel "* | *" centos "*) if command -v dnf >/dev/null; then manager=dnf; else manager=yum; fi ;;
*" alpine "*) manager=apk ;;
*" arch "*) manager=pacman ;;
*) manager=$ID ;;
esac
echo "$manager""#;

/// Where the list of held packages begins in a query's output.
const HOLDS: &str = "-- holds";

/// Prints `name==version`. The library answers at once and needs no pip, but came only with Python 3.8.
const PIP_QUERY: &str = "
try:
    from importlib.metadata import distributions
except ImportError:
    import os, sys
    os.execv(sys.executable, [sys.executable] + '-I -B -m pip --disable-pip-version-check list --format=freeze'.split())
for d in distributions(): print(d.metadata['Name'], d.version, sep='==')";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Installed {
    pub version: String,
    pub held: bool,
    /// The state in which dpkg has left it halfway, such as `unpacked` or `half-configured`.
    pub unfinished: Option<String>,
}

#[derive(Debug)]
pub struct Database {
    pub manager: Manager,
    /// Several versions of one package may be installed side by side.
    packages: HashMap<String, Vec<Installed>>,
    provided: HashSet<String>,
    /// Removed, but for their configuration files.
    unpurged: HashSet<String>,
}

/// The packages of a manager; by default, of the host's own.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct DatabaseOf(pub Option<Manager>);

/// The host's own manager.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SystemManager;

impl Database {
    pub fn versions(&self, name: &str) -> &[Installed] {
        self.packages
            .get(&self.manager.canonical(name))
            .map_or(&[], Vec::as_slice)
    }

    /// Whether an installed package answers to this name without bearing it.
    pub fn provides(&self, name: &str) -> bool {
        self.provided.contains(name)
    }

    pub fn has_left_configuration(&self, name: &str) -> bool {
        self.unpurged.contains(name)
    }

    pub fn parse(manager: Manager, text: &str) -> Self {
        let (listing, holds) = text.split_once(HOLDS).unwrap_or((text, ""));
        let holds: HashSet<_> = holds.lines().filter_map(held_name).collect();
        let mut database = Self {
            manager,
            packages: HashMap::new(),
            provided: HashSet::new(),
            unpurged: HashSet::new(),
        };
        let records = match database.manager {
            Manager::Apk => stanzas(listing, ["P:", "V:", "p:"]),
            Manager::Pacman => stanzas(
                listing,
                [
                    "Name            : ",
                    "Version         : ",
                    "Provides        : ",
                ],
            ),
            Manager::Pip { .. } => listing
                .lines()
                .map(|line| line.split("==").collect())
                .collect(),
            _ => listing
                .lines()
                .map(|line| line.split('\t').collect())
                .collect(),
        };
        for record in records {
            let field = |place: usize| record.get(place).copied().unwrap_or_default();
            let (name, version, provides, architecture, status) =
                (field(0), field(1), field(2), field(3), field(4));
            let unfinished = match status.rsplit(' ').next().unwrap_or_default() {
                _ if version.is_empty() => continue,
                "not-installed" => continue,
                "config-files" => {
                    database
                        .unpurged
                        .extend([name.into(), format!("{name}:{architecture}")]);
                    continue;
                }
                "" | "installed" | "triggers-awaited" | "triggers-pending" => None,
                state => Some(state.to_owned()),
            };
            let held = status.starts_with("hold") || holds.contains(name);
            let installed = Installed {
                version: version.into(),
                held,
                unfinished,
            };
            let separator = if database.manager == Manager::Apt {
                ':'
            } else {
                '.'
            };
            let qualified =
                (!architecture.is_empty()).then(|| format!("{name}{separator}{architecture}"));
            for name in qualified
                .into_iter()
                .chain([database.manager.canonical(name)])
            {
                database
                    .packages
                    .entry(name)
                    .or_default()
                    .push(installed.clone());
            }
            if installed.unfinished.is_none() {
                database
                    .provided
                    .extend(provided_names(provides).map(String::from));
            }
        }
        database
    }
}

/// Without their versions, which are written `name=1` or `name (= 1)`.
fn provided_names(provides: &str) -> impl Iterator<Item = &str> {
    let names = provides
        .split([' ', ','])
        .filter_map(|word| word.split('=').next());
    names.filter(|name| !name.is_empty() && !name.starts_with('(') && !name.ends_with(')'))
}

/// The values of some keys in each block of lines.
fn stanzas<'a>(text: &'a str, keys: [&str; 3]) -> Vec<Vec<&'a str>> {
    let value = |stanza: &'a str, key: &str| {
        stanza
            .lines()
            .find_map(|line| line.strip_prefix(key))
            .unwrap_or_default()
    };
    text.split("\n\n")
        .map(|stanza| keys.iter().map(|key| value(stanza, key)).collect())
        .collect()
}

/// From a line of zypper's locks, of dnf 5's versionlock.toml, or of a versionlock.list (`name-0:1.2-3.*`).
fn held_name(line: &str) -> Option<&str> {
    if let Some(name) = line
        .strip_prefix("solvable_name:")
        .or(line.strip_prefix("name ="))
    {
        return Some(name.trim().trim_matches('"'));
    }
    if line.starts_with(['#', '!']) {
        return None;
    }
    let name = line.rsplitn(3, '-').nth(2)?;
    // yum puts the epoch first.
    Some(name.split_once(':').map_or(name, |(_, name)| name))
}

fn query(manager: &Manager) -> String {
    let rpm = |locks: &str| {
        let format =
            r"%{NAME}\t%|EPOCH?{%{EPOCH}:}:{}|%{VERSION}-%{RELEASE}\t[%{PROVIDENAME} ]\t%{ARCH}\n";
        format!(
            "rpm -qa --qf '{format}'; echo '{HOLDS}'; for file in {locks}; do [ ! -e $file ] || cat $file; done"
        )
    };
    match manager {
        Manager::Apt => {
            r"exec dpkg-query -W -f '${Package}\t${Version}\t${Provides}\t${Architecture}\t${Status}\n'".into()
        }
        Manager::Dnf | Manager::Yum => {
            rpm("/etc/dnf/plugins/versionlock.list /etc/dnf/versionlock.toml /etc/yum/pluginconf.d/versionlock.list")
        }
        Manager::Zypper => rpm("/etc/zypp/locks"),
        Manager::Apk => "exec sed -En '/^([PVp]:|$)/p' /lib/apk/db/installed".into(),
        // With nothing installed, pacman fails without a word.
        Manager::Pacman => r#"pacman -Qi || [ -z "$(pacman -Qq 2>&1 | grep -v '^warning')" ]"#.into(),
        Manager::Pip { .. } => String::new(),
    }
}

/// Runs a script that prints the manager's name first.
async fn ask(connection: &HostConnection, script: &str) -> Result<(Manager, String), Failure> {
    let output = connection
        .host
        .run(Command::tool(["sh", "-ec", script]), None)
        .await??;
    if output.code != 0 || output.truncated {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(Failure::new("cannot list the installed packages").quoting(&said));
    }
    let text = String::from_utf8_lossy(&output.stdout);
    let (name, rest) = text.split_once('\n').unwrap_or_default();
    let unknown = || {
        Failure::new(format!(
            "kst knows no package manager for the system {name:?}; name one with `provider`"
        ))
    };
    Ok((Manager::named(name).ok_or_else(unknown)?, rest.into()))
}

impl DatabaseOf {
    async fn read(&self, connection: &HostConnection) -> Result<Database, Failure> {
        let choose = match &self.0 {
            Some(pip @ Manager::Pip { venv }) => {
                let list =
                    Command::new([&Manager::python(venv.as_ref()), "-I", "-B", "-c", PIP_QUERY]);
                let listing = run_if_installed(connection, list)
                    .await?
                    .map(|output| printed_by("python", &output));
                return Ok(Database::parse(
                    pip.clone(),
                    &listing.transpose()?.unwrap_or_default(),
                ));
            }
            Some(manager) => format!("manager={0}; echo {0}", manager.name()),
            None => DETECT.into(),
        };
        let cases: String = Manager::SYSTEM
            .iter()
            .map(|manager| format!("{}) {} ;;\n", manager.name(), query(manager)))
            .collect();
        let (manager, listing) = ask(
            connection,
            &format!("{choose}\ncase $manager in\n{cases}esac"),
        )
        .await?;
        Ok(Database::parse(manager, &listing))
    }
}

impl Observation for DatabaseOf {
    type Output = Database;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Database> {
        Ok(join_all(batch.iter().map(|question| question.read(connection))).await)
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        matches!(&self.0, Some(Manager::Pip { venv: Some(venv) }) if touched.within(venv))
    }
}

impl Observation for SystemManager {
    type Output = Manager;

    async fn fetch(_: &[Self], connection: &HostConnection) -> Fetched<Manager> {
        Ok(vec![Ok(ask(connection, DETECT).await?.0)])
    }

    fn is_stale(&self, _: &Touched) -> bool {
        false
    }
}
