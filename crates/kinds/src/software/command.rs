//! The attributes that say what to run, and how.

use std::time::Duration;

use indexmap::IndexMap;
use kst_core::AbsPath;
use kst_core::value::Value;
use kst_host::Command;
use kst_resource::{Attributes, Claim, FromValue, Invalid, Links, Thing};

/// For a command that only looks, and has no `timeout`.
pub const LOOK_TIMEOUT: Duration = Duration::from_secs(60);

/// Holds a secret script: other users cannot read the environment as they can the arguments.
const SCRIPT_VARIABLE: &str = "KST_SCRIPT";
const RUN_FROM_VARIABLE: &str = r#"kst_script=$KST_SCRIPT; unset KST_SCRIPT; eval "$kst_script""#;

/// What the command needs: its directory, its user and its program.
pub fn links(attributes: &Attributes, links: &mut Links) {
    links.by_attribute("cwd", Claim::Uses, attributes.known::<AbsPath>("cwd"));
    links.by_attribute(
        "user",
        Claim::Uses,
        attributes
            .known("user")
            .map(|user| Thing::Named("user", user)),
    );
    let program = attributes
        .known::<Vec<String>>("command")
        .and_then(|argv| AbsPath::new(argv.first()?).ok());
    links.by_attribute("command", Claim::Uses, program);
}

/// From `command` or `shell`, with `user`, `env`, `cwd` and `stdin`.
pub fn read(attributes: &Attributes) -> Result<Command, Invalid> {
    let given = given(attributes)?;
    check_no_secret_argument(attributes)?;
    let command = command(attributes, given, &shared_options(attributes)?)?.unwrap_or_default();
    let stdin = attributes
        .get::<String>("stdin")?
        .unwrap_or_default()
        .into_bytes();
    Ok(Command { stdin, ..command })
}

/// The same for a command that only looks.
pub fn read_look(attributes: &Attributes) -> Result<Command, Invalid> {
    let command = read(attributes)?;
    Ok(Command {
        timeout: command.timeout.or(Some(LOOK_TIMEOUT)),
        ..command
    })
}

/// The attribute that says what to run.
pub fn given(attributes: &Attributes) -> Result<&'static str, Invalid> {
    let given = ["command", "shell"]
        .into_iter()
        .find(|name| attributes.has(name));
    given.ok_or_else(|| {
        let error =
            attributes.invalid("command", format!("{} has nothing to run", attributes.id()));
        error
            .help("add `command = [\"program\", \"argument\"]` or `shell = '…'`")
            .into()
    })
}

pub fn check_no_secret_argument(attributes: &Attributes) -> Result<(), Invalid> {
    let is_list = |name: &str| {
        attributes
            .raw(name)
            .is_some_and(|value| value.as_list().is_some())
    };
    let exposed = ["command", "unless", "only_if"]
        .into_iter()
        .find(|name| attributes.is_secret(name) && is_list(name));
    let Some(name) = exposed else { return Ok(()) };
    let message = format!(
        "`{name}` holds a secret, which every user of the host could see in the process list"
    );
    Err(attributes
        .invalid(name, message)
        .help("pass it in `env` or `stdin`")
        .into())
}

/// What all the commands of a resource have in common.
pub fn shared_options(attributes: &Attributes) -> Result<Command, Invalid> {
    let mut env = Vec::new();
    for (name, value) in attributes
        .get::<IndexMap<String, Value>>("env")?
        .unwrap_or_default()
    {
        let value = value.as_int().map_or_else(
            || String::from_value(&value).unwrap_or_default(),
            |int| int.to_string(),
        );
        if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
            let error =
                attributes.invalid("env", format!("{name:?} cannot be an environment variable"));
            return Err(error
                .help("a name has no `=`, and neither name nor value has a NUL character")
                .into());
        }
        env.push((name, value));
    }
    Ok(Command {
        cwd: attributes.get("cwd")?,
        user: attributes.get("user")?,
        timeout: attributes.timeout(),
        env,
        ..Command::default()
    })
}

/// From a script or a list of arguments.
pub fn command(
    attributes: &Attributes,
    name: &str,
    shared_options: &Command,
) -> Result<Option<Command>, Invalid> {
    let Some(value) = attributes.get::<Value>(name)? else {
        return Ok(None);
    };
    let is_script = value.as_list().is_none();
    let words: Vec<String> = if is_script {
        vec![attributes.require(name)?]
    } else {
        attributes.require(name)?
    };
    if words.first().is_none_or(|first| first.trim().is_empty())
        || words.iter().any(|word| word.contains('\0'))
    {
        let error = attributes.invalid(name, format!("`{name}` is empty or has a NUL character"));
        return Err(error.help("give something to run").into());
    }
    let command = shared_options.clone();
    Ok(Some(match words.as_slice() {
        _ if !is_script => command.args(words),
        [script] if attributes.is_secret(name) => command
            .args(["sh", "-c", RUN_FROM_VARIABLE])
            .env(SCRIPT_VARIABLE, script),
        _ => command.args(["sh", "-c", "--"]).args(words),
    }))
}
