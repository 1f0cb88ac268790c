//! From a type as written to a [`Type`].

use std::sync::Arc;

use kst_core::value::{RecordField, Type, Value, regex};
use kst_core::{Diagnostic, Span, limits};
use kst_syntax::ast::{Expr, ExprKind, Parameter, Qualified, TypeArgument, TypeExpr, TypeKind};

use super::Walker;
use super::names::Lookup;
use crate::compute::Cause;
use crate::program::defined_twice;
use crate::{Alias, Module, ModuleId, hints};

/// The built-in types.
pub const TYPE_NAMES: [&str; 19] = [
    "String",
    "Int",
    "Bool",
    "Duration",
    "Path",
    "SourcePath",
    "Url",
    "Ip",
    "Cidr",
    "Port",
    "Mode",
    "Secret",
    "Host",
    "Any",
    "Enum",
    "Pattern",
    "List",
    "Map",
    "Ref",
];

/// Aliases can double a type again and again.
const MOST_PARTS: usize = 10_000;

/// A type, measured as if its aliases were written out.
#[derive(Clone)]
pub struct Resolved {
    ty: Type,
    parts: usize,
    depth: usize,
}

impl Resolved {
    fn around(inner: &[Resolved], ty: Type) -> Self {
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

fn aliases<'a>(module: &'a Module, name: &str) -> Option<(&'a Alias, Span)> {
    module.types.get(name).map(|alias| (alias, alias.name.span))
}

impl Walker<'_> {
    pub(super) fn ty(&mut self, written: &TypeExpr) -> Type {
        self.resolve(written).ty
    }

    fn resolve(&mut self, written: &TypeExpr) -> Resolved {
        if !self.work(1, written.span) {
            return Resolved::anything();
        }
        self.depth += 1;
        let resolved = match &written.kind {
            TypeKind::Named { name, arguments }
                if name.module.is_none() && TYPE_NAMES.contains(&&*name.name.text) =>
            {
                self.builtin_type(&name.name.text, arguments, written.span)
            }
            TypeKind::Named { name, arguments } => self.named_type(name, arguments, written.span),
            TypeKind::Record(fields) => Some(self.record(fields)),
            TypeKind::Optional(inner) => {
                let inner = self.resolve(inner);
                Some(Resolved {
                    ty: inner.ty.required().clone().optional(),
                    ..inner
                })
            }
            TypeKind::Union(members) => {
                let members: Vec<_> = members.iter().map(|member| self.resolve(member)).collect();
                let union = Type::union(members.iter().map(|member| member.ty.required().clone()));
                let is_optional = members
                    .iter()
                    .any(|member| matches!(member.ty, Type::Optional(_)));
                Some(Resolved::around(
                    &members,
                    if is_optional { union.optional() } else { union },
                ))
            }
        };
        self.depth -= 1;
        if resolved
            .as_ref()
            .is_some_and(|it| it.parts > MOST_PARTS || it.depth > limits::NESTING)
        {
            let message = format!(
                "this type passes the limit of {MOST_PARTS} parts, nested {} deep",
                limits::NESTING
            );
            self.complain(
                Cause::Limit,
                Diagnostic::error(message).label(written.span, "with its aliases written out"),
            );
            return Resolved::anything();
        }
        resolved.unwrap_or_else(Resolved::anything)
    }

    fn record(&mut self, written: &[Parameter]) -> Resolved {
        self.check_distinct(written);
        let types: Vec<_> = written
            .iter()
            .map(|field| self.resolve(&field.ty))
            .collect();
        let field = |(field, Resolved { ty, .. }): (&Parameter, &Resolved)| {
            let default = field
                .default
                .as_ref()
                .map(|expr| self.default_of(field, expr, ty).value);
            let default =
                default.or_else(|| matches!(ty, Type::Optional(_)).then_some(Value::Null));
            RecordField {
                name: field.name.text.clone(),
                ty: ty.clone(),
                default,
            }
        };
        Resolved::around(
            &types,
            Type::Record(written.iter().zip(&types).map(field).collect()),
        )
    }

