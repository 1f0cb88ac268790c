//! `repository`: a source of packages, with its signing key.

use kst_core::AbsPath;
use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::{Type, Value};
use kst_host::{Content, FileKind, Reach};
use kst_resource::managed_file::ManagedFile;
use kst_resource::ownership::Ownership;
use kst_resource::{
    Attributes, Change, Claim, Decision, Footprint, Invalid, Kind, Links, Resource,
    StoredDeclaration, Thing,
};
use kst_system::packages::apt_sources::{self, AllSources, AptVersion, Source};
use kst_system::packages::{DatabaseOf, Manager, SystemManager};
use kst_world::{Halt, View};

use super::word::is_word;

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Bounded,
};

const ARMOUR: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";
const LONGEST_NAME: usize = 100;

fn schema() -> Schema {
    let words = || Type::list(Type::String);
    Schema::new("repository", "A source of packages for apt, dnf, yum or zypper. Every `package` waits for it.")
        .named(Type::String, "The name of its files.")
        .optional(
            "url",
            Type::String,
            "Where it is. The manager's own variables, such as `$releasever`, stay as written.",
        )
        .optional("metalink", Type::String, "Not for apt: a list of mirrors, in place of `url`.")
        .exclusive(&["url", "metalink"])
        .optional(
            "suite",
            Type::String,
            "For apt: such as `\"bookworm\"`. The default, `\"./\"`, is a flat repository.",
        )
        .optional("components", words(), "For apt: the default is `[\"main\"]`, unless the repository is flat.")
        .optional("architectures", words(), "For apt: only these.")
        .optional(
            "key",
            Type::String,
            "The armoured public key that signs it, trusted for this repository only under apt.",
        ).identifying()
        .optional(
            "key_file",
            Type::Path,
            "That key as a file on the host, perhaps from a `download`. For apt, name it `.asc` if it is armoured.",
        )
        .optional("trusted", Type::Bool, "True checks no signatures.")
        .exclusive(&["key", "key_file", "trusted"])
        .optional("enabled", Type::Bool, "False keeps it on file but unused.")
        .optional(
            "provider",
            Type::one_of(["apt", "dnf", "yum", "zypper"]),
            "The package manager. The default is the distribution's.",
        ).recordable()
}

/// What every `repository` adds to, and every `package` waits for.
pub fn repositories() -> Thing {
    Thing::Named("the", "list of repositories".into())
}

fn links(attributes: &Attributes, links: &mut Links) {
    links.by_name(Claim::Contributes, Some(repositories()));
    let repository = Thing::Named("repository", attributes.name().into());
    links.holds(
        Some(repository),
        StoredDeclaration::removal(attributes, &["provider"]),
    );
    links.by_attribute(
        "key_file",
        Claim::Uses,
        attributes.known::<AbsPath>("key_file"),
    );
    // Which manager it is for is not known yet; a purged directory must keep the files of any.
    for manager in [Manager::Apt, Manager::Dnf, Manager::Zypper] {
        for path in paths(&manager, attributes.name())
            .into_iter()
            .flat_map(|(source, key)| [source, key])
        {
            links.by_name(Claim::Makes, Some(path));
        }
    }
}

/// Of the source and of its key.
fn paths(manager: &Manager, name: &str) -> Option<(AbsPath, AbsPath)> {
    let rpm_key = format!("etc/pki/rpm-gpg/RPM-GPG-KEY-{name}");
    let (source, key) = match manager {
        Manager::Apt => (
            format!("etc/apt/sources.list.d/{name}.sources"),
            format!("etc/apt/keyrings/{name}.asc"),
        ),
        Manager::Dnf | Manager::Yum => (format!("etc/yum.repos.d/{name}.repo"), rpm_key),
        Manager::Zypper => (format!("etc/zypp/repos.d/{name}.repo"), rpm_key),
        _ => return None,
    };
    Some((AbsPath::root().join(source), AbsPath::root().join(key)))
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let name = attributes.name();
    if !is_word(name, "._-") || name.len() > LONGEST_NAME {
        let error = attributes.invalid_name(format!("{name:?} cannot be the name of a repository"));
        return Err(error
            .help("use ASCII letters, digits, `_`, `.` and `-`: the managers skip other files")
            .into());
    }
    let words = |attribute| words(attributes, attribute);
    let (url, metalink) = (words("url")?, words("metalink")?);
    if attributes.ensure() == Ensure::Present
        && !url.iter().chain(&metalink).any(|url| url.contains(":/"))
    {
        let error = attributes.invalid("url", format!("{} needs a `url`", attributes.id()));
        return Err(error.help("add `url = \"https://…\"`").into());
    }
    let key = key(attributes)?;
    Ok(Box::new(Repository {
        name: name.into(),
        ensure: attributes.ensure(),
        manager: attributes
            .get::<String>("provider")?
            .as_deref()
            .and_then(Manager::named),
        mode: if attributes.is_secret("url") || attributes.is_secret("metalink") {
            0o600
        } else {
            0o644
        },
        suite: words("suite")?.unwrap_or_else(|| "./".into()),
        components: words("components")?,
        architectures: words("architectures")?,
        key_file: words("key_file")?,
        trusted: attributes.get("trusted")?.unwrap_or(false),
        enabled: attributes.get("enabled")?.unwrap_or(true),
        url,
        metalink,
        key,
    }))
}

