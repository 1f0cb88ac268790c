//! `probe`: a look at the host, whose answer may decide what is declared.

mod glob;

use kst_core::AbsPath;
use kst_core::schema::{Role, Schema};
use kst_core::value::{Type, Value};
use kst_host::{Command, FileKind};
use kst_resource::{Attributes, Claim, Decision, Footprint, Invalid, Kind, Links, Resource, Thing};
use kst_system::accounts::{GroupOf, UserOf};
use kst_system::commands::OutputOf;
use kst_system::packages::DatabaseOf;
use kst_system::secret_files;
use kst_system::systemd::{Activity, Enablement, Load, Manager, Staleness, UnitName, UnitOf};
use kst_world::{Halt, View};

use self::glob::Glob;
use crate::software::command;

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::ReadOnly,
};

/// What waits for a probe may turn out to be anything. It only has to learn the answers, which the engine takes from it.
pub const WAITING: Kind = Kind {
    schema: Schema::waiting,
    links: |_, _| {},
    build: |attributes| {
        attributes
            .require::<Value>("answers")
            .map(|_| Box::new(Answered) as _)
    },
    footprint: Footprint::Unbounded,
};

struct Answered;

impl Resource for Answered {
    fn decide(&self, _: &View) -> Result<Decision, Halt> {
        Ok(Decision::default())
    }
}

const COMMAND: &[&str] = &["command", "shell"];
const PATH: &[&str] = &["path"];
const SUBJECTS: &[&str] = &[
    "path", "glob", "command", "shell", "package", "service", "group",
];

fn schema() -> Schema {
    let (text, number) = (|| Type::String.optional(), || Type::INT.optional());
    Schema::new(
        "probe",
        "Looks at one thing on the host, once in a run, and changes nothing. Its fields may decide `if`, `for`, `assert` \
         and names. Of a thing that does not exist, the other fields are null.",
    )
    .in_role(Role::Probe)
    .optional("path", Type::Path, "A file, a directory or a link, which is not followed.")
    .optional("glob", Type::Path, "A path with `*`, `?` or `[a-z]` in it.")
    .optional("command", Type::list(Type::String), "A program and its arguments. It must change nothing, since a plan runs it.")
    .optional("shell", Type::String, "The same as a script for `sh`.")
    .optional("package", Type::String, "A package of the host's own package manager.")
    .optional("service", Type::String, "A systemd unit.")
    .optional("user", Type::String, "An account. With `command` or `shell`, who runs it.")
    .optional("group", Type::String, "A group.")
    .exclusive(SUBJECTS)
    .optional("cwd", Type::Path, "The command's working directory.")
    .optional("env", Type::map(Type::union([Type::String, Type::INT])), "More environment variables for the command.")
    .optional("stdin", Type::String, "The command's standard input.")
    .optional("secret", Type::Bool, "Makes what the command prints a secret.")
    .field_for(&["path", "package", "service", "user", "group"], "exists", Type::Bool, "Whether the thing is there.")
    .field_for(PATH, "type", text(), "`\"file\"`, `\"directory\"`, `\"link\"` or `\"special\"`.")
    .field_for(PATH, "mode", text(), "The permissions, such as `\"0644\"`.")
    .field_for(PATH, "owner", text(), "The owner's name, or its number if it has none.")
    .costly()
    .field_for(PATH, "group", text(), "The same for the group.")
    .costly()
    .field_for(PATH, "size", number(), "The size in bytes.")
    .field_for(PATH, "target", text(), "Where a link points.")
    .field_for(PATH, "sha256", text(), "The digest of a regular file. It is computed only if it is read.")
    .costly()
    .field_for(&["glob"], "paths", Type::list(Type::String), "The paths that fit, sorted.")
    .field_for(COMMAND, "code", Type::INT, "The exit code. It is 127 if the program is missing.")
    .field_for(COMMAND, "stdout", Type::String, "What the command printed.")
    .field_for(COMMAND, "stderr", Type::String, "What it printed as errors.")
    .field_for(&["package"], "version", text(), "The version that is installed.")
    .field_for(&["service"], "running", Type::Bool, "Whether the unit is active.")
    .field_for(&["service"], "enabled", Type::Bool, "Whether it starts at boot.")
    .field_for(&["user"], "uid", number(), "The account's number.")
    .field_for(&["user", "group"], "gid", number(), "The number of the group, or of the account's main group.")
    .field_for(&["user"], "home", text(), "The account's home directory.")
    .field_for(&["user"], "shell", text(), "Its login shell.")
    .field_for(&["group"], "members", Type::list(Type::String).optional(), "The accounts that the group lists.")
}

