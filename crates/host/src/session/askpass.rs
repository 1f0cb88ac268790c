//! Giving ssh a password or a key's passphrase.
//!
//! ssh runs kst as its `SSH_ASKPASS` program, which fetches the answer through a socket in the master's private
//! directory. So the secret is in no file, argument or environment.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::path::Path;
use std::process::{Command, ExitCode};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixListener;
use tokio::task::JoinHandle;

use super::settings::Settings;
use crate::LoginSecrets;

const SOCKET: &str = "KST_ASKPASS_SOCKET";

/// Answers until it is dropped.
pub struct Askpass(JoinHandle<()>);

impl Askpass {
    pub fn serve(
        ssh: &mut Command,
        socket: &Path,
        mut secrets: LoginSecrets,
        settings: &Settings,
    ) -> io::Result<Self> {
        let listener = UnixListener::bind(socket)?;
        ssh.env("SSH_ASKPASS", std::env::current_exe()?)
            .env("SSH_ASKPASS_REQUIRE", "force")
            .env(SOCKET, socket);
        // A jump host asks through the same program, and must not get this host's password.
        let own_name = settings
            .proxy()
            .and(settings.get("hostkeyalias").or(settings.get("hostname")));
        let own_prompts = own_name
            .map(|name| ["'s password", ") "].map(|end| format!("@{name}{end}").to_lowercase()));
        Ok(Self(tokio::spawn(async move {
            while let Ok((mut stream, _)) = listener.accept().await {
                let mut prompt = String::new();
                _ = stream.read_to_string(&mut prompt).await;
                let prompt = prompt.to_lowercase();
                let is_own = own_prompts
                    .as_ref()
                    .is_none_or(|own| own.iter().any(|it| prompt.contains(it)));
                let answer = if prompt.starts_with("enter passphrase for") {
                    secrets.passphrase.clone()
                } else {
                    // A wrong one is tried only once.
                    secrets
                        .password
                        .take_if(|_| is_own && prompt.contains("password"))
                };
                if let Some(answer) = answer {
                    _ = stream.write_all(format!("{}\n", answer.0).as_bytes()).await;
                }
            }
        })))
    }
}

impl Drop for Askpass {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// None unless ssh has started this process to ask it something.
pub fn answer_ssh() -> Option<ExitCode> {
    let socket = std::env::var_os(SOCKET)?;
    let relay = || -> io::Result<bool> {
        let (mut stream, mut answer) =
            (std::os::unix::net::UnixStream::connect(socket)?, Vec::new());
        stream.write_all(
            std::env::args_os()
                .nth(1)
                .unwrap_or_default()
                .as_encoded_bytes(),
        )?;
        stream.shutdown(Shutdown::Write)?;
        stream.read_to_end(&mut answer)?;
        io::stdout().write_all(&answer)?;
        Ok(!answer.is_empty())
    };
    Some(if relay().unwrap_or(false) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
