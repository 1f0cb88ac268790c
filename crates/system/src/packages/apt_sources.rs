//! apt's lists of sources. If two entries for one suite disagree on certain options, apt refuses to read any.

use std::collections::{BTreeMap, HashMap};

use kst_core::AbsPath;
use kst_host::Command;
use kst_world::{Fetched, HostConnection, Observation, Touched};

use super::database::{Database, Installed};

pub const MAIN_LIST: &str = "/etc/apt/sources.list";
pub const DIRECTORY: &str = "/etc/apt/sources.list.d";

/// Once an entry has given one of these, all later ones must give the same.
const FIXED_ONCE_GIVEN: [&str; 7] = [
    "Signed-By",
    "Trusted",
    "Check-Valid-Until",
    "Valid-Until-Min",
    "Valid-Until-Max",
    "Check-Date",
    "Date-Max-Future",
];
/// All entries must give the same, or none may give it.
const SAME_IN_ALL: [&str; 4] = [
    "Allow-Insecure",
    "Allow-Weak",
    "Allow-Downgrade-To-Insecure",
    "InRelease-Path",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AptVersion {
    Before3,
    /// A later entry may omit `Signed-By`.
    Since3,
}

impl AptVersion {
    pub fn installed(database: &Database) -> Self {
        let major = |apt: &Installed| apt.version.split('.').next()?.parse::<u32>().ok();
        match database.versions("apt").first().and_then(major) {
            Some(3..) => Self::Since3,
            _ => Self::Before3,
        }
    }
}

/// One suite of one repository, as a file names it.
#[derive(Debug)]
pub struct Source {
    /// Without the scheme and the credentials, which apt ignores in telling sources apart.
    location: String,
    suite: String,
    /// By their names in lower case.
    options: HashMap<String, String>,
}

impl Source {
    fn new(uri: &str, suite: &str, options: &HashMap<String, String>) -> Self {
        let rest = uri
            .split_once(':')
            .map_or(uri, |(_, rest)| rest)
            .trim_matches('/');
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let host = authority.rsplit('@').next().unwrap_or(authority);
        Self {
            location: format!("{host}/{path}"),
            suite: suite.into(),
            options: options.clone(),
        }
    }

    /// In one spelling.
    fn option(&self, name: &str) -> Option<String> {
        let value = self.options.get(&name.to_lowercase())?;
        Some(match &*value.to_lowercase() {
            "yes" | "true" | "on" | "with" | "enable" | "1" => "yes".into(),
            "no" | "false" | "off" | "without" | "disable" | "0" => "no".into(),
            _ => value
                .replace(',', " ")
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(","),
        })
    }

    /// The option for which apt rejects `later` after it has read this.
    pub fn conflict(&self, later: &Self, apt: AptVersion) -> Option<&'static str> {
        if (&self.location, &self.suite) != (&later.location, &later.suite) {
            return None;
        }
        let inherits_key = apt == AptVersion::Since3 && later.option("Signed-By").is_none();
        let given = FIXED_ONCE_GIVEN
            .into_iter()
            .filter(|name| self.option(name).is_some())
            .filter(|name| !(inherits_key && *name == "Signed-By"));
        given
            .chain(SAME_IN_ALL)
            .find(|name| self.option(name) != later.option(name))
    }
}

/// The sources in use in a file; none if apt skips a file of that name.
pub fn parse(path: &AbsPath, text: &str) -> Vec<Source> {
    let name = path
        .as_path()
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    if name.starts_with('.')
        || !name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-:.".contains(&byte))
    {
        return Vec::new();
    }
    match name.rsplit_once('.') {
        Some((_, "list")) => text.lines().filter_map(parse_line).collect(),
        Some((_, "sources")) => stanzas(text).iter().flat_map(parse_stanza).collect(),
        _ => Vec::new(),
    }
}

/// `deb [option=value …] URI SUITE COMPONENT…`
fn parse_line(line: &str) -> Option<Source> {
    let line = line.split('#').next()?.trim();
    let rest = line
        .strip_prefix("deb-src")
        .or(line.strip_prefix("deb"))?
        .trim_start();
    let (options, rest) = rest
        .strip_prefix('[')
        .map_or(Some(("", rest)), |rest| rest.split_once(']'))?;
    let options = options
        .split_whitespace()
        .filter_map(|option| option.split_once('='));
    let options = options
        .map(|(name, value)| (name.to_owned(), value.trim_matches('"').to_owned()))
        .collect();
    let mut words = rest.split_whitespace().map(|word| word.trim_matches('"'));
    Some(Source::new(words.next()?, words.next()?, &options))
}

/// The fields of each paragraph, by their names in lower case.
fn stanzas(text: &str) -> Vec<HashMap<String, String>> {
    let (mut stanzas, mut stanza, mut field) =
        (Vec::new(), HashMap::<String, String>::new(), String::new());
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        if line.is_empty() {
            stanzas.push(std::mem::take(&mut stanza));
        } else if line.starts_with([' ', '\t']) {
            stanza.entry(field.clone()).or_default().push_str(line);
        } else if let Some((name, value)) = line.split_once(':') {
            field = name.trim().to_lowercase();
            stanza.insert(field.clone(), value.trim().into());
        }
    }
    stanzas.push(stanza);
    stanzas
}

fn parse_stanza(fields: &HashMap<String, String>) -> Vec<Source> {
    let words = |name: &str| {
        fields
            .get(name)
            .map_or("", String::as_str)
            .split_whitespace()
    };
    let mut sources = Vec::new();
    for uri in words("uris") {
        sources.extend(words("suites").map(|suite| Source::new(uri, suite, fields)));
    }
    sources.retain(|source| source.option("Enabled").as_deref() != Some("no"));
    sources
}

/// The sources of every list that can be read, from one command.
///
/// It only tells which files are worth a closer look, so it is never stale.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct AllSources;

impl Observation for AllSources {
    type Output = BTreeMap<AbsPath, Vec<Source>>;

    async fn fetch(_: &[Self], connection: &HostConnection) -> Fetched<Self::Output> {
        let script = format!(
            r#"for file in {MAIN_LIST} {DIRECTORY}/*.list {DIRECTORY}/*.sources; do
                if [ -f "$file" ]; then printf '\0%s\0' "$file"; tr -d '\0' <"$file"; fi
            done"#
        );
        let output = connection
            .host
            .run(Command::tool(["sh", "-c", &script]), None)
            .await??;
        let text = String::from_utf8_lossy(&output.stdout);
        let (mut parts, mut files) = (text.split('\0').skip(1), BTreeMap::new());
        while let (Some(path), Some(text)) = (parts.next(), parts.next()) {
            let path = AbsPath::root().join(path);
            files.insert(path.clone(), parse(&path, text));
        }
        Ok(vec![Ok(files)])
    }

    fn is_stale(&self, _: &Touched) -> bool {
        false
    }
}
