//! From a type as written to a [`Type`].

use std::sync::Arc;

use foldhash::HashMap;
use kst_core::value::{RecordField, Type, Value, regex};
use kst_core::{Diagnostic, Span, limits};
use kst_syntax::ast::{Expr, ExprKind, Parameter, Qualified, TypeArgument, TypeExpr, TypeKind};

use super::context::EvalContext;
use super::scope::{Lazy, Lookup, Signature};
use super::{arguments, kinds, unknown};
use crate::compute::Cause;
use crate::load::{Alias, ModuleId, TYPE_NAMES, defined_twice};

/// Aliases can double a type again and again.
const MOST_PARTS: usize = 10_000;

/// A type, measured as if its aliases were written out.
#[derive(Clone)]
struct Measured {
    ty: Type,
    parts: usize,
    depth: usize,
}

impl Measured {
    fn around(inner: &[Self], ty: Type) -> Self {
        let depth = inner.iter().map(|it| it.depth + 1).max().unwrap_or(0);
        Self {
            ty,
            parts: 1 + inner.iter().map(|it| it.parts).sum::<usize>(),
            depth,
        }
    }

    /// Stands for a type with a mistake in it.
    fn anything() -> Self {
        Self::around(&[], Type::Any.optional())
    }
}

#[derive(Default)]
pub struct TypeResolver {
    /// By the place of their name.
    aliases: HashMap<Span, Lazy<Measured>>,
}

impl TypeResolver {
    pub fn resolve(&mut self, cx: &mut EvalContext, written: &TypeExpr) -> Type {
        self.measure(cx, written).ty
    }

    /// Done before any function is called, since expressions know nothing of written types.
    pub fn resolve_signatures(&mut self, cx: &mut EvalContext) {
        for (id, module) in cx.definitions.modules.iter().enumerate() {
            for function in module.functions.values() {
                let signature = cx.at_top_of(id, |cx| Signature {
                    parameters: function
                        .parameters
                        .iter()
                        .map(|it| self.resolve(cx, &it.ty))
                        .collect(),
                    result: function
                        .result
                        .as_ref()
                        .map_or(Type::Any, |ty| self.resolve(cx, ty)),
                });
                cx.scope
                    .signatures
                    .insert(function.name.span, Arc::new(signature));
            }
        }
    }

    /// Finds the mistakes in an alias, which may never be used.
    pub fn check_alias(&mut self, cx: &mut EvalContext, module: ModuleId, alias: &Alias) {
        self.alias(cx, module, alias, alias.name.span);
    }

    fn measure(&mut self, cx: &mut EvalContext, written: &TypeExpr) -> Measured {
        if !cx.work(1, written.span) {
            return Measured::anything();
        }
        let Some(measured) = cx.nested(|cx| self.dispatch(cx, written)) else {
            return Measured::anything();
        };
        if measured.parts > MOST_PARTS || measured.depth > limits::NESTING {
            let message = format!(
                "this type passes the limit of {MOST_PARTS} parts, nested {} deep",
                limits::NESTING
            );
            let error =
                Diagnostic::error(message).label(written.span, "with its aliases written out");
            cx.reporter.raise(Cause::Limit, error);
            return Measured::anything();
        }
        measured
    }

    fn dispatch(&mut self, cx: &mut EvalContext, written: &TypeExpr) -> Option<Measured> {
        match &written.kind {
            TypeKind::Named { name, arguments }
                if name.module.is_none() && TYPE_NAMES.contains(&&*name.name.text) =>
            {
                self.builtin(cx, &name.name.text, arguments, written.span)
            }
            TypeKind::Named { name, arguments } => self.named(cx, name, arguments, written.span),
            TypeKind::Record(fields) => Some(self.record(cx, fields)),
            TypeKind::Optional(inner) => {
                let inner = self.measure(cx, inner);
                Some(Measured {
                    ty: inner.ty.required().clone().optional(),
                    ..inner
                })
            }
            TypeKind::Union(members) => {
                let members: Vec<_> = members
                    .iter()
                    .map(|member| self.measure(cx, member))
                    .collect();
                let union = Type::union(members.iter().map(|member| member.ty.required().clone()));
                let is_optional = members
                    .iter()
                    .any(|member| matches!(member.ty, Type::Optional(_)));
                Some(Measured::around(
                    &members,
                    if is_optional { union.optional() } else { union },
                ))
            }
        }
    }

    fn record(&mut self, cx: &mut EvalContext, written: &[Parameter]) -> Measured {
        if cx.is_checking() {
            check_distinct(cx, written);
        }
        let types: Vec<_> = written
            .iter()
            .map(|field| self.measure(cx, &field.ty))
            .collect();
        let field = |(field, Measured { ty, .. }): (&Parameter, &Measured)| {
            let default = match &field.default {
                Some(expr) => Some(arguments::default(cx, field, expr, ty).value),
                None => matches!(ty, Type::Optional(_)).then_some(Value::Null),
            };
            RecordField {
                name: field.name.text.clone(),
                ty: ty.clone(),
                default,
            }
        };
        Measured::around(
            &types,
            Type::Record(written.iter().zip(&types).map(field).collect()),
        )
    }

