//! The commands and flags that people type out of habit from other tools, and what they are called here.

use clap::error::{ContextKind, ContextValue, ErrorKind};

/// Puts our advice in place of clap's, which goes by spelling alone.
pub fn with_advice(mut error: clap::Error) -> clap::Error {
    let typed = |kind| match error.get(kind) {
        Some(ContextValue::String(word)) => word.as_str(),
        _ => "",
    };
    let advice = match error.kind() {
        ErrorKind::UnknownArgument => flag(typed(ContextKind::InvalidArg)),
        ErrorKind::InvalidSubcommand => command(typed(ContextKind::InvalidSubcommand)),
        _ => None,
    };
    if let Some(advice) = advice {
        error.remove(ContextKind::SuggestedArg);
        error.remove(ContextKind::SuggestedSubcommand);
        error.insert(
            ContextKind::Suggested,
            ContextValue::StyledStrs(vec![advice.into()]),
        );
    }
    error
}

fn flag(typed: &str) -> Option<&'static str> {
    Some(match typed {
        "--check" | "-C" | "--dry-run" | "--noop" | "--test" => {
            "`kst plan TARGET` shows what would change, and changes nothing"
        }
        "--diff" | "-D" | "--show_diff" => {
            "`kst plan` and `kst converge` always show the differences"
        }
        "--syntax-check" => "`kst check` finds mistakes without connecting",
        "--limit" | "-l" | "--host" | "--hosts" => {
            "name the hosts as the target: `kst converge web1`, or `kst converge 'web:!web2'`"
        }
        "--list-hosts" => "`kst hosts TARGET` lists the hosts",
        "--list-tasks" | "--list-tags" => "`kst graph TARGET` lists the resources",
        "--tags" | "-t" | "--start-at-task" | "--target" => {
            "choose resources by their ids: `--only 'file[/etc/motd]'`"
        }
        "--skip-tags" => "leave resources out by their ids: `--skip 'file[/etc/motd]'`",
        "--extra-vars" | "-e" | "--var" => "write `--set KEY=VALUE`, once for each variable",
        "--inventory-file" => "write `-i PATH`",
        "--forks" | "--parallelism" => {
            "write `--jobs N` for hosts at a time, or `--parallel N` for jobs on each host"
        }
        "--serial" | "--batch-size" => "write `--batch N`",
        "--become" | "-b" | "--become-user" | "--become-method" => {
            "write `--sudo` for root, `--sudo-user USER` for another account, or `--doas`"
        }
        "--ask-become-pass" | "-K" | "--become-password-file" => {
            "write `--ask-sudo-password`; without a terminal it reads standard input"
        }
        "--user" | "-u" => "write the target as `USER@HOST`, or add `--set ansible_user=USER`",
        "--private-key" | "--key-file" => "write `--set ansible_ssh_private_key_file=FILE`",
        "--ask-pass" | "-k" => "write `--ask-password`",
        "--ssh-common-args" | "--ssh-extra-args" | "--timeout" | "-T" => {
            "put ssh's options in ~/.ssh/config, or write `--set ansible_ssh_common_args='-o NAME=VALUE'`"
        }
        "--connection" | "-c" => {
            "the target `local` is this machine; every other is reached with ssh"
        }
        "--ask-vault-pass" | "--ask-vault-password" | "-J" | "--vault-id" | "--vault-pass-file" => {
            "write `--vault-password-file FILE`"
        }
        "--module-name" | "-m" | "--args" | "-a" => {
            "`kst run TARGET -- COMMAND` runs a command; for anything else, declare a resource"
        }
        "--auto-approve" | "--yes" | "-y" => {
            "`kst converge` asks nothing; `kst plan` shows first what it would do"
        }
        _ => return None,
    })
}

fn command(typed: &str) -> Option<&'static str> {
    Some(match typed {
        "apply" | "deploy" | "playbook" | "highstate" | "state.apply" => {
            "`kst converge TARGET` brings hosts to the declared state"
        }
        "exec" | "shell" | "cmd.run" => "`kst run TARGET -- COMMAND` runs a command",
        "diff" | "preview" | "status" => "`kst plan TARGET` shows what would change",
        "validate" | "lint" => "`kst check` finds mistakes without connecting",
        "ping" | "setup" | "grains" => {
            "`kst facts TARGET` connects, and prints what each host says about itself"
        }
        "inventory" => "`kst hosts` lists the hosts, and `kst vars TARGET` their data",
        "vault" => "`kst secret` encrypts, edits and views files",
        "undo" | "revert" => "`kst rollback TARGET` puts back what a run replaced",
        "import" => "`kst adopt` prints what a host has already as .kst",
        _ => return None,
    })
}
