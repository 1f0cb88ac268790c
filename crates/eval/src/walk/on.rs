//! Whether an `on` statement means this host.

use kst_core::value::{Shapes, Value};
use kst_core::{HostName, Span};
use kst_syntax::ast::{BinaryOperator, Expr, ExprKind};

use super::context::{EvalContext, Now};
use super::expression::evaluate;
use super::fields::is_member;
use super::scope::Scope;
use crate::compute::Fault;

/// Whether this host is among `hosts`. None if that is not known.
pub fn applies(cx: &mut EvalContext, hosts: &Expr) -> Option<bool> {
    match &hosts.kind {
        // Joining two groups for each of their hosts would take quadratic time.
        ExprKind::Binary {
            operator: BinaryOperator::Add,
            left,
            right,
        } if starts_at_groups(&cx.scope, left) && starts_at_groups(&cx.scope, right) => {
            either(applies(cx, left), applies(cx, right))
        }
        ExprKind::List(items) => {
            let found = items
                .iter()
                .map(|item| applies(cx, item))
                .fold(Some(false), either);
            if cx.is_checking() { None } else { found }
        }
        _ => {
            let value = evaluate(cx, hosts);
            is_among(cx, &value, hosts.span)
        }
    }
}

fn starts_at_groups(scope: &Scope, expr: &Expr) -> bool {
    let rest = scope.written(expr.span).strip_prefix("groups");
    rest.is_some_and(|rest| rest.starts_with(['.', '['])) && !scope.is_bound("groups")
}

fn is_among(cx: &mut EvalContext, hosts: &Value, span: Span) -> Option<bool> {
    if !hosts.shapes().meets(Shapes::TEXT.or(Shapes::LIST)) {
        let fault = Fault::mistyped("`on` takes a host, a name or a list of them", hosts).blame(0);
        let help = match hosts.shapes() {
            Shapes::BOOL => "test a condition with `if`",
            _ => "write `on groups.name`",
        };
        cx.reporter.fail_at(fault.help(help), span, hosts);
        return None;
    }
    let Now::Known(known) = cx.require_now(hosts.clone(), span, "`on`") else {
        return None;
    };
    let (host, lists) = (cx.target.as_ref()?.data.host, cx.host_lists()?);
    if let Some(members) = lists.members_of(hosts) {
        return Some(members.contains(host));
    }
    let name = match known.exposed() {
        Value::List(items) => {
            cx.meter.count(items.len());
            let each = items
                .iter()
                .map(|item| is_among(cx, &item.clone().with_secrecy_of(hosts), span));
            return each.fold(Some(false), either);
        }
        Value::Host(other) => return Some(other == host),
        other => other.as_text()?,
    };
    let (members, groups) = (lists.fleet.members(), lists.fleet.groups());
    if members.contains_key(&HostName::new(name)) {
        Some(name == host.as_str())
    } else if groups.contains_key(name) {
        is_member(
            cx,
            &Value::Host(host.clone()),
            lists.groups().as_map()?.get(name)?,
        )
    } else if groups
        .keys()
        .all(|group| matches!(&**group, "all" | "ungrouped"))
    {
        // With no inventory, only this run's targets are known.
        Some(false)
    } else {
        let known = members
            .keys()
            .map(HostName::as_str)
            .chain(groups.keys().map(|group| &**group));
        let fault = Fault::content(format!("there is no host or group `{name}`"))
            .help("`on` takes whole names, not patterns")
            .suggest(name, known);
        cx.reporter.fail_at(fault, span, hosts);
        None
    }
}

/// "Or", where either side may be unknown.
fn either(one: Option<bool>, other: Option<bool>) -> Option<bool> {
    if one == Some(true) || other == Some(true) {
        Some(true)
    } else {
        one.and(other)
    }
}
