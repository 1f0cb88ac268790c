//! Whether an `on` statement means this host.

use kst_core::value::{Shapes, Value};
use kst_core::{HostName, Span};
use kst_syntax::ast::{BinaryOperator, Expr, ExprKind};

use super::Walker;
use super::report::Now;
use crate::compute::Fault;

impl Walker<'_> {
    /// Whether this host is among `hosts`. None if that is not known.
    pub(super) fn is_on(&mut self, hosts: &Expr) -> Option<bool> {
        // Joining two groups for each of their hosts would take quadratic time.
        if let ExprKind::Binary {
            operator: BinaryOperator::Add,
            left,
            right,
        } = &hosts.kind
            && [left, right].iter().all(|side| self.starts_at_groups(side))
        {
            return either(self.is_on(left), self.is_on(right));
        }
        if let ExprKind::List(items) = &hosts.kind {
            return items
                .iter()
                .map(|item| self.is_on(item))
                .fold(Some(false), either)
                .filter(|_| !self.is_checking());
        }
        let value = self.expr(hosts);
        self.is_among(&value, hosts.span)
    }

    fn starts_at_groups(&self, expr: &Expr) -> bool {
        let rest = self.written(expr.span).strip_prefix("groups");
        rest.is_some_and(|rest| rest.starts_with(['.', '['])) && !self.is_bound("groups")
    }

    fn is_among(&mut self, hosts: &Value, span: Span) -> Option<bool> {
        if !hosts.shapes().meets(Shapes::TEXT.or(Shapes::LIST)) {
            let fault =
                Fault::mistyped("`on` takes a host, a name or a list of them", hosts).blame(0);
            let help = if hosts.shapes() == Shapes::BOOL {
                "test a condition with `if`"
            } else {
                "write `on groups.name`"
            };
            return self.attempt(Err(fault.help(help)), span, hosts);
        }
        let Now::Known(known) = self.now(hosts.clone(), span, "`on`") else {
            return None;
        };
        let (host, roster) = self.surroundings.as_ref().map(|it| (it.host, it.roster))?;
        if let Some(members) = roster.members_of(hosts) {
            return Some(members.contains(host));
        }
        let groups = roster.fleet.groups();
        match known.exposed() {
            Value::List(items) => {
                self.meter.count(items.len());
                let each = items
                    .iter()
                    .map(|item| self.is_among(&item.clone().with_secrecy_of(hosts), span));
                each.fold(Some(false), either)
            }
            Value::Host(other) => Some(other == host),
            other => {
                let name = other.as_text()?;
                if roster.fleet.members().contains_key(&HostName::new(name)) {
                    Some(name == host.as_str())
                } else if groups.contains_key(name) {
                    self.is_member(
                        &Value::Host(host.clone()),
                        roster.groups().as_map()?.get(name)?,
                    )
                } else if groups
                    .keys()
                    .all(|group| matches!(&**group, "all" | "ungrouped"))
                {
                    // With no inventory, only this run's targets are known.
                    Some(false)
                } else {
                    let known = roster
                        .fleet
                        .members()
                        .keys()
                        .map(|it| it.as_str())
                        .chain(groups.keys().map(|it| &**it));
                    let fault = Fault::content(format!("there is no host or group `{name}`"));
                    let fault = fault
                        .help("`on` takes whole names, not patterns")
                        .suggest(name, known);
                    self.attempt(Err(fault), span, hosts)
                }
            }
        }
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
