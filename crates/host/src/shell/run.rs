//! A command, in a shell of its own whose three streams become the command's.

use std::time::Duration;

use tokio::io::AsyncWriteExt;

use super::record::{Ended, Records, UNSUPPORTED};
use super::script::Line;
use super::worker::{Broken, Pool, Worker};
use crate::capture::Capture;
use crate::session::one_line;
use crate::{Channel, Command, ErrorKind, HostError, Output, OutputSink};

pub async fn command(
    pool: &Pool,
    command: &Command,
    live: Option<OutputSink<'_>>,
) -> Result<Result<Output, HostError>, Broken> {
    let (program, script) = match script(command, &pool.search_path) {
        Ok(prepared) => prepared,
        Err(error) => return Ok(Err(error)),
    };
    let _permit = pool.commands.acquire().await;
    let pipes = pool.session.new_shell().await?;
    let mut errors = Records::new(pipes.take_errors(), &pool.nonce);
    let mut worker = pool
        .start_worker(pipes, include_str!("scripts/run.sh"))
        .await?;
    let ready = worker.exchange(&script, 1).await?.pop().ok_or(Ended)?;
    let Worker {
        mut input,
        records: mut output,
        group,
    } = worker;
    if ready.code != 0 {
        group.detach();
        let kind = match ready.code {
            126 => ErrorKind::PermissionDenied,
            127 => ErrorKind::NotFound,
            UNSUPPORTED => ErrorKind::Unsupported,
            _ => ErrorKind::Other,
        };
        return Ok(Err(HostError::new(kind, one_line(&ready.stderr))));
    }
    while errors.piece().await?.is_some() {}

    let feed = async move {
        let _ = input.write_all(b"\n").await;
        let _ = input.write_all(&command.stdin).await;
        drop(input);
        std::future::pending().await
    };
    let collect = async {
        let mut capture = Capture::new(live);
        let (mut more_output, mut more_errors) = (true, true);
        while more_output || more_errors {
            let (channel, more, piece) = tokio::select! {
                piece = output.piece(), if more_output => (Channel::Stdout, &mut more_output, piece?),
                piece = errors.piece(), if more_errors => (Channel::Stderr, &mut more_errors, piece?),
            };
            *more = piece.inspect(|bytes| capture.add(channel, bytes)).is_some();
        }
        Ok::<_, Ended>(capture.finish(output.status().await?.code))
    };
    let timeout = command.timeout.unwrap_or(Duration::MAX);
    tokio::select! {
        output = collect => {
            let output = output?;
            group.detach();
            Ok(Ok(output))
        }
        () = tokio::time::sleep(timeout) => Ok(Err(HostError::timed_out(program, timeout))),
        never = feed => never,
    }
}

/// Variables are exported by the shell itself, so that their values are in no argument list.
fn script<'a>(command: &'a Command, search_path: &str) -> Result<(&'a str, Vec<u8>), HostError> {
    let program = command.argv.first().ok_or_else(HostError::empty_command)?;
    let refuse = |kind, reason: String| {
        Err(HostError::cannot(
            kind,
            "run",
            format_args!("`{program}`"),
            reason,
        ))
    };
    let mut texts = command
        .argv
        .iter()
        .chain(command.env.iter().map(|(_, value)| value))
        .chain(&command.user);
    if texts.any(|text| text.contains('\0')) {
        return refuse(
            ErrorKind::Other,
            "a NUL character cannot be passed on".into(),
        );
    }
    if let Some((name, _)) = command.env.iter().find(|(name, _)| !is_variable(name)) {
        return refuse(
            ErrorKind::Unsupported,
            format!("without the agent, no variable can be named {name:?}"),
        );
    }
    let own_path = command.env.iter().rfind(|(name, _)| name == "PATH");
    let search_path = own_path.map_or(search_path, |(_, value)| value);
    let exports = Line::new("export PATH").words(
        command
            .env
            .iter()
            .map(|(name, value)| format!("{name}={value}")),
    );
    let launch = (Line::new("launch").word(command.user.as_deref().unwrap_or_default()))
        .word(command.cwd.as_ref().map_or(&[][..], |cwd| cwd.as_bytes()))
        .word(search_path)
        .words(&command.argv);
    Ok((
        program,
        [b"environment() ".to_vec(), exports.bytes(), launch.bytes()].concat(),
    ))
}

fn is_variable(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}