/// An attribute of one word or a list of them, as the managers' files have it.
fn words(attributes: &Attributes, name: &str) -> Result<Option<String>, Invalid> {
    let words: Vec<String> = match attributes.raw(name).and_then(Value::as_list) {
        Some(_) => attributes.require(name)?,
        None => Vec::from_iter(attributes.get::<String>(name)?),
    };
    let is_gap = |c: char| c.is_whitespace() || c.is_control();
    if words
        .iter()
        .any(|word| word.is_empty() || word.contains(is_gap))
    {
        let error = attributes.invalid(
            name,
            format!("`{name}` is empty or has a space or a line break"),
        );
        return Err(error
            .help("give `url`, `suite` and `components` each by itself; in a URL a space is `%20`")
            .into());
    }
    Ok((!words.is_empty()).then(|| words.join(" ")))
}

/// In one form, however its file was saved.
fn key(attributes: &Attributes) -> Result<Option<String>, Invalid> {
    let Some(key) = attributes.get::<String>("key")? else {
        return Ok(None);
    };
    if !key.contains(ARMOUR) {
        let help = "give the key itself, as in `read(\"files/vendor.asc\")`; for a file on the host, use `key_file`";
        return Err(attributes
            .invalid("key", "`key` is not an armoured public key")
            .help(help)
            .into());
    }
    Ok(Some(
        kst_core::without_bom(key.as_str())
            .replace("\r\n", "\n")
            .trim()
            .to_owned()
            + "\n",
    ))
}

struct Repository {
    name: String,
    ensure: Ensure,
    manager: Option<Manager>,
    mode: u32,
    url: Option<String>,
    metalink: Option<String>,
    suite: String,
    components: Option<String>,
    architectures: Option<String>,
    key: Option<String>,
    key_file: Option<String>,
    trusted: bool,
    enabled: bool,
}

fn entries(separator: &str, entries: &[(&str, Option<&str>)]) -> String {
    entries
        .iter()
        .filter_map(|(name, value)| Some(format!("{name}{separator}{}\n", (*value)?)))
        .collect()
}

impl Repository {
    fn for_apt(&self, key: Option<&str>) -> Result<String, Halt> {
        let url = self
            .url
            .as_deref()
            .ok_or_else(|| Halt::failed("apt knows no `metalink`; give a `url`"))?;
        let components = self
            .components
            .as_deref()
            .or((!self.suite.ends_with('/')).then_some("main"));
        Ok(entries(
            ": ",
            &[
                ("Types", Some("deb")),
                ("URIs", Some(url)),
                ("Suites", Some(&self.suite)),
                ("Components", components),
                ("Architectures", self.architectures.as_deref()),
                ("Signed-By", key),
                ("Trusted", self.trusted.then_some("yes")),
                ("Enabled", (!self.enabled).then_some("no")),
            ],
        ))
    }

    fn for_rpm(&self, key: Option<&str>) -> String {
        let flag = |on: bool| Some(if on { "1" } else { "0" });
        let key = key.map(|path| format!("file://{path}"));
        let settings = [
            ("name", Some(self.name.as_str())),
            ("baseurl", self.url.as_deref()),
            ("metalink", self.metalink.as_deref()),
            ("enabled", flag(self.enabled)),
            ("gpgcheck", flag(!self.trusted)),
            ("gpgkey", key.as_deref()),
        ];
        format!("[{}]\n{}", self.name, entries("=", &settings))
    }
}

/// Asks for what [`check_other_lists`] needs, so that an unchanged host is spared a round trip.
fn prefetch_lists(view: &View, name: &str) {
    let directory = AbsPath::fixed(apt_sources::DIRECTORY);
    view.prefetch(AllSources);
    _ = view.walk(&directory, Reach::Children);
    let own = paths(&Manager::Apt, name).map(|(source, _)| source);
    for path in view
        .wanted_below(&directory)
        .into_iter()
        .chain(own)
        .chain([AbsPath::fixed(apt_sources::MAIN_LIST)])
    {
        _ = view.read(&path);
    }
}

