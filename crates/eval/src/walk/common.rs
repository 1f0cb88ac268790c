//! The attributes that are not a kind's own: those that every resource takes, and unknown ones.

use std::time::Duration;

use kst_core::catalog::{DeclaredEdge, Ensure, Relation};
use kst_core::value::conform::Step;
use kst_core::value::{Shapes, Type, Value};
use kst_core::{Diagnostic, Span, nearest};
use kst_syntax::ast::Attribute;

use super::Walker;
use super::arguments::narrowed;
use super::report::Now;
use crate::compute::{Operation, is_later};
use crate::hints;

/// The attributes that every resource takes, and inherits from the uses of states around it.
#[derive(Clone)]
pub struct Common {
    /// None if it rests on a fact that was not gathered.
    pub ensure: Option<Ensure>,
    pub when: Value,
    pub at_once: Option<u32>,
    pub timeout: Option<Duration>,
    pub edges: Vec<DeclaredEdge>,
}

impl Default for Common {
    fn default() -> Self {
        Self {
            ensure: Some(Ensure::Present),
            when: true.into(),
            at_once: None,
            timeout: None,
            edges: Vec::new(),
        }
    }
}

impl Walker<'_> {
    /// Takes an attribute that is not the kind's own: one that every resource has, or a mistake.
    /// Returns false for a mistake.
    pub(super) fn common<'n>(
        &mut self,
        common: &mut Common,
        attribute: &Attribute,
        kind: &str,
        own: impl Iterator<Item = &'n str>,
    ) -> bool {
        let (name, span) = (&*attribute.name.text, attribute.value.span);
        let Some(schema) = self.program.common.attribute(name) else {
            self.unknown_attribute(attribute, kind, own.collect());
            return false;
        };
        let relation = match name {
            "requires" => Some(Relation::Requires),
            "before" => Some(Relation::Before),
            "run_before" => Some(Relation::RunBefore),
            _ => None,
        };
        if let Some(relation) = relation {
            self.ordering(common, relation, attribute, &schema.ty);
            return true;
        }
        let explain = |error: Diagnostic, value: &Value| match hints::ensure(kind, value) {
            Some(hint) if name == "ensure" => error.help(hint),
            _ => error,
        };
        let Some((value, mentions)) = self.argument(attribute, &schema.ty, explain) else {
            return true;
        };
        self.edges_of(&value, mentions, &attribute.value, &mut common.edges);
        if name == "when" {
            common.when = self.both(common.when.clone(), value, span);
            return true;
        }
        match (name, self.now(value, span, &format!("`{name}`"))) {
            ("ensure", Now::Known(word)) => {
                common.ensure = Some(if word.as_str() == Some("absent") {
                    Ensure::Absent
                } else {
                    Ensure::Present
                });
            }
            ("ensure", _) => common.ensure = None,
            (_, Now::Known(value)) => match value.exposed() {
                Value::Duration(length) => common.timeout = Some(*length),
                _ => common.at_once = value.as_int().and_then(|count| count.try_into().ok()),
            },
            _ => {}
        }
        true
    }

    /// The `when` of a resource that has its own inside a state that has one.
    fn both(&mut self, outer: Value, own: Value, span: Span) -> Value {
        if outer.as_bool() == Some(false) {
            return outer;
        }
        // It may turn out to be null, which means "not given".
        let own = if is_later(&own) {
            self.apply(&Operation::Default, &[own, true.into()], span, &[])
        } else {
            own
        };
        self.choose(outer, span, |_| own, |_| false.into())
    }

    /// `requires`, `before` or `run_before`. `at` with a list of hosts puts lists inside the list.
    fn ordering(
        &mut self,
        common: &mut Common,
        relation: Relation,
        attribute: &Attribute,
        ty: &Type,
    ) {
        let (name, expr) = (&*attribute.name.text, &*attribute.value);
        let (value, _) = self.mentioning(|walker| walker.expr(expr));
        let Some(items) = value.as_list() else {
            if value != Value::Null {
                let checked = self.conformed(&value, ty, name, expr);
                let checked = checked.unwrap_or_else(|(cause, error)| self.complain(cause, error));
                self.now(checked, expr.span, &format!("`{name}`"));
            }
            return;
        };
        let size = self.meter.summary(&value).items;
        self.meter.count(size);
        for (index, item) in items.iter().enumerate() {
            let item_expr = narrowed(expr, &[Step::Index(index)]);
            item.any(&mut |part| {
                match part {
                    Value::Ref(other) => {
                        common.edges.push(DeclaredEdge {
                            relation,
                            other: (**other).clone(),
                            span: item_expr.span,
                        });
                    }
                    Value::List(_) | Value::Null | Value::Secret(_) => {}
                    Value::Unknown(_) if part.shapes().meets(Shapes::REF.or(Shapes::LIST)) => {
                        self.now(part.clone(), item_expr.span, &format!("`{name}`"));
                    }
                    _ => {
                        let part = if item.holds_secret() {
                            part.clone().into_secret()
                        } else {
                            part.clone()
                        };
                        let subject = format!("{name}[{index}]");
                        let checked = self.conformed(&part, &Type::Ref(None), &subject, item_expr);
                        return checked
                            .map_err(|(cause, error)| self.complain(cause, error))
                            .is_err();
                    }
                }
                false
            });
        }
    }

    fn unknown_attribute(&mut self, attribute: &Attribute, kind: &str, own: Vec<&str>) {
        let name = &*attribute.name.text;
        let known = || {
            own.iter()
                .copied()
                .chain(self.program.common.attributes.iter().map(|it| it.name))
        };
        let renamed = hints::renamed_attribute(name)
            .iter()
            .find(|word| known().any(|known| known == **word));
        let help = match (
            renamed,
            hints::attribute(kind, name),
            nearest(name, known()),
        ) {
            (Some(word), ..) => format!("here it is called `{word}`"),
            (_, Some(hint), _) => hint,
            (.., Some(near)) => format!("did you mean `{near}`?"),
            _ if own.is_empty() => {
                "it takes only the attributes that every resource has".to_owned()
            }
            _ => format!("it takes {}", own.join(", ")),
        };
        let error = Diagnostic::error(format!("`{kind}` has no attribute `{name}`"));
        self.report(
            error
                .label(attribute.name.span, "unknown attribute")
                .help(help),
        );
        self.unjudged(&attribute.value);
    }
}
