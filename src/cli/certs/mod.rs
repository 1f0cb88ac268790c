//! `kst certs`: the managed certificates of a fleet, their renewal, and the rotation of a CA.

pub mod listing;
mod renew;
mod rotate;
mod users;

use std::time::Duration;

use clap::{Args, Subcommand};
use kst_core::duration;

use super::context::Context;
use super::exit::Exit;
use super::format::TextOrJson;
use super::refusal::Refusal;

#[derive(Args)]
#[command(subcommand_negates_reqs = true)]
pub struct Certs {
    #[command(subcommand)]
    action: Option<Action>,

    /// `local`, anything ssh accepts, or an inventory host, group or pattern
    #[arg(required = true, value_name = "TARGET")]
    targets: Vec<String>,

    /// Exit with 3 if a certificate ends within this time, such as 30d
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    expires_within: Option<Duration>,

    #[arg(long, value_enum, default_value_t)]
    format: TextOrJson,
}

#[derive(Subcommand)]
enum Action {
    /// Issue certificates anew now, and restart whatever uses them
    Renew(renew::Renew),
    /// Replace a CA in three stages, without a moment in which a certificate is not trusted
    RotateCa(rotate::RotateCa),
}

fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    duration::parse(text).ok_or("write a whole number and a unit, such as 30d or 12h")
}

impl Certs {
    pub fn run(self, context: &Context) -> Result<Exit, Refusal> {
        match self.action {
            Some(Action::Renew(renewal)) => renewal.run(context),
            Some(Action::RotateCa(rotation)) => rotation.run(context),
            None => listing::run(context, &self.targets, self.expires_within, self.format),
        }
    }
}
