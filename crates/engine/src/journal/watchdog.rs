//! What lets a host undo a run by itself: a script that does it, and a process that waits for a confirmation.

use std::time::Duration;

use kst_host::{Command, Content, Op};
use kst_resource::{StoredDeclaration, UndoCommand};
use kst_world::{Failure, HostConnection, write_private};

use super::format::Shape;
use super::undoing::{Restoration, Resumption};
use super::{RunDirectory, Undoing};

const TIME_TO_START: Duration = Duration::from_secs(20);

type Line = Vec<Vec<u8>>;

pub(super) async fn arm(
    connection: &HostConnection,
    place: &RunDirectory,
    patience: Duration,
) -> Result<(), Failure> {
    let watchdog = format!(
        "patience={}\n{}",
        patience.as_secs(),
        include_str!("watchdog.sh")
    );
    let files = [
        (place.directory.join("watchdog.sh"), watchdog),
        (place.unconfirmed(), String::new()),
    ];
    connection
        .apply(
            files
                .map(|(path, text)| write_private(path, Content::bytes(text)))
                .into(),
        )
        .await?;
    let start = Command::tool(["sh", "-c", include_str!("arm.sh")]);
    let start = Command {
        cwd: Some(place.directory.clone()),
        timeout: Some(TIME_TO_START),
        ..start
    };
    let unarmed = |failure: Failure| Failure {
        message: format!("no watchdog started: {}", failure.message),
        ..failure
    };
    connection.run(start, None).await.map(drop).map_err(unarmed)
}

/// Marks are left out: only the controller can talk to a cluster.
pub(super) fn undo_script(place: &RunDirectory, undoing: &Undoing) -> Op {
    let stops = undoing
        .stops
        .iter()
        .flat_map(|service| switches(service, None));
    let paths = undoing
        .paths
        .iter()
        .map(|restoration| path_line(place, restoration));
    let inverses = undoing
        .inverses
        .iter()
        .map(|inverse| command_line(&inverse.command));
    let commands = undoing.commands.iter().map(command_line);
    let services = undoing
        .resumptions
        .iter()
        .flat_map(|undo| switches(&undo.resource, reaction(undo)));
    let mut script = include_bytes!("undo.sh").to_vec();
    for line in inverses
        .chain(stops)
        .chain(paths)
        .chain(commands)
        .chain(services)
    {
        // Quoting fails only for a NUL, which no path or argument has.
        script.extend(shlex::bytes::try_join(line.iter().map(Vec::as_slice)).unwrap_or_default());
        script.push(b'\n');
    }
    write_private(place.directory.join("undo.sh"), Content::bytes(script))
}

fn command_line(command: &UndoCommand) -> Line {
    let env = command
        .env
        .iter()
        .map(|(name, value)| format!("{name}={value}"));
    let words = ["run".to_owned()]
        .into_iter()
        .chain(env)
        .chain(["--".to_owned()])
        .chain(command.argv.clone());
    words.map(Vec::from).collect()
}

fn path_line(place: &RunDirectory, restoration: &Restoration) -> Line {
    let (path, before) = (restoration.path.as_bytes().to_vec(), &restoration.before);
    let is_replaced = restoration.loses_content();
    let (function, last) = match (&before.shape, before.content()) {
        (Shape::Nothing, _) => return vec!["remove".into(), path],
        (Shape::Directory, _) => ("put_directory", None),
        (Shape::Link { target }, _) if is_replaced => {
            ("put_link", Some(target.as_bytes().to_vec()))
        }
        (_, Some(content)) if is_replaced => {
            ("put_file", Some(place.saved(content).as_bytes().to_vec()))
        }
        _ => ("permit", None),
    };
    let owner = format!(
        "{}:{}",
        before.uid.unwrap_or_default(),
        before.gid.unwrap_or_default()
    );
    let mode = before
        .mode
        .map(|mode| format!("{mode:04o}"))
        .unwrap_or_default();
    [function.into(), path, owner.into(), mode.into()]
        .into_iter()
        .chain(last)
        .collect()
}

/// The verb for a unit that reacts to its files, if it does.
fn reaction(undo: &Resumption) -> Option<&'static str> {
    let must_run = undo.resource.attributes.contains_key("running");
    match (undo.triggers.contains_key("restart_on"), must_run) {
        _ if undo.triggers.is_empty() => None,
        (true, true) => Some("restart"),
        (true, false) => Some("try-restart"),
        (false, true) => Some("reload-or-restart"),
        (false, false) => Some("try-reload-or-restart"),
    }
}

fn switches(service: &StoredDeclaration, reaction: Option<&'static str>) -> Vec<Line> {
    let verb = |attribute: &str, on, off| {
        Some(if service.attributes.get(attribute)?.as_bool()? {
            on
        } else {
            off
        })
    };
    let scope = if service
        .attributes
        .get("scope")
        .is_some_and(|scope| scope == "user")
    {
        "--user"
    } else {
        "--system"
    };
    let process = reaction.or(verb("running", "start", "stop"));
    let verbs = [
        verb("masked", "mask", "unmask"),
        verb("enabled", "enable", "disable"),
        process.and(Some("reset-failed")),
        process,
    ];
    let line = |verb| {
        ["systemctl", scope, verb, "--", &service.name]
            .map(Vec::from)
            .into()
    };
    let reread = reaction.map(|_| ["systemctl", scope, "daemon-reload"].map(Vec::from).into());
    reread
        .into_iter()
        .chain(verbs.into_iter().flatten().map(line))
        .collect()
}
