//! Fields, indexes, references and `at`.

use std::sync::Arc;

use kst_core::catalog::Footing;
use kst_core::schema::FieldOrigin;
use kst_core::value::{FieldRef, Shapes, Type, Value};
use kst_core::{Diagnostic, HostName, ResourceId, ResourceRef, Span};
use kst_syntax::ast::{Expr, ExprKind, Name};

use super::kinds::Kind;
use super::report::Now;
use super::scope::Mention;
use super::{Walker, blank};
use crate::compute::{Cause, Fault, Later, Missing, Operation, Outcome};
use crate::hints;
use crate::surroundings::{host_field_type, is_builtin};

impl<'a> Walker<'a> {
    pub(super) fn field(&mut self, of: &Expr, name: &Name, span: Span, missing: Missing) -> Value {
        if let Some(import) = self.as_import(of) {
            return self.imported_name(import, name);
        }
        let container = self.lookup(of, missing);
        self.access(
            [container, Value::String(name.text.clone())],
            [of.span, name.span],
            span,
            missing,
        )
    }

    pub(super) fn index(&mut self, of: &Expr, index: &Expr, span: Span, missing: Missing) -> Value {
        if let Some(kind) = self.as_kind(of) {
            return self.reference(kind, of, index);
        }
        if let ExprKind::Name(name) = &of.kind
            && matches!(index.kind, ExprKind::String(_) | ExprKind::Interpolation(_))
            && !self.is_bound(name)
            && !is_builtin(name)
            && hints::name(name).is_none()
        {
            self.unknown_kind(name, of.span);
            self.expr(index);
            return blank();
        }
        let operands = [self.lookup(of, missing), self.expr(index)];
        self.access(operands, [of.span, index.span], span, missing)
    }

    fn access(
        &mut self,
        operands: [Value; 2],
        spans: [Span; 2],
        span: Span,
        missing: Missing,
    ) -> Value {
        let [container, key] = &operands;
        let shapes = container
            .as_unknown()
            .map_or(container.shapes(), |unknown| unknown.ty.required().shapes());
        let roster = self
            .surroundings
            .as_ref()
            .map(|surroundings| surroundings.roster);
        let outcome = match (shapes, key.as_text(), roster) {
            (Shapes::HOST, Some(field), _) => self.host_field(container, field, spans[0]),
            (Shapes::REF, Some(field), _) => self.resource_field(container, field, span),
            (Shapes::LIST, Some(name), Some(roster)) if roster.is_all_hosts(container) => {
                match roster.host_named(name) {
                    Err(_) if missing == Missing::IsNull => Ok(Value::Null),
                    found => found.map(Value::Host),
                }
            }
            _ => return self.apply(&Operation::Access(missing), &operands, span, &spans),
        };
        // The complaint quotes the key, so it must be of the sort that is concealed.
        let outcome = outcome.map_err(|fault| {
            if key.is_secret() {
                fault.caused_by(Cause::Content)
            } else {
                fault
            }
        });
        self.attempt(outcome, spans[1], key)
            .unwrap_or_else(blank)
            .with_secrecy_of(container)
            .with_secrecy_of(key)
    }

    fn host_field(&mut self, host: &Value, field: &str, span: Span) -> Outcome {
        if let (Value::Host(host), Some(surroundings)) = (host.exposed(), &mut self.surroundings) {
            return surroundings.field(host, field);
        }
        self.now(host.clone(), span, "the choice of a host");
        host_field_type(field).map(Value::unknown)
    }

    /// Whether `item` is in `list`, if that is one of the inventory's lists of hosts.
    pub(super) fn is_member(&self, item: &Value, list: &Value) -> Option<bool> {
        let members = self.surroundings.as_ref()?.roster.members_of(list)?;
        match item {
            Value::Host(host) => Some(members.contains(host)),
            Value::String(name) => Some(members.contains(&HostName::new(name.clone()))),
            _ => None,
        }
    }

    fn reference(&mut self, kind: Kind<'a>, of: &Expr, name: &Expr) -> Value {
        if let (ExprKind::Name(word), ExprKind::Int(_)) = (&of.kind, &name.kind)
            && let Some(defined) = self.frame.get(word).map(|local| local.span).or(self
                .module()
                .globals
                .get(word)
                .map(|it| it.name.span))
        {
            self.note_use(defined);
            let error =
                Diagnostic::error(format!("`{word}[…]` is always a reference to a resource"));
            return self.report(
                error
                    .label(of.span, "this is a kind")
                    .help(format!("rename the binding, or write `({word})[…]`")),
            );
        }
        match (self.resource_name(kind, name), &self.surroundings) {
            (Now::Known(Value::String(name)), Some(surroundings)) => {
                let id = ResourceId {
                    kind: kind.name(),
                    name,
                };
                Value::Ref(Arc::new(ResourceRef {
                    id,
                    host: surroundings.host.clone(),
                }))
            }
            _ => Value::unknown(Type::Ref(Some(kind.name()))),
        }
    }