fn links(attributes: &Attributes, links: &mut Links) {
    command::links(attributes, links);
    links.by_attribute("path", Claim::Uses, attributes.known::<AbsPath>("path"));
    let glob = attributes
        .known("glob")
        .and_then(|pattern| Glob::new(&pattern).ok());
    links.by_attribute("glob", Claim::Uses, glob.map(|glob| glob.start));
    for sort in ["package", "group"] {
        links.by_attribute(
            sort,
            Claim::Uses,
            attributes.known(sort).map(|name| Thing::Named(sort, name)),
        );
    }
    let unit = attributes
        .known::<String>("service")
        .and_then(|name| name.parse::<UnitName>().ok());
    links.by_attribute(
        "service",
        Claim::Uses,
        unit.map(|unit| Thing::Named("unit", unit.to_string())),
    );
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let subject = SUBJECTS
        .iter()
        .chain(&["user"])
        .copied()
        .find(|name| attributes.has(name));
    let Some(subject) = subject else {
        let error = attributes.invalid_name(format!("{} has nothing to look at", attributes.id()));
        return Err(error
            .help(
                "give `path`, `glob`, `command`, `shell`, `package`, `service`, `user` or `group`",
            )
            .into());
    };
    let is_stray =
        |name: &&str| *name != subject && !COMMAND.contains(&subject) && attributes.has(name);
    if let Some(stray) = ["user", "cwd", "env", "stdin", "secret"]
        .into_iter()
        .find(is_stray)
    {
        let error = attributes.invalid(stray, format!("`{stray}` does not go with `{subject}`"));
        return Err(error
            .help("remove it: it is for `command` or `shell`")
            .into());
    }
    let unfit = |help: String| {
        attributes
            .invalid(
                subject,
                format!("`{subject}` has a value that it cannot take"),
            )
            .help(help)
    };
    Ok(Box::new(match subject {
        "path" => Probe::Path(attributes.require(subject)?),
        "glob" => Probe::Glob(Glob::new(&attributes.require(subject)?).map_err(unfit)?),
        "package" => Probe::Package(attributes.require(subject)?),
        "service" => Probe::Service(
            attributes
                .require::<String>(subject)?
                .parse()
                .map_err(|help: &str| unfit(help.into()))?,
        ),
        "user" => Probe::User(attributes.require(subject)?),
        "group" => Probe::Group(attributes.require(subject)?),
        _ => Probe::Command {
            command: command::read_look(attributes)?,
            is_secret: attributes.get("secret")? == Some(true) || attributes.holds_secret(),
        },
    }))
}

enum Probe {
    Path(AbsPath),
    Glob(Glob),
    Command { command: Command, is_secret: bool },
    Package(String),
    Service(UnitName),
    User(String),
    Group(String),
}

impl Resource for Probe {
    /// The engine asks for the fields.
    fn decide(&self, _: &View) -> Result<Decision, Halt> {
        Ok(Decision::default())
    }

