//! The command line: one file for each command, and the [`session`] that those which read states share.

mod adopt;
mod certs;
mod check;
mod compile;
mod completions;
mod connections;
mod converge;
mod doc;
mod facts;
mod flags;
mod fmt;
mod graph;
mod habits;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod heap;
mod history;
mod hosts;
mod init;
mod lsp;
mod man;
mod network;
mod origin;
mod outcome;
mod refusal;
mod replacement;
mod rollback;
mod secret;
mod session;
mod vars;

use std::process::ExitCode;
use std::sync::Arc;

use clap::{Parser, Subcommand};
use kst_core::SourceMap;

use crate::report::{stdout_error, to_stderr};
use flags::Globals;
use refusal::Refusal;

/// Evaluation recurses as deep as the nesting limits allow. Untouched stack costs no memory.
const STACK_BYTES: usize = 128 << 20;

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
    /// Show what earlier runs changed on the targets
    History(history::History),
    /// Put back what a run replaced
    Rollback(rollback::Rollback),
    /// Start a project that works at once
    Init(init::Init),
    /// Print what a host has already as .kst
    Adopt(adopt::Adopt),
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

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Exit {
    Done = 0,
    /// A resource or a host failed, or output was lost.
    Failed = 1,
    /// Invalid states, data or usage. Nothing was touched.
    Invalid = 2,
    /// Only where a flag asks for it: something would change.
    Pending = 3,
    Interrupted = 130,
}

/// What every command is given.
struct Context {
    globals: Globals,
    sources: Arc<SourceMap>,
}

impl Command {
    fn run(self, context: &Context) -> Result<Exit, Refusal> {
        match self {
            Self::Converge(command) => command.run(context),
            Self::Plan(command) => command.run(context),
            Self::Check(command) => command.run(context),
            Self::Init(command) => command.run(),
            Self::Adopt(command) => command.run(context),
            Self::Graph(command) => command.run(context),
            Self::History(command) => command.run(context),
            Self::Rollback(command) => command.run(context),
            Self::Facts(command) => command.run(context),
            Self::Certs(command) => command.run(context),
            Self::Vars(command) => command.run(context),
            Self::Hosts(command) => command.run(context),
            Self::Secret(command) => command.run(context),
            Self::Fmt(command) => command.run(context),
            Self::Doc(command) => command.run(),
            Self::Lsp(command) => Ok(command.run(context)),
            Self::Completions(command) => Ok(command.run()),
            Self::Man(command) => command.run(),
        }
    }
}

pub fn main() -> ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    heap::grow_in_large_steps();
    let Arguments { command, globals } =
        Arguments::try_parse().unwrap_or_else(|error| habits::with_advice(error).exit());
    let work = move || {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        heap::begin_on_huge_pages();
        let context = Context {
            globals,
            sources: Arc::default(),
        };
        command
            .run(&context)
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