    /// A string, if it is known.
    pub(super) fn resource_name(&mut self, kind: Kind<'a>, expr: &Expr) -> Now {
        let name = self.expr(expr);
        if name.is_secret() {
            let error = Diagnostic::error("the name of a resource cannot be secret")
                .label(expr.span, "this is secret");
            let help = "names appear in every plan and log: choose a plain one, and give the secret to an attribute";
            return Now::Unknown(self.report(error.help(help)));
        }
        if name.as_text() == Some("") {
            let error = Diagnostic::error("the name of a resource cannot be empty")
                .label(expr.span, "this is empty");
            return Now::Unknown(self.complain(Cause::Content, error));
        }
        let name = match self.conformed(&name, kind.name_type(), "name", expr) {
            Ok(name) => name,
            Err((cause, mut error)) => {
                error.message = error.message.replacen(
                    "`name`",
                    &format!("the name of a `{}`", kind.name()),
                    1,
                );
                if name.shapes() == Shapes::LIST {
                    error.help = Some("declare one for each: `for name in list { … }`".to_owned());
                }
                self.complain(cause, error)
            }
        };
        self.now(name, expr.span, "the name of a resource")
    }

    fn resource_field(&mut self, reference: &Value, field: &str, span: Span) -> Outcome {
        let Type::Ref(Some(kind)) = reference.outline().required().clone() else {
            self.now(reference.clone(), span, "the choice of a resource");
            return Ok(blank());
        };
        let Some(kind) = self.kind_of(&kind) else {
            return Ok(blank());
        };
        let (ty, origin) = field_of(kind, field)?;
        let (Value::Ref(resource), Some(surroundings)) = (reference.exposed(), &self.surroundings)
        else {
            self.now(reference.clone(), span, "the choice of a resource");
            return Ok(Value::unknown(ty));
        };
        let field = FieldRef {
            resource: (**resource).clone(),
            field: field.into(),
        };
        if origin == FieldOrigin::Attribute && resource.host == *surroundings.host {
            if let Some(value) = self
                .foreseen
                .get(&field)
                .cloned()
                .or_else(|| self.declared_field(&field))
            {
                self.mentions.push(Mention {
                    resource: resource.clone(),
                    span,
                });
                return Ok(value);
            }
            self.missed.insert(field.clone());
        }
        Ok(Later::field(field, ty, span))
    }

    /// An attribute or an output of what has been declared on this host so far.
    pub(super) fn declared_field(&self, FieldRef { resource, field }: &FieldRef) -> Option<Value> {
        let (value, footing) = match self.made.declarations.get(&resource.id) {
            Some(declared) => (
                declared.attribute(field).map(|attribute| &attribute.value),
                declared.footing,
            ),
            None => self
                .made
                .uses
                .get(&resource.id)
                .map(|used| (used.instance.outputs.get(field), used.footing))?,
        };
        Some(if footing == Footing::Firm {
            value.cloned().unwrap_or(Value::Null)
        } else {
            blank()
        })
    }

    pub(super) fn at(&mut self, reference: &Expr, hosts: &Expr) -> Value {
        let (target, place) = (self.expr(reference), self.expr(hosts));
        if !target.shapes().meets(Shapes::REF) {
            let fault = Fault::mistyped("`at` takes a reference on its left", &target).blame(0);
            let help = "a field of another host's resource is written `(ca[\"x\"] at master).pem`";
            return self
                .attempt(Err(fault.help(help)), reference.span, &target)
                .unwrap_or_else(blank);
        }
        self.now(target.clone(), reference.span, "the choice of a resource");
        self.moved(&target, &place, hosts.span)
    }

    fn moved(&mut self, target: &Value, place: &Value, span: Span) -> Value {
        let roster = self
            .surroundings
            .as_ref()
            .map(|surroundings| surroundings.roster);
        let host = match (place, roster) {
            (Value::List(places), _) if self.work(places.len(), span) => {
                return places
                    .iter()
                    .map(|place| self.moved(target, place, span))
                    .collect();
            }
            (Value::Host(host), _) => Ok(host.clone()),
            (Value::String(name), Some(roster)) => roster.host_named(name),
            (Value::String(_) | Value::Unknown(_), _)
                if place.shapes().meets(Shapes::TEXT.or(Shapes::LIST)) =>
            {
                self.now(place.clone(), span, "the choice of a host");
                return if place.shapes().meets(Shapes::LIST) {
                    blank()
                } else {
                    Value::unknown(target.outline())
                };
            }
            _ => Err(
                Fault::mistyped("`at` takes a host, its name or a list of hosts", place).blame(0),
            ),
        };
        match (self.attempt(host, span, place), target.as_reference()) {
            (Some(host), Some(ResourceRef { id, .. })) => Value::Ref(Arc::new(ResourceRef {
                id: id.clone(),
                host,
            })),
            _ => blank(),
        }
    }
}

fn field_of(kind: Kind, field: &str) -> Outcome<(Type, FieldOrigin)> {
    let (sort, known): (_, Vec<&str>) = match kind {
        Kind::Builtin(schema) => match schema.field_named(field) {
            Some(found) => return Ok((found.ty.clone(), found.origin)),
            None => (
                "field",
                schema.fields.iter().map(|field| field.name).collect(),
            ),
        },
        Kind::State(state) if state.outputs.iter().any(|output| *output.text == *field) => {
            return Ok((Type::Any, FieldOrigin::Attribute));
        }
        Kind::State(state) => (
            "output",
            state.outputs.iter().map(|output| &*output.text).collect(),
        ),
    };
    let help = match kind {
        _ if !known.is_empty() => format!("its {sort}s are {}", known.join(", ")),
        Kind::Builtin(_) => "it has none: share a value through a `let`".to_owned(),
        Kind::State(_) => format!("add `output {field} = …` to the state"),
    };
    Err(Fault::new(
        Cause::Type,
        format!("`{}` has no {sort} `{field}`", kind.name()),
    )
    .help(help)
    .suggest(field, known))
}