    pub(super) fn check_distinct(&mut self, parameters: &[Parameter]) {
        if !self.is_checking() {
            return;
        }
        let mut seen = std::collections::HashMap::new();
        for Parameter { name, .. } in parameters {
            if let Some(first) = seen.insert(&name.text, name.span) {
                self.report(defined_twice(name, first).help("keep one of them"));
            }
        }
    }

    fn builtin_type(
        &mut self,
        name: &str,
        arguments: &[TypeArgument],
        span: Span,
    ) -> Option<Resolved> {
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
                    return self.refuse_type(
                        format!("invalid regular expression: {why}"),
                        span,
                        None,
                    );
                }
            },
            ("List" | "Map", [TypeArgument::Type(inner)], _) => {
                let inner = self.resolve(inner);
                let ty = if name == "List" {
                    Type::list
                } else {
                    Type::map
                }(inner.ty.clone());
                return Some(Resolved::around(&[inner], ty));
            }
            ("Ref", [TypeArgument::Type(kind)], _) => match &kind.kind {
                TypeKind::Named { name, arguments } if arguments.is_empty() => {
                    Type::Ref(Some(self.kind(name)?.name()))
                }
                _ => return self.misused_type(name, span),
            },
            _ => return self.misused_type(name, span),
        };
        Some(Resolved::around(&[], ty))
    }

    fn misused_type(&mut self, name: &str, span: Span) -> Option<Resolved> {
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
        self.refuse_type(
            format!("wrong arguments for the type `{name}`"),
            span,
            Some(format!("write {usage}")),
        )
    }

    fn refuse_type(
        &mut self,
        message: String,
        span: Span,
        help: Option<String>,
    ) -> Option<Resolved> {
        self.report(help.into_iter().fold(
            Diagnostic::error(message).label(span, "here"),
            Diagnostic::help,
        ));
        None
    }

    fn named_type(
        &mut self,
        written: &Qualified,
        arguments: &[TypeArgument],
        span: Span,
    ) -> Option<Resolved> {
        let name = &*written.name.text;
        let (found, module) = match &written.module {
            None if self.may_be_lost(name) && !self.module().types.contains_key(name) => {
                (Lookup::Lost, None)
            }
            None => (self.find(name, span, aliases), Some(self.frame.module)),
            Some(qualifier) => {
                let Some(import) = self.import_named(&qualifier.text) else {
                    self.unknown_import(qualifier);
                    return None;
                };
                (self.find_in(import, name, aliases), import.module)
            }
        };
        match found {
            Lookup::Found(_) if !arguments.is_empty() => self.misused_type(name, span),
            Lookup::Found((module, alias)) => self.alias(module, alias, span),
            Lookup::Lost => None,
            Lookup::Missing => {
                let defined = self
                    .program
                    .names_offered_by(module?, |module| &module.types);
                let error = Diagnostic::error(format!("unknown type `{name}`"))
                    .label(written.name.span, "not a type");
                self.report(match hints::type_name(name) {
                    Some(hint) => error.help(hint),
                    None if self.is_kind(name) => {
                        error.help(format!("a reference to one has the type `Ref({name})`"))
                    }
                    None => error
                        .help(format!("the types are {}", TYPE_NAMES.join(", ")))
                        .suggest(name, defined.chain(TYPE_NAMES)),
                });
                None
            }
        }
    }

    pub(super) fn alias(
        &mut self,
        module: ModuleId,
        alias: &Alias,
        used: Span,
    ) -> Option<Resolved> {
        match self.aliases.get(&alias.name.span) {
            Some(Some(resolved)) => return Some(resolved.clone()),
            Some(None) => {
                let message = format!(
                    "the type `{}` is defined in terms of itself",
                    alias.name.text
                );
                return self.refuse_type(
                    message,
                    used,
                    Some("a type cannot be recursive: use `Any` here".to_owned()),
                );
            }
            None => self.aliases.insert(alias.name.span, None),
        };
        let resolved = self.at_top_of(module, |walker| walker.resolve(&alias.ty));
        self.aliases.insert(alias.name.span, Some(resolved.clone()));
        Some(resolved)
    }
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
