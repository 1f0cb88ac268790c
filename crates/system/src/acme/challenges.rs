//! Putting the answers to challenges where the server looks for them, and taking them away again.

use instant_acme::{ChallengeHandle, ChallengeType, Identifier};
use kst_core::AbsPath;
use kst_host::{Command, Content, ErrorKind, Expect, Op, OutputSink, Permissions, Running};
use kst_world::{Failure, HostConnection};

use super::Settings;

const PAGES: &str = ".well-known/acme-challenge";

pub struct Answer {
    /// The name of a page or of a TXT record.
    name: String,
    text: String,
}

impl Answer {
    pub fn to(challenge: &ChallengeHandle<'_>) -> Result<Self, Failure> {
        let is_plain = |text: &str, more: &str| {
            !text.starts_with('.')
                && !text.is_empty()
                && text
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || more.contains(c))
        };
        match (&challenge.r#type, challenge.identifier().identifier) {
            (ChallengeType::Dns01, Identifier::Dns(name)) if is_plain(name, "-_.") => Ok(Self {
                name: format!("_acme-challenge.{name}."),
                text: challenge.key_authorization().dns_value(),
            }),
            (ChallengeType::Http01, _) if is_plain(&challenge.token, "-_") => Ok(Self {
                name: challenge.token.clone(),
                text: challenge.key_authorization().as_str().into(),
            }),
            _ => Err(Failure::new(
                "the ACME server has sent a malformed challenge",
            )),
        }
    }
}

/// What has been put in place so far.
#[derive(Default)]
pub struct Published {
    listener: Option<Running>,
    files: Vec<AbsPath>,
    cleanups: Vec<Command>,
}

impl Settings {
    pub(super) fn challenge_type(&self) -> ChallengeType {
        if self.dns_command.is_some() {
            ChallengeType::Dns01
        } else {
            ChallengeType::Http01
        }
    }
}

impl Published {
    pub async fn add(
        &mut self,
        settings: &Settings,
        answers: &[Answer],
        connection: &HostConnection,
        live: OutputSink<'_>,
    ) -> Result<(), Failure> {
        if let Some(command) = &settings.dns_command {
            for Answer { name, text } in answers {
                self.cleanups
                    .push(command.clone().args(["cleanup", name, text]));
                connection
                    .run(command.clone().args(["present", name, text]), Some(live))
                    .await?;
            }
            return Ok(());
        }
        if let Some(port) = settings.port {
            let pages = Vec::from_iter(
                answers
                    .iter()
                    .map(|it| (format!("/{PAGES}/{}", it.name), it.text.clone())),
            );
            match connection.host.serve(port, pages).await? {
                Ok(listener) => {
                    self.listener = Some(listener);
                    return Ok(());
                }
                Err(error)
                    if settings.webroot.is_some()
                        && matches!(error.kind, ErrorKind::Busy | ErrorKind::Unsupported) => {}
                Err(error) => {
                    return Err(Failure::new(format!(
                        "{error}; give the `acme` a `webroot` or a `dns_command`"
                    )));
                }
            }
        }
        let mut ops = Vec::new();
        for (webroot, answer) in settings.webroot.iter().cycle().zip(answers) {
            let path = webroot.join(PAGES).join(&answer.name);
            self.files.push(path.clone());
            let permissions = Permissions {
                mode: Some(0o644),
                ..Permissions::default()
            };
            ops.push(Op::Write {
                path,
                content: Content::bytes(&answer.text),
                permissions,
                expect: Expect::Anything,
                validate: None,
            });
        }
        connection.apply(ops).await
    }

    /// What is left behind does no harm, so a failure here fails nothing.
    pub async fn withdraw(self, connection: &HostConnection, live: OutputSink<'_>) {
        drop(self.listener);
        _ = connection
            .apply(
                self.files
                    .into_iter()
                    .map(|path| Op::Remove { path })
                    .collect(),
            )
            .await;
        for command in self.cleanups {
            _ = connection.run(command, Some(live)).await;
        }
    }
}