/// Fails if apt would reject all its sources, because another file names this repository with other options.
fn check_other_lists(
    view: &View,
    own_path: &AbsPath,
    text: &str,
    decision: &mut Decision,
) -> Result<(), Halt> {
    let own = apt_sources::parse(own_path, text);
    let main_list = AbsPath::fixed(apt_sources::MAIN_LIST);
    let conflict = |path: &AbsPath, others: &[Source], apt: AptVersion| {
        let is_read_first = *path == main_list || path < own_path;
        let mut pairs = own
            .iter()
            .flat_map(|own| others.iter().map(move |other| (own, other)));
        pairs.find_map(|(own, other)| {
            if is_read_first {
                other.conflict(own, apt)
            } else {
                own.conflict(other, apt)
            }
        })
    };
    let (found, listing) = (
        view.observe(AllSources)?,
        view.walk(&AbsPath::fixed(apt_sources::DIRECTORY), Reach::Children)?,
    );
    let mut suspects = vec![&main_list];
    for listed in listing
        .iter()
        .filter(|listed| listed.path != *own_path && listed.stat.kind != FileKind::Directory)
    {
        let is_suspect = found
            .get(&listed.path)
            .is_some_and(|others| conflict(&listed.path, others, AptVersion::Before3).is_some());
        if is_suspect || view.management(&listed.path).is_claimed() {
            suspects.push(&listed.path);
        }
    }
    for (path, bytes) in suspects
        .into_iter()
        .map(|path| (path, view.read(path)))
        .collect::<Vec<_>>()
    {
        let others =
            apt_sources::parse(path, &String::from_utf8_lossy(&bytes?.unwrap_or_default()));
        // The older rules are the stricter ones, so most runs need not ask for the version.
        if conflict(path, &others, AptVersion::Before3).is_none() {
            continue;
        }
        let database = view.observe(DatabaseOf(Some(Manager::Apt)))?;
        let Some(option) = conflict(path, &others, AptVersion::installed(database)) else {
            continue;
        };
        let problem =
            format!("{path} names this repository with another `{option}`, which stops all of apt");
        if !view.is_written_later(path) {
            return Err(Halt::failed(format!(
                "{problem}; remove that entry, or make the two agree"
            )));
        }
        decision.warn(format!("{problem} unless this run goes on to fix it"));
    }
    Ok(())
}

impl Resource for Repository {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let manager = self
            .manager
            .as_ref()
            .map_or_else(|| view.observe(SystemManager), Ok);
        if self.ensure == Ensure::Present && matches!(manager, Err(Halt::Need) | Ok(Manager::Apt)) {
            prefetch_lists(view, &self.name);
        }
        if matches!(manager, Err(Halt::Need)) {
            // Looking at the files of every manager is cheaper than another round trip.
            let candidates = Manager::SYSTEM
                .iter()
                .filter_map(|manager| paths(manager, &self.name));
            candidates.for_each(|(source, key)| _ = (view.digest(&source), view.digest(&key)));
        }
        let manager = manager?;
        let unsupported = || {
            Halt::failed(format!(
                "`repository` does not support {}; manage its list of sources with `line`",
                manager.name()
            ))
        };
        let (source, key) = paths(manager, &self.name).ok_or_else(unsupported)?;
        let key_path = self
            .key
            .as_ref()
            .map(|_| key.to_string())
            .or(self.key_file.clone());
        let file = |path, mode| ManagedFile::new(path, Ownership::default().with_mode(mode));
        let (source, key) = (file(source, self.mode), file(key, 0o644));
        let (mut decision, mut for_key) = (Decision::default(), Decision::default());
        if self.ensure == Ensure::Absent {
            let had_source = source.remove(view, &mut decision);
            let had_key = if self.key_file.is_none() {
                key.remove(view, &mut decision)
            } else {
                Ok(false)
            };
            decision
                .changes
                .extend((had_source? | had_key?).then(Change::removed));
            return Ok(decision);
        }
        let text = if *manager == Manager::Apt {
            self.for_apt(key_path.as_deref())?
        } else {
            self.for_rpm(key_path.as_deref())
        };
        let wrote_key = self
            .key
            .as_ref()
            .map(|text| key.fill(view, Content::bytes(text), &mut for_key))
            .transpose();
        source.fill(view, Content::bytes(&text), &mut decision)?;
        wrote_key?;
        if *manager == Manager::Apt {
            check_other_lists(view, &source.path, &text, &mut decision)?;
        }
        if !for_key.changes.is_empty() {
            decision.change(
                Change::new("key", Value::Null, key.path.to_string())
                    .because("it is missing or differs"),
            );
            // The source must never name a key that is not there yet.
            decision.actions.splice(..0, for_key.actions);
        }
        Ok(decision)
    }
}
