//! The attributes that are not a kind's own: those that every resource takes, and unknown ones.

use std::time::Duration;

use kst_core::catalog::{self, DeclaredEdge, Ensure, Relation};
use kst_core::value::conform::Step;
use kst_core::value::{Shapes, Type, Value};
use kst_core::{Diagnostic, Span, nearest};
use kst_syntax::ast::Attribute;

use super::arguments::{self, add_edges, argument};
use super::context::{EvalContext, Now};
use super::expression::{choose, evaluate};
use super::sequence::Tag;
use super::typecheck::{conformed, narrowed};
use crate::hints;
use crate::operation::{Operation, is_later};

/// The attributes that every resource takes, and inherits from the uses of states around it.
#[derive(Clone)]
pub struct Common {
    /// None if it rests on a fact or a probe that is not known.
    pub ensure: Option<Ensure>,
    pub when: Value,
    pub at_once: Option<u32>,
    pub timeout: Option<Duration>,
    pub may_fail: bool,
    pub run_on: Option<catalog::Attribute>,
    pub edges: Vec<DeclaredEdge>,
    pub tags: Vec<Tag>,
    /// Only of a use of a state, and not inherited.
    pub in_order: bool,
}

impl Default for Common {
    fn default() -> Self {
        Self {
            ensure: Some(Ensure::Present),
            when: true.into(),
            at_once: None,
            timeout: None,
            may_fail: false,
            run_on: None,
            edges: Vec::new(),
            tags: Vec::new(),
            in_order: false,
        }
    }
}

impl Common {
    /// Takes an attribute that is not among the `own` ones of `kind`. Returns false if it is not a common one either.
    pub fn take<'n>(
        &mut self,
        cx: &mut EvalContext,
        attribute: &Attribute,
        kind: &str,
        own: impl Iterator<Item = &'n str>,
    ) -> bool {
        let name = &*attribute.name.text;
        let Some(schema) = cx.definitions.common.attribute(name) else {
            report_unknown(cx, attribute, kind, own.collect());
            return false;
        };
        match name {
            "requires" => self.order(cx, Relation::Requires, attribute, &schema.ty),
            "before" => self.order(cx, Relation::Before, attribute, &schema.ty),
            "run_before" => self.order(cx, Relation::RunBefore, attribute, &schema.ty),
            _ => self.set(cx, attribute, &schema.ty, kind),
        }
        true
    }

    fn set(&mut self, cx: &mut EvalContext, attribute: &Attribute, ty: &Type, kind: &str) {
        let (name, span) = (&*attribute.name.text, attribute.value.span);
        let explain = |error: Diagnostic, value: &Value| match hints::ensure(kind, value) {
            Some(hint) if name == "ensure" => error.help(hint),
            _ => error,
        };
        let Some(given) = argument(cx, attribute, ty, explain) else {
            return;
        };
        let value = add_edges(cx, given, &attribute.value, &mut self.edges);
        if name == "run_on" {
            // Which resources it names must be known now.
            for item in value.as_list().unwrap_or(std::slice::from_ref(&value)) {
                self.known(cx, item.clone(), span, name);
            }
            self.run_on = Some(catalog::Attribute {
                name: "run_on",
                value,
                span,
            });
            return;
        }
        if name == "when" {
            self.when = both(cx, self.when.clone(), value, span);
            return;
        }
        match (name, self.known(cx, value, span, name)) {
            ("ensure", Some(word)) if word.as_str() == Some("absent") => {
                self.ensure = Some(Ensure::Absent)
            }
            ("ensure", Some(_)) => self.ensure = Some(Ensure::Present),
            ("ensure", None) => self.ensure = None,
            ("on_failure", Some(word)) => self.may_fail = word.as_str() == Some("continue"),
            ("in_order", Some(value)) => self.in_order = value.as_bool() == Some(true),
            ("tags", Some(words)) => {
                for word in words.as_list().unwrap_or_default() {
                    let word = self.known(cx, word.clone(), span, name);
                    self.tags.extend(word.map(|word| cx.tag(&word)));
                }
            }
            (_, Some(value)) => match value.exposed() {
                Value::Duration(length) => self.timeout = Some(*length),
                _ => self.at_once = value.as_int().and_then(|count| count.try_into().ok()),
            },
            (_, None) => {}
        }
    }

    /// The value of the attribute `name`, if it is known now. If not, the resource waits.
    fn known(
        &mut self,
        cx: &mut EvalContext,
        value: Value,
        span: Span,
        name: &str,
    ) -> Option<Value> {
        if let Now::Known(value) = cx.require_now(value, span, &format!("`{name}`")) {
            return Some(value);
        }
        self.edges.extend(cx.wait_edge(span));
        None
    }

    /// `requires`, `before` or `run_before`. `at` with a list of hosts puts lists inside the list.
    fn order(
        &mut self,
        cx: &mut EvalContext,
        relation: Relation,
        attribute: &Attribute,
        ty: &Type,
    ) {
        let (name, expr) = (&*attribute.name.text, &attribute.value);
        let (value, _) = cx.tracking(|cx| evaluate(cx, expr));
        let Some(items) = value.as_list() else {
            if value != Value::Null {
                let checked = conformed(cx, &value, ty, name, expr);
                let checked =
                    checked.unwrap_or_else(|(cause, error)| cx.reporter.raise(cause, error));
                self.known(cx, checked, expr.span, name);
            }
            return;
        };
        let size = cx.meter.summary(&value).items;
        cx.meter.count(size);
        for (index, item) in items.iter().enumerate() {
            let item_expr = narrowed(expr, &[Step::Index(index)]);
            item.any(&mut |part| {
                match part {
                    Value::Ref(other) => {
                        self.edges.push(DeclaredEdge {
                            relation,
                            other: (**other).clone(),
                            span: item_expr.span,
                        });
                    }
                    Value::List(_) | Value::Null | Value::Secret(_) => {}
                    Value::Unknown(_) if part.shapes().meets(Shapes::REF.or(Shapes::LIST)) => {
                        self.known(cx, part.clone(), item_expr.span, name);
                    }
                    _ => {
                        let part = if item.holds_secret() {
                            part.clone().into_secret()
                        } else {
                            part.clone()
                        };
                        let subject = format!("{name}[{index}]");
                        let checked = conformed(cx, &part, &Type::Ref(None), &subject, item_expr);
                        return checked
                            .map_err(|(cause, error)| cx.reporter.raise(cause, error))
                            .is_err();
                    }
                }
                false
            });
        }
    }
}

/// The `when` of a resource that has its own inside a state that has one.
fn both(cx: &mut EvalContext, outer: Value, mut own: Value, span: Span) -> Value {
    if outer.as_bool() == Some(false) {
        return outer;
    }
    // It may turn out to be null, which means "not given".
    if is_later(&own) {
        own = cx.apply(&Operation::Default, &[own, true.into()], span, &[]);
    }
    choose(cx, outer, span, |_| own, |_| false.into())
}

fn report_unknown(cx: &mut EvalContext, attribute: &Attribute, kind: &str, own: Vec<&str>) {
    let name = &*attribute.name.text;
    let known = || {
        own.iter()
            .copied()
            .chain(cx.definitions.common.attributes.iter().map(|it| it.name))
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
        _ if own.is_empty() => "it takes only the attributes that every resource has".to_owned(),
        _ => format!("it takes {}", own.join(", ")),
    };
    let error = Diagnostic::error(format!("`{kind}` has no attribute `{name}`"));
    cx.reporter.report(
        error
            .label(attribute.name.span, "unknown attribute")
            .help(help),
    );
    arguments::discard(cx, &attribute.value);
}
