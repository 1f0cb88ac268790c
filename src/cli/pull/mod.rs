//! `kst pull`: this machine converges itself from a git repository.

mod checkout;

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use kst_core::{AbsPath, Diagnostic, HostName};
use kst_eval::Fleet;
use kst_host::{Access, Route};
use kst_world::{Failure, HostConnection, Shared};

use super::context::Context;
use super::converge::{Converge, Plan, Scope};
use super::exit::Exit;
use super::flags::Globals;
use super::format::Format;
use super::output::ReportFlags;
use super::pause::Paused;
use super::refusal::{Refusal, cannot};
use crate::report::{printable_line, to_stderr};
use checkout::Checkout;

#[derive(Args)]
pub struct Pull {
    /// The repository, as git accepts it. `-f` and `-i` are then paths inside it
    url: String,

    /// A branch, a tag or a commit
    #[arg(long, value_name = "REVISION", default_value = "HEAD")]
    revision: String,

    /// This machine's name in the inventory [default: its host name]
    #[arg(long, value_name = "HOST")]
    name: Option<String>,

    /// Accept only a commit that one of the SSH keys in this file has signed
    #[arg(long, value_name = "FILE")]
    allowed_signers: Option<PathBuf>,

    /// Show what would change, and change nothing
    #[arg(long)]
    plan: bool,

    /// Also remove what this project created and no longer declares
    #[arg(long)]
    prune: bool,

    /// Let `at_once` overlook the other hosts, which a pull cannot reach
    #[arg(long)]
    ignore_down: bool,

    #[arg(long, value_enum, default_value_t)]
    format: Format,

    #[command(flatten)]
    report: ReportFlags,
}

impl Pull {
    pub fn run(self, context: &Context) -> Result<Exit, Refusal> {
        let globals = with_absolute_paths(context.given.clone());
        if globals.sudo || globals.doas || globals.ask_sudo_password || globals.sudo_user.is_some()
        {
            return Err(
                Diagnostic::error("a pull works as the account that runs it")
                    .help("run `sudo kst pull`")
                    .into(),
            );
        }
        if let Some(path) = &self.allowed_signers {
            std::fs::File::open(path).map_err(|error| cannot("read", path, error))?;
        }
        let say = |line: &str| to_stderr(&printable_line(line));
        let fetched = own_state(&globals)
            .map_err(|failure| failure.message)
            .and_then(|(state_dir, paused)| match paused {
                Some(paused) if !self.plan => Ok(Err(paused)),
                _ => Checkout::fetch(
                    &state_dir,
                    &self.url,
                    &self.revision,
                    self.allowed_signers.as_deref(),
                )
                .map(Ok),
            });
        match fetched {
            Ok(Ok(checkout)) => {
                say(&format!("pulled commit {:.12}", checkout.commit));
                std::env::set_current_dir(&checkout.directory)
                    .map_err(|error| cannot("enter", &checkout.directory, error))?;
                let mut context = Context::new(globals);
                Ok(self
                    .converge(&mut context)
                    .unwrap_or_else(|refusal| refusal.report(&context.sources)))
            }
            Ok(Err(paused)) => {
                say(&format!("nothing was pulled: {paused}"));
                Ok(Exit::Done)
            }
            Err(reason) => {
                say(&format!("nothing was changed: {reason}"));
                Ok(Exit::Failed)
            }
        }
    }

    fn converge(self, context: &mut Context) -> Result<Exit, Refusal> {
        context.read_manifest()?;
        let name = self.own_name(context)?;
        let scope = Scope {
            targets: vec![name.to_string()],
            prune: self.prune,
            format: self.format,
            report: self.report,
            ..Scope::default()
        };
        context.globals.own_name = Some(name);
        if self.plan {
            Plan {
                scope,
                exit_code: false,
            }
            .run(context)
        } else {
            Converge {
                scope,
                ignore_down: self.ignore_down,
                ..Converge::default()
            }
            .run_as("pull", context)
        }
    }

    fn own_name(&self, context: &Context) -> Result<HostName, Refusal> {
        let inventory = context.inventory(&context.globals.keyring())?;
        let own = rustix::system::uname()
            .nodename()
            .to_string_lossy()
            .into_owned();
        let candidates = match &self.name {
            Some(name) => [name.as_str(); 2],
            None => [&own, own.split('.').next().unwrap_or_default()],
        };
        match candidates
            .into_iter()
            .map(HostName::new)
            .find(|name| inventory.members().contains_key(name))
        {
            Some(name) => Ok(name),
            None if inventory.members().is_empty() => Ok(HostName::new(candidates[0])),
            None => Err(Diagnostic::error(format!(
                "the inventory has no host `{}`",
                candidates[0]
            ))
            .help("add this machine to it, or say with `--name` what it is called there")
            .into()),
        }
    }
}

/// These flags name files of the machine, and the working directory is about to become the checkout.
fn with_absolute_paths(mut globals: Globals) -> Globals {
    for path in globals
        .age_identity
        .iter_mut()
        .chain(&mut globals.vault_password_file)
        .chain(&mut globals.state_dir)
    {
        *path = std::path::absolute(&path).unwrap_or_default();
    }
    globals
}

/// The state directory, and the pause that it records.
fn own_state(globals: &Globals) -> Result<(AbsPath, Option<Paused>), Failure> {
    let runtime = tokio::runtime::Runtime::new()
        .map_err(|error| Failure::new(format!("cannot start: {error}")))?;
    runtime.block_on(async {
        let host = kst_host::connect(&Route::Local, &Access::default()).await?;
        let state_dir = match &globals.state_dir {
            Some(given) => AbsPath::new(given)
                .map_err(|error| Failure::new(format!("`--state-dir` is wrong: {error}")))?,
            None => host.account().state_dir.clone(),
        };
        let connection = HostConnection {
            host,
            state_dir,
            per_host: Shared::default(),
            per_run: Arc::default(),
        };
        let paused = Paused::of(&connection).await;
        connection.host.close().await;
        Ok((connection.state_dir, paused?))
    })
}
