//! One test: evaluated with what it is given, and then perhaps converged on real hosts.

use std::sync::Arc;

use kst_core::value::Map;
use kst_core::{Diagnostic, HostName, Palette, counted, render};
use kst_engine::{HostOutcome, HostStatus, Mode};
use kst_eval::TestCase;
use kst_inventory::Inventory;
use kst_syntax::ast::Test;

use super::given::{Given, TestFleet};
use super::report::Verdict;
use crate::cli::compile::States;
use crate::cli::context::Context;
use crate::cli::origin::origin;
use crate::cli::project::Project;
use crate::cli::reboots;
use crate::cli::refusal::Refusal;
use crate::cli::session::Session;
use crate::report::text::{self, Detail};

/// What `--on` names.
pub struct Hosts {
    pub inventory: Arc<Inventory>,
    pub targets: Vec<HostName>,
}

pub fn failure(context: &Context, diagnostics: &[Diagnostic]) -> Verdict {
    let errors = diagnostics.iter().filter(|it| it.is_error());
    Verdict::Failed(
        errors
            .map(|error| render(error, &context.sources, Palette::Plain))
            .collect(),
    )
}

/// A fleet of one host that has no data.
pub fn no_fleet() -> Arc<TestFleet> {
    Arc::new(TestFleet::made_up(Given(Map::new().into())))
}

/// Fails only if the user interrupts.
pub fn run(
    context: &Context,
    states: &States,
    test: &Arc<Test>,
    hosts: Option<&Hosts>,
) -> Result<Verdict, Refusal> {
    let given = match states
        .program
        .given(test, &HostName::new("test"), &states.fleet)
    {
        Ok(given) => Given(given),
        Err(errors) => return Ok(failure(context, &errors)),
    };
    let about = |hosts: Vec<HostName>| {
        Some(TestCase {
            test: test.clone(),
            hosts,
        })
    };
    let states = States {
        test: about(vec![given.host()]),
        fleet: Arc::new(TestFleet::made_up(given.clone())),
        ..states.clone()
    };
    let verdict = evaluate(context, &states, &given);
    match (hosts, given.made_up(), &verdict) {
        (None, ..) | (.., Verdict::Failed(_)) | (_, Some("fails"), _) => Ok(verdict),
        (_, Some(entry), _) => Ok(Verdict::Skipped(format!(
            "it is given `{entry}`, so it is only evaluated"
        ))),
        (Some(hosts), None, _) => {
            let states = States {
                test: about(hosts.targets.clone()),
                ..states
            };
            match converge(context, states, &given, hosts) {
                Err(Refusal::Invalid(errors)) => Ok(failure(context, &errors)),
                other => other,
            }
        }
    }
}

fn evaluate(context: &Context, states: &States, given: &Given) -> Verdict {
    let facts = states
        .fleet
        .members()
        .keys()
        .map(|host| (host.clone(), given.facts(host)))
        .collect();
    let answers = [(given.host(), Arc::new(given.answers()))].into();
    let compiled = states.compile(&[given.host()], &Arc::new(facts), &answers);
    let says = |wanted: &str| {
        compiled
            .diagnostics
            .iter()
            .any(|it| it.is_error() && it.message.contains(wanted))
    };
    match (given.fails(), failure(context, &compiled.diagnostics)) {
        (Some(wanted), _) if says(wanted) => Verdict::Passed,
        (Some(wanted), Verdict::Failed(found)) => {
            Verdict::Failed(format!("no error says `{wanted}`\n{found}"))
        }
        (_, failure) if compiled.has_errors() => failure,
        _ if compiled.open_assertions > 0 => Verdict::Skipped(format!(
            "a probe decides {}: use `--on`, or give `probes`",
            counted(compiled.open_assertions, "assertion")
        )),
        _ => Verdict::Passed,
    }
}

fn converge(
    context: &Context,
    states: States,
    given: &Given,
    Hosts { inventory, targets }: &Hosts,
) -> Result<Verdict, Refusal> {
    let states = States {
        fleet: Arc::new(TestFleet::over(given.clone(), inventory.clone())),
        ..states
    };
    let project = Project {
        states,
        inventory: inventory.clone(),
        found: Vec::new(),
    };
    let mut session = Session::open(context, project, targets.clone())?;
    let facts = session.network.wait(
        session
            .network
            .connections
            .facts(targets.clone(), &given.details()),
    )?;
    let unfit = Vec::from_iter(facts.into_iter().filter(|(_, facts)| {
        facts
            .as_ref()
            .is_ok_and(|(it, _)| given.facts_over(it) != *it)
    }));
    session
        .targets
        .retain(|host| unfit.iter().all(|(other, _)| other != host));
    if session.targets.is_empty() {
        return Ok(Verdict::Skipped(
            "no target has the facts that it is given".into(),
        ));
    }
    for (complaint, may_change) in [
        ("it did not converge", true),
        ("a second converge was not idle", false),
    ] {
        let mut run = session.run(Mode::Converge, Arc::new(()));
        reboots::refuse_on_local(&session, &run.selection)?;
        run.safety.history = Some(origin(context, "converge"));
        let hosts = session.network.runtime.block_on(run.execute())?;
        if session.network.is_interrupted() {
            return Err(Refusal::Interrupted);
        }
        let is_good = |host: &HostOutcome| {
            host.status == HostStatus::Unchanged || may_change && host.status == HostStatus::Changed
        };
        if !hosts.iter().all(is_good) {
            return Ok(Verdict::Failed(format!(
                "{complaint}\n{}",
                text::render(&hosts, Mode::Converge, Detail::Full, Palette::Plain)
            )));
        }
    }
    Ok(Verdict::Passed)
}
