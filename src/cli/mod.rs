//! The command line: one file for each command, and the [`session`] that those which read states share.

mod adopt;
mod certs;
mod check;
mod compile;
mod completions;
mod connections;
mod context;
mod converge;
mod convert;
mod doc;
mod exit;
mod facts;
mod flags;
mod fmt;
mod format;
mod graph;
mod habits;
mod history;
mod hosts;
mod init;
mod logging;
mod lsp;
mod man;
mod modules;
mod network;
mod origin;
mod output;
mod pause;
mod pool;
mod project;
mod pull;
mod reboots;
mod refusal;
mod replacement;
mod rollback;
mod run;
mod secret;
mod session;
mod test;
mod upgrade;
mod vars;
mod watch;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::report::{stdout_error, to_stderr};
use context::{Context, STACK_BYTES};
use exit::Exit;
use flags::Globals;
use refusal::Refusal;

/// Brings Linux hosts and Kubernetes clusters to a declared state, over SSH.
#[derive(Parser)]
#[command(name = "kst", version, max_term_width = 110)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: Globals,
}

#[derive(Subcommand)]
enum Command {
    /// Bring the targets to the declared state
    Converge(converge::Converge),
    /// Show what converge would change, and why
    Plan(converge::Plan),
    /// Find mistakes in the states without connecting to any host
    Check(check::Check),
    /// Converge the targets, and repair them whenever they drift
    Watch(watch::Watch),
    /// Converge this machine from a git repository
    Pull(pull::Pull),
    /// Keep `watch` and `pull` off the targets for a while
    Pause(pause::Pause),
    /// End a pause
    Resume(pause::Resume),
    /// Run a command on the targets
    Run(run::RunCommand),
    /// Upgrade the targets' packages
    Upgrade(upgrade::Upgrade),
    /// Run the tests in the files named *_test.kst
    Test(test::RunTests),
    /// Pin or copy the modules that kst.toml names
    Modules(modules::Modules),
    /// Show what earlier runs changed on the targets
    History(history::History),
    /// Put back what a run replaced
    Rollback(rollback::Rollback),
    /// Start a project that works at once
    Init(init::Init),
    /// Print what a host has already as .kst
    Adopt(adopt::Adopt),
    /// Write a project that does what an Ansible playbook does
    Convert(convert::Convert),
    /// Show the resources and what orders them
    Graph(graph::ShowGraph),
    /// Print what the targets say about themselves, as JSON
    Facts(facts::ShowFacts),
    /// List the managed certificates with their expiry, or rotate a CA
    Certs(certs::Certs),
    /// Print the targets' variables, each with the place that set it
    Vars(vars::ShowVars),
    /// List the hosts that a pattern matches
    Hosts(hosts::ShowHosts),
    /// Encrypt, edit and view files with age or Ansible Vault
    Secret(secret::Secret),
    /// Give .kst files the canonical layout
    Fmt(fmt::Fmt),
    /// Describe a kind, a standard state or a function
    Doc(doc::Doc),
    /// Serve an editor, as a language server on standard input and output
    Lsp(lsp::Lsp),
    /// Print a script that lets a shell complete kst's commands and flags
    Completions(completions::Completions),
    /// Write the man pages
    Man(man::Man),
}

impl Command {
    /// The others must work while kst.toml is broken.
    fn reads_manifest(&self) -> bool {
        !matches!(
            self,
            Self::Init(_)
                | Self::Pull(_)
                | Self::Convert(_)
                | Self::Lsp(_)
                | Self::Completions(_)
                | Self::Man(_)
        )
    }

    fn run(self, context: &Context) -> Result<Exit, Refusal> {
        match self {
            Self::Converge(command) => command.run_as("converge", context),
            Self::Watch(command) => command.run(context),
            Self::Pull(command) => command.run(context),
            Self::Pause(command) => command.run(context),
            Self::Resume(command) => command.run(context),
            Self::Run(command) => command.run(context),
            Self::Upgrade(command) => command.run(context),
            Self::Plan(command) => command.run(context),
            Self::Check(command) => command.run(context),
            Self::Test(command) => command.run(context),
            Self::Modules(command) => command.run(context),
            Self::Init(command) => command.run(),
            Self::Adopt(command) => command.run(context),
            Self::Convert(command) => command.run(context),
            Self::Graph(command) => command.run(context),
            Self::History(command) => command.run(context),
            Self::Rollback(command) => command.run(context),
            Self::Facts(command) => command.run(context),
            Self::Certs(command) => command.run(context),
            Self::Vars(command) => command.run(context),
            Self::Hosts(command) => command.run(context),
            Self::Secret(command) => command.run(context),
            Self::Fmt(command) => command.run(context),
            Self::Doc(command) => command.run(context),
            Self::Lsp(command) => Ok(command.run(context)),
            Self::Completions(command) => Ok(command.run(Arguments::command())),
            Self::Man(command) => command.run(Arguments::command()),
        }
    }
}

pub fn main() -> ExitCode {
    if let Some(code) = kst_host::answer_ssh() {
        return code;
    }
    let Arguments { command, globals } =
        Arguments::try_parse().unwrap_or_else(|error| habits::with_advice(error).exit());
    let work = move || {
        let mut context = Context::new(globals);
        let logging = logging::start(context.globals.verbose);
        logging
            .and_then(|()| {
                if command.reads_manifest() {
                    context.read_manifest()
                } else {
                    Ok(())
                }
            })
            .map_err(Refusal::from)
            .and_then(|()| command.run(&context))
            .unwrap_or_else(|refusal| refusal.report(&context.sources))
    };
    let mut exit = match std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(work)
    {
        Ok(thread) => thread.join().unwrap_or(Exit::Failed),
        Err(error) => {
            to_stderr(&format!("cannot start: {error}\n"));
            Exit::Failed
        }
    };
    if let Some(error) = stdout_error() {
        to_stderr(&format!("cannot write to standard output: {error}\n"));
        if matches!(exit, Exit::Done | Exit::Pending) {
            exit = Exit::Failed;
        }
    }
    ExitCode::from(exit as u8)
}
