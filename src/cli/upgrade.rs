//! `kst upgrade`: a plan or a converge of states that kst writes itself.

use clap::Args;
use kst_core::HostName;
use kst_engine::Share;

use super::context::Context;
use super::converge::{Converge, Plan, Scope};
use super::exit::Exit;
use super::flags::batch_size;
use super::format::Format;
use super::output::ReportFlags;
use super::refusal::Refusal;

#[derive(Args)]
pub struct Upgrade {
    /// `local`, anything ssh accepts, or an inventory host, group or pattern
    #[arg(required = true, value_name = "TARGET")]
    targets: Vec<String>,

    /// Only show what would be upgraded
    #[arg(long, conflicts_with = "expect")]
    plan: bool,

    /// Only security updates, and the packages that they need
    #[arg(long)]
    security: bool,

    /// Reboot the hosts that need it afterwards, one at a time
    #[arg(long)]
    reboot: bool,

    /// Upgrade only if the plan still has this digest
    #[arg(long, value_name = "DIGEST")]
    expect: Option<String>,

    /// Upgrade this many hosts at a time, each batch after the one before is done
    #[arg(long, value_name = "N|P%", value_parser = batch_size)]
    batch: Option<Share>,

    /// Start no more hosts once more than this many have failed [default: 0 with --batch, else all]
    #[arg(long, value_name = "N|P%")]
    max_fail: Option<Share>,

    #[arg(long, value_enum, default_value_t)]
    format: Format,

    #[command(flatten)]
    report: ReportFlags,
}

impl Upgrade {
    pub fn run(self, context: &Context) -> Result<Exit, Refusal> {
        let (security, reboots) = (self.security, self.reboot);
        let scope = Scope {
            targets: self.targets,
            batch: self.batch,
            max_fail: self.max_fail,
            format: self.format,
            report: self.report,
            own_states: Some(Box::new(move |targets| states(targets, security, reboots))),
            ..Scope::default()
        };
        if self.plan {
            return Plan {
                scope,
                exit_code: false,
            }
            .run(context);
        }
        Converge {
            scope,
            expect: self.expect,
            ..Converge::default()
        }
        .run_as("upgrade", context)
    }
}

/// A project of its own keeps them out of the user's ledger.
fn states(targets: &[HostName], security: bool, reboots: bool) -> String {
    let mut text =
        format!("project \"kst-upgrade\"\nupgrade \"packages\" {{ security = {security} }}\n");
    if reboots {
        // Only the targets take turns, so that another host which is down holds nobody up.
        let names = Vec::from_iter(
            targets
                .iter()
                .map(|host| format!("hosts[{:?}]", host.as_str()).replace('$', "\\$")),
        );
        text += &format!(
            "on [{}] {{\n  reboot \"if required\" {{ at_once = 1, requires = [upgrade[\"packages\"]] }}\n}}\n",
            names.join(", ")
        );
    }
    text
}
