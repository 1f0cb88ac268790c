//! The controller's half of the start-up script: sudo's password, the upload, and the choice of back end.

use std::time::Duration;

use kst_agent::convention::{AGENT_SERVED, GREETING};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};

use super::agents::AgentDirectory;
use super::process::Pipes;
use super::stderr::{LOGGED_IN, SUDO_PROMPT, one_line};
use crate::{BackEnd, LinkError, Sudo};

const SCRIPT: &str = include_str!("start.sh");
const MOST_NOISE: u64 = 4 << 20;
/// Followed by the name of an agent.
const UPLOAD: &str = "upload ";
/// What sudo and sudo-rs say when `-n` keeps them from asking.
const NEEDS_PASSWORD: [&str; 2] = [
    "a password is required",
    "interactive authentication is required",
];

pub enum Started {
    Agent,
    /// The pipes are those of a `sh` that awaits commands.
    Shell {
        reason: String,
    },
}

pub struct Startup {
    pub sudo: Sudo,
    pub sudo_user: Option<String>,
    pub agents: AgentDirectory,
    pub heartbeat: Duration,
}

impl Startup {
    pub async fn run(&self, pipes: &mut Pipes, back_end: BackEnd) -> Result<Started, LinkError> {
        // Failed writes are not reported here: the reason comes with the end of the output.
        let _ = pipes
            .input
            .write_all(self.script(back_end).as_bytes())
            .await;
        let (mut line, mut noise, mut prompts) = (Vec::new(), Vec::new(), 0);
        let mut output = (&mut pipes.output).take(MOST_NOISE);
        loop {
            tokio::select! {
                read = output.read_until(b'\n', &mut line) => if !matches!(read, Ok(1..)) { break },
                () = pipes.stderr.prompted_after(prompts) => {
                    let _ = pipes.input.write_all(self.password(prompts)?.as_bytes()).await;
                    prompts += 1;
                    continue;
                }
            }
            let whole_line = std::mem::take(&mut line);
            match String::from_utf8_lossy(&whole_line)
                .strip_prefix(GREETING)
                .map(str::trim)
            {
                Some("agent") => return Ok(Started::Agent),
                Some(request) if request.starts_with(UPLOAD) => {
                    let mut agents = self.agents.offers().flat_map(|offer| &offer.agent);
                    let agent = agents.find(|agent| agent.name == request[UPLOAD.len()..]);
                    let program = &agent.ok_or_else(LinkError::protocol)?.program;
                    tracing::info!(bytes = program.len(), "uploading the agent");
                    let _ = pipes.input.write_all(program).await;
                }
                Some(reason) => {
                    let _ = pipes.input.write_all(b"proceed\n").await;
                    return Ok(Started::Shell {
                        reason: one_line(reason),
                    });
                }
                None if whole_line.trim_ascii().is_empty() => {}
                None => noise = whole_line,
            }
        }
        if output.limit() == 0 {
            return Err(LinkError(
                "the login prints without end instead of starting a shell".into(),
            ));
        }
        // A login that is not allowed a shell says so on standard output.
        let printed =
            Some(one_line(&String::from_utf8_lossy(&noise))).filter(|printed| !printed.is_empty());
        Err(LinkError(
            match pipes.stderr.final_reason().await.or(printed) {
                Some(reason) if NEEDS_PASSWORD.iter().any(|it| reason.ends_with(it)) => {
                    format!("{reason}; use --ask-sudo-password")
                }
                Some(reason) if reason.starts_with("doas: Auth") => {
                    format!(
                        "{reason}; kst needs a rule with `nopass`, since doas takes a password only from a terminal"
                    )
                }
                Some(reason) => reason,
                None => "the connection ended before a shell had started".into(),
            },
        ))
    }

    fn password(&self, prompts: usize) -> Result<String, LinkError> {
        match &self.sudo {
            Sudo::Password(password) if password.0.contains(['\n', '\r', '\0']) => Err(LinkError(
                "sudo cannot take a password with a line break in it".into(),
            )),
            Sudo::Password(password) if prompts == 0 => Ok(format!("{}\n", password.0)),
            _ => Err(LinkError("sudo: the password is wrong".into())),
        }
    }

    /// One compound command that never returns, so `sh` reads all of it first and nothing after it.
    fn script(&self, back_end: BackEnd) -> String {
        let mut script = format!("say() {{ printf '\\n{GREETING} %s\\n' \"$1\"; }}\n");
        script += "shell() { say \"$1\"; read -r word && [ \"$word\" = proceed ] && cd / && exec /bin/sh; exit 1; }\n";
        script += &match back_end {
            BackEnd::Shell => "shell 'the shell was asked for'".to_owned(),
            _ => format!(
                "{}heartbeat={} served={AGENT_SERVED}\n{}",
                self.choice_of_agent(),
                self.heartbeat.as_millis(),
                without_comments(SCRIPT),
            ),
        };
        let (program, options) = match self.sudo {
            Sudo::No => return format!("{{ echo '{LOGGED_IN}' >&2\n{script}\nexit; }}\n"),
            Sudo::Passwordless => ("sudo", "-H -n".to_owned()),
            Sudo::Password(_) => ("sudo", format!("-H -S -p '{SUDO_PROMPT}'")),
            Sudo::Doas => ("doas", "-n".to_owned()),
        };
        let (is_there, target) = match self.sudo_user.as_deref().map(quote) {
            Some(user) => (
                format!("cd /; [ \"$(id -un)\" != {user} ]"),
                format!("-u {user}"),
            ),
            None => ("[ \"$(id -u)\" != 0 ]".into(), String::new()),
        };
        format!(
            "{{ echo '{LOGGED_IN}' >&2; set -- /bin/sh -c {}; unset XDG_CACHE_HOME\n\
             {is_there} || exec \"$@\"\n\
             command -v {program} >/dev/null || {{ echo '{program} is not installed there' >&2; exit 1; }}\n\
             exec {program} {options} {target} -- \"$@\"; }}\n",
            quote(&script)
        )
    }

    /// Sets `agent` and `size` for the host's processor, or else starts the shell.
    fn choice_of_agent(&self) -> String {
        let mut script = "system=$(uname -sm)\ncase $system in\n".to_owned();
        for offer in self.agents.offers() {
            let action = match &offer.agent {
                Ok(agent) => format!("agent={} size={}", agent.name, agent.program.len()),
                Err(reason) => format!("shell {}", quote(&one_line(reason))),
            };
            script += &format!("'Linux {}'*) {action} ;;\n", offer.machine());
        }
        script + "*) shell \"this kst has no agent for $system\" ;;\nesac\n"
    }
}

/// `text` as one word of `sh`.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

pub fn without_comments(script: &str) -> String {
    let lines = script
        .lines()
        .map(str::trim_start)
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.flat_map(|line| [line, "\n"]).collect()
}
