//! The runs in which a host must not reboot.

use kst_core::catalog::Ensure;
use kst_core::schema::WAITING;
use kst_core::value::Value;
use kst_core::{Diagnostic, ResourceId, ResourceRef};
use kst_engine::graph::{Choice, Selection};
use kst_engine::{HostOutcome, Status};

use super::session::Session;

/// kst would end together with its own machine.
pub fn refuse_on_local(session: &Session, selection: &Selection) -> Result<(), Diagnostic> {
    let (graph, connections) = (&session.graph, &session.network.connections);
    for host in &session.targets {
        let Some(part) = graph.hosts.get(host) else {
            continue;
        };
        // One that waits for a probe has no node yet.
        let is_selected = |id: &ResourceId| {
            let reference = ResourceRef {
                id: id.clone(),
                host: host.clone(),
            };
            let mut nodes = graph.expand(&reference).into_iter().flatten();
            nodes.any(|node| selection.of(node) == Choice::Run) && !selection.skips(&reference)
        };
        let reboot = part.catalog.declarations.iter().find(|declaration| {
            declaration.schema.reboots
                && declaration.ensure == Ensure::Present
                && declaration.when != Value::Bool(false)
                && is_selected(&declaration.id)
        });
        if let Some(declaration) = reboot
            && connections.is_local(host)
        {
            let id = &declaration.id;
            let message =
                format!("{id} cannot reboot {host}, which is the machine that kst runs on");
            return Err(Diagnostic::error(message)
                .label(declaration.span, "declared here")
                .help(format!(
                    "converge it over SSH from another machine, or pass `--skip '{id}'`"
                )));
        }
    }
    Ok(())
}

/// The watchdog that undoes an unconfirmed run does not survive a reboot.
pub fn refuse_unconfirmed(session: &Session, plan: &[HostOutcome]) -> Result<(), Diagnostic> {
    for host in plan {
        for outcome in &host.resources {
            let id = &outcome.id;
            let may_change = outcome.status == Status::Changed || outcome.doubt.is_some();
            let reboots = |kind: &str| {
                session
                    .graph
                    .kinds
                    .schema(kind)
                    .is_some_and(|schema| schema.reboots)
            };
            let hides_reboot = *id.kind == *WAITING
                && session.graph.hosts[&host.name]
                    .catalog
                    .undecided
                    .kinds()
                    .any(reboots);
            if may_change && (reboots(&id.kind) || hides_reboot) {
                let message = format!(
                    "{id} may reboot {}, which could then not undo the run by itself",
                    host.name
                );
                return Err(Diagnostic::error(message).help(format!(
                    "pass `--skip '{id}'` with `--confirm-within`; the reboot stays owed for the next run"
                )));
            }
        }
    }
    Ok(())
}