    fn field(&self, name: &str, view: &View) -> Result<Value, Halt> {
        let (exists, value) = match self {
            Self::Path(path) => return of_path(path, name, view),
            Self::Glob(glob) => {
                return Ok(glob.paths(view)?.iter().map(ToString::to_string).collect());
            }
            Self::Command { command, is_secret } => {
                let output = view.observe(OutputOf(command.clone()))?;
                let printed = match name {
                    "code" => return Ok(i64::from(output.code).into()),
                    "stdout" => &output.stdout,
                    "stderr" => &output.stderr,
                    _ => return Ok(Value::Null),
                };
                let text = Value::from(&*String::from_utf8_lossy(printed));
                return Ok(if *is_secret { text.into_secret() } else { text });
            }
            Self::Package(package) => {
                let versions = view.observe(DatabaseOf(None))?.versions(package);
                let installed = versions.iter().rfind(|it| it.unfinished.is_none());
                (
                    installed.is_some(),
                    installed.map(|it| it.version.as_str().into()),
                )
            }
            Self::Service(unit) => {
                let question = UnitOf {
                    manager: Manager::System,
                    unit: unit.clone(),
                    staleness: Staleness::WithFiles,
                };
                let state = view.observe(question)?;
                let is_so = if name == "running" {
                    state.activity == Activity::Running
                } else {
                    state.enablement == Enablement::Enabled
                };
                (state.load != Load::Missing, Some(is_so.into()))
            }
            Self::User(user) => {
                let found = view.observe(UserOf(user.clone()))?.as_ref();
                let value = found.map(|user| match name {
                    "uid" => i64::from(user.uid).into(),
                    "gid" => i64::from(user.gid).into(),
                    "home" => user.home.as_str().into(),
                    _ => user.shell.as_str().into(),
                });
                (found.is_some(), value)
            }
            Self::Group(group) => {
                let found = view.observe(GroupOf(group.clone()))?.as_ref();
                let value = found.map(|group| match name {
                    "gid" => i64::from(group.gid).into(),
                    _ => group.members.iter().map(String::as_str).collect(),
                });
                (found.is_some(), value)
            }
        };
        Ok(if name == "exists" {
            exists.into()
        } else {
            value.unwrap_or(Value::Null)
        })
    }
}

fn of_path(path: &AbsPath, name: &str, view: &View) -> Result<Value, Halt> {
    // What usually follows shares the first round trip.
    match name {
        "owner" => view.prefetch(UserOf("0".into())),
        "group" => view.prefetch(GroupOf("0".into())),
        "sha256" => _ = (view.digest(path), secret_files::is_marked(view, path)),
        _ => {}
    }
    let Some(stat) = view.entry(path)?.stat else {
        return Ok(if name == "exists" {
            false.into()
        } else {
            Value::Null
        });
    };
    let (uid, gid) = (stat.uid.to_string(), stat.gid.to_string());
    Ok(match (name, &stat.kind) {
        ("exists", _) => true.into(),
        ("type", FileKind::File) => "file".into(),
        ("type", FileKind::Directory) => "directory".into(),
        ("type", FileKind::Symlink { .. }) => "link".into(),
        ("type", FileKind::Special) => "special".into(),
        ("mode", _) => format!("{:04o}", stat.mode).into(),
        ("owner", _) => view
            .observe(UserOf(uid.clone()))?
            .as_ref()
            .map_or(uid, |user| user.name.clone())
            .into(),
        ("group", _) => view
            .observe(GroupOf(gid.clone()))?
            .as_ref()
            .map_or(gid, |group| group.name.clone())
            .into(),
        ("size", _) => i64::try_from(stat.size).unwrap_or(i64::MAX).into(),
        ("target", FileKind::Symlink { target }) => target.as_str().into(),
        ("sha256", FileKind::File) => match view.digest(path)? {
            // A digest tells as much as the file to someone who can guess it.
            Some(digest) if secret_files::is_marked(view, path)? => {
                Value::from(digest.to_string()).into_secret()
            }
            digest => digest.map_or(Value::Null, |digest| digest.to_string().into()),
        },
        _ => Value::Null,
    })
}
