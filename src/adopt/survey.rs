//! The things that a script lists: those of the kinds that are written in the language.

use kst_core::intern;
use kst_core::value::Value;
use kst_host::Command;
use kst_world::{Failure, HostConnection};

use super::Draft;

/// Each line that a script prints, split at its tabs.
pub async fn records(
    connection: &HostConnection,
    script: &str,
    arguments: &[&str],
) -> Result<Vec<Vec<String>>, Failure> {
    let command = Command::tool(["sh", "-ec", script, "sh"]).args(arguments.iter().copied());
    let output = connection.host.run(command, None).await??;
    let said = String::from_utf8_lossy(&output.stderr);
    if output.truncated || output.code != 0 && !said.is_empty() {
        return Err(Failure::new(
            said.trim()
                .lines()
                .last()
                .unwrap_or("the host has too much to list"),
        ));
    }
    let printed = String::from_utf8_lossy(&output.stdout);
    Ok(printed
        .lines()
        .map(|line| line.split('\t').map(String::from).collect())
        .collect())
}

/// What is left out is noted on the first.
pub async fn drafts(
    connection: &HostConnection,
    kind: &str,
    name: &str,
) -> Result<Vec<Draft>, Failure> {
    let (mut drafts, mut notes) = (Vec::new(), Vec::new());
    for record in records(connection, include_str!("survey.sh"), &[kind, name]).await? {
        match &record[..] {
            [sort, note] if sort == "note" => notes.push(format!("Note that {note}.")),
            [kind, name, attributes @ ..] => {
                let attributes = attributes.iter().filter_map(|text| attribute(text));
                drafts.push(
                    attributes.fold(Draft::new(kind, name), |draft, (key, value)| {
                        draft.with(key, value)
                    }),
                );
            }
            _ => {}
        }
    }
    drafts
        .iter_mut()
        .take(1)
        .for_each(|first| first.notes.append(&mut notes));
    Ok(drafts)
}

fn attribute(text: &str) -> Option<(&'static str, Value)> {
    let (key, value) = text.split_once('=')?;
    Some(match key.strip_suffix(':') {
        Some(key) => (
            intern(key),
            kst_data::json::from_serde(&serde_json::from_str(value).ok()?),
        ),
        None => (intern(key), value.into()),
    })
}
