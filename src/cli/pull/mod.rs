//! `kst pull`: this machine converges itself from a git repository.

mod checkout;

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use kst_core::{AbsPath, Diagnostic, HostName};
use kst_engine::{Event, HostOutcome, HostStatus, Listener, Mode};
use kst_eval::Fleet;
use kst_host::{Access, Route};
use kst_inventory::Inventory;
use kst_world::{Failure, HostConnection, Shared};

use super::context::Context;
use super::converge::{Converge, Plan, Scope};
use super::exit::Exit;
use super::flags::Globals;
use super::format::Format;
use super::output::ReportFlags;
use super::pause::Paused;
use super::refusal::{Refusal, cannot};
use crate::report::{json, printable_line, to_stderr};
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
        self.format
            .reporting_refusal(context, || Ok(self.check(&context.given)?))?;
        let mut globals = with_absolute_paths(context.given.clone());
        globals.is_pull = true;
        let (state_dir, paused) = match own_state(&globals) {
            Ok(state) => state,
            Err(failure) => return Ok(self.fail(failure.message)),
        };
        if let Some(paused) = paused.filter(|_| !self.plan) {
            say(&format!("nothing was pulled: {paused}"));
            self.print_json(HostStatus::Skipped(paused.to_string()));
            return Ok(Exit::Done);
        }
        let signers = self.allowed_signers.as_deref();
        let checkout = match Checkout::fetch(&state_dir, &self.url, &self.revision, signers) {
            Ok(checkout) => checkout,
            Err(reason) => return Ok(self.fail(reason)),
        };
        say(&format!("pulled commit {:.12}", checkout.commit));
        let mut context = Context::new(globals);
        let entered = std::env::set_current_dir(&checkout.directory)
            .map_err(|error| cannot("enter", &checkout.directory, error))
            .and_then(|()| context.read_manifest());
        Ok(self
            .format
            .reporting_refusal(&context, || Ok(entered?))
            .and_then(|()| self.converge(&context))
            .unwrap_or_else(|refusal| refusal.report(&context.sources)))
    }

    fn check(&self, globals: &Globals) -> Result<(), Diagnostic> {
        if globals.sudo || globals.doas || globals.ask_sudo_password || globals.sudo_user.is_some()
        {
            let error = Diagnostic::error("a pull works as the account that runs it");
            return Err(error.help("run `sudo kst pull`"));
        }
        if let Some(path) = &self.allowed_signers {
            std::fs::File::open(path).map_err(|error| cannot("read", path, error))?;
        }
        Ok(())
    }

    fn fail(&self, reason: String) -> Exit {
        say(&format!("nothing was changed: {reason}"));
        self.print_json(HostStatus::Failed(Some(reason)));
        Exit::Failed
    }

    /// For a pull that ends before it has any states.
    fn print_json(&self, status: HostStatus) {
        if self.format == Format::Text {
            return;
        }
        let host = HostOutcome::without_resources(HostName::new(&*self.names()[0]), status);
        if self.format == Format::Jsonl {
            json::Stream.on_event(Event::Finished(&host));
        }
        self.report
            .print(self.format, &[host], Mode::Converge, None);
    }

    /// What this machine may be called in the inventory.
    fn names(&self) -> [String; 2] {
        if let Some(name) = &self.name {
            return [name.clone(), name.clone()];
        }
        let full = rustix::system::uname()
            .nodename()
            .to_string_lossy()
            .into_owned();
        let short = full.split('.').next().unwrap_or_default().to_owned();
        [full, short]
    }

    fn converge(self, context: &Context) -> Result<Exit, Refusal> {
        let names = self.names();
        let scope = Scope {
            own_target: Some(Box::new(move |inventory| own_name(&names, inventory))),
            prune: self.prune,
            format: self.format,
            report: self.report,
            ..Scope::default()
        };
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
}

fn say(line: &str) {
    to_stderr(&printable_line(line));
}

fn own_name(names: &[String; 2], inventory: &Inventory) -> Result<String, Diagnostic> {
    let members = inventory.members();
    match names
        .iter()
        .find(|name| members.contains_key(&HostName::new(name.as_str())))
    {
        Some(name) => Ok(name.clone()),
        None if members.is_empty() => Ok(names[0].clone()),
        None => Err(
            Diagnostic::error(format!("the inventory has no host `{}`", names[0]))
                .help("add this machine to it, or say with `--name` what it is called there"),
        ),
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