    fn builtin(
        &mut self,
        cx: &mut EvalContext,
        name: &str,
        arguments: &[TypeArgument],
        span: Span,
    ) -> Option<Measured> {
        let literal = |argument: &TypeArgument| match argument {
            TypeArgument::Literal(expr) => literal_value(expr),
            TypeArgument::Type(_) => Value::Null,
        };
        let literals: Vec<Value> = arguments.iter().map(literal).collect();
        let word = |value: &Value| value.as_str().map(Arc::from);
        let ty = match (name, arguments, literals.as_slice()) {
            ("String", [], _) => Type::String,
            ("Int", [], _) => Type::INT,
            ("Bool", [], _) => Type::Bool,
            ("Duration", [], _) => Type::Duration,
            ("Path", [], _) => Type::Path,
            ("SourcePath", [], _) => Type::SourcePath,
            ("Url", [], _) => Type::Url,
            ("Ip", [], _) => Type::Ip,
            ("Cidr", [], _) => Type::Cidr,
            ("Port", [], _) => Type::Port,
            ("Mode", [], _) => Type::Mode,
            ("Secret", [], _) => Type::Secret,
            ("Host", [], _) => Type::Host,
            ("Any", [], _) => Type::Any,
            ("Ref", [], _) => Type::Ref(None),
            ("Int", _, [Value::Int(min), Value::Int(max)]) if min <= max => Type::Int {
                min: *min,
                max: *max,
            },
            ("Enum", [_, ..], words) if words.iter().all(|it| it.as_str().is_some()) => {
                Type::Enum(words.iter().filter_map(word).collect())
            }
            ("Pattern", _, [Value::String(pattern)]) => match regex(pattern) {
                Ok(_) => Type::Pattern(pattern.clone()),
                Err(why) => {
                    return refuse(
                        cx,
                        Diagnostic::error(format!("invalid regular expression: {why}")),
                        span,
                    );
                }
            },
            ("List" | "Map", [TypeArgument::Type(inner)], _) => {
                let inner = self.measure(cx, inner);
                let ty = if name == "List" {
                    Type::list
                } else {
                    Type::map
                }(inner.ty.clone());
                return Some(Measured::around(&[inner], ty));
            }
            ("Ref", [TypeArgument::Type(kind)], _) => match &kind.kind {
                TypeKind::Named { name, arguments } if arguments.is_empty() => {
                    Type::Ref(Some(kinds::resolve(cx, name)?.name()))
                }
                _ => return refuse(cx, wrong_arguments(name), span),
            },
            _ => return refuse(cx, wrong_arguments(name), span),
        };
        Some(Measured::around(&[], ty))
    }

    fn named(
        &mut self,
        cx: &mut EvalContext,
        written: &Qualified,
        arguments: &[TypeArgument],
        span: Span,
    ) -> Option<Measured> {
        let name = &*written.name.text;
        let (found, searched) = match &written.module {
            None if cx.scope.may_be_unloaded(name)
                && !cx.scope.module().types.contains_key(name) =>
            {
                return None;
            }
            None => (
                cx.scope.find(name, span, &mut cx.reporter),
                cx.scope.frame.module,
            ),
            Some(qualifier) => {
                let Some(import) = cx.scope.import_named(&qualifier.text) else {
                    unknown::import(cx, qualifier);
                    return None;
                };
                (cx.scope.find_in(import, name), import.module?)
            }
        };
        match found {
            Lookup::Found(..) if !arguments.is_empty() => refuse(cx, wrong_arguments(name), span),
            Lookup::Found(module, alias) => self.alias(cx, module, alias, span),
            Lookup::Unloaded => None,
            Lookup::Missing => {
                unknown::type_name(cx, searched, &written.name);
                None
            }
        }
    }

    fn alias(
        &mut self,
        cx: &mut EvalContext,
        module: ModuleId,
        alias: &Alias,
        used: Span,
    ) -> Option<Measured> {
        match self.aliases.get(&alias.name.span) {
            Some(Lazy::Done(measured)) => return Some(measured.clone()),
            Some(Lazy::InProgress) => {
                let error = Diagnostic::error(format!(
                    "the type `{}` is defined in terms of itself",
                    alias.name.text
                ));
                return refuse(
                    cx,
                    error.help("a type cannot be recursive: use `Any` here"),
                    used,
                );
            }
            None => self.aliases.insert(alias.name.span, Lazy::InProgress),
        };
        let measured = cx.at_top_of(module, |cx| self.measure(cx, &alias.ty));
        self.aliases
            .insert(alias.name.span, Lazy::Done(measured.clone()));
        Some(measured)
    }
}

/// Reports parameters, or fields of a record, that share a name.
pub fn check_distinct(cx: &mut EvalContext, parameters: &[Parameter]) {
    let mut seen = HashMap::default();
    for Parameter { name, .. } in parameters {
        if let Some(first) = seen.insert(&name.text, name.span) {
            cx.reporter
                .report(defined_twice(name, first).help("keep one of them"));
        }
    }
}

fn refuse(cx: &mut EvalContext, error: Diagnostic, span: Span) -> Option<Measured> {
    cx.reporter.report(error.label(span, "here"));
    None
}

fn wrong_arguments(name: &str) -> Diagnostic {
    let usage = match name {
        "Int" => "`Int`, or `Int(1, 64)` with the smaller bound first".to_owned(),
        "Enum" => "`Enum(\"a\", \"b\")`".to_owned(),
        "Pattern" => "`Pattern('[a-z]+')`".to_owned(),
        "List" | "Map" => {
            format!("`{name}(String)`, with the type of its values; `{name}(Any)` takes all")
        }
        "Ref" => "`Ref`, or `Ref(file)`".to_owned(),
        _ => format!("`{name}`, with no arguments"),
    };
    Diagnostic::error(format!("wrong arguments for the type `{name}`"))
        .help(format!("write {usage}"))
}

/// The value of an int or a string in a type, which is known even without a host.
fn literal_value(expr: &Expr) -> Value {
    match &expr.kind {
        ExprKind::Int(number) => Value::Int(*number),
        ExprKind::String(text) => Value::String(text.clone()),
        ExprKind::Unary { operand, .. } => literal_value(operand)
            .as_int()
            .and_then(i64::checked_neg)
            .map_or(Value::Null, Value::Int),
        _ => Value::Null,
    }
}
