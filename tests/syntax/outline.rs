//! A syntax tree as one line of text, without spans, so that tests can state and compare its shape.

use kst_core::{Diagnostic, SourceMap};
use kst_syntax::ast::*;

pub fn parse(text: &str) -> (File, Vec<Diagnostic>) {
    crate::syntax::grammar::assert_pest_agrees(text);
    kst_syntax::parse(&SourceMap::default().add("site.kst", text.to_owned()))
}

/// The outline of a file that must have no syntax error.
#[track_caller]
pub fn of(text: &str) -> String {
    let (file, errors) = parse(text);
    assert!(errors.is_empty(), "{text}\n{errors:#?}");
    statements(&file.statements)
}

pub fn statements(statements: &[Statement]) -> String {
    joined(statements, "; ", statement)
}

fn joined<T>(items: &[T], separator: &str, show: impl Fn(&T) -> String) -> String {
    items.iter().map(show).collect::<Vec<_>>().join(separator)
}

fn optional<T>(item: &Option<T>, show: impl Fn(&T) -> String) -> String {
    item.as_ref().map(show).unwrap_or_default()
}

fn block(block: &Block) -> String {
    format!("{{{}}}", statements(&block.statements))
}

fn statement(statement: &Statement) -> String {
    match &statement.kind {
        StatementKind::Resource(resource) => {
            let attributes = joined(&resource.attributes, ", ", |it| {
                format!("{}={}", it.name.text, expr(&it.value))
            });
            let broken = if resource.broken.is_empty() { "" } else { "!" };
            format!(
                "{} {} {{{attributes}}}{broken}",
                qualified(&resource.kind),
                expr(&resource.name)
            )
        }
        StatementKind::Let { name, value } => format!("let {}={}", name.text, expr(value)),
        StatementKind::Output { name, value } => format!("output {}={}", name.text, expr(value)),
        StatementKind::If {
            branches,
            otherwise,
        } => {
            joined(branches, " else ", |(condition, body)| {
                format!("if {} {}", expr(condition), block(body))
            }) + &optional(otherwise, |body| format!(" else {}", block(body)))
        }
        StatementKind::For { each: clause, body } => {
            format!("{} {}", each(clause, &None), block(body))
        }
        StatementKind::On { hosts, body } => format!("on {} {}", expr(hosts), block(body)),
        StatementKind::Import { path, alias } => {
            format!(
                "import {:?}{}",
                path.text,
                optional(alias, |alias| format!(" as {}", alias.text))
            )
        }
        StatementKind::State(state) => {
            let parameters = joined(&state.parameters, ", ", parameter);
            format!(
                "{}{} {}({parameters}) {}",
                doc(&state.doc),
                state.keyword(),
                state.name.text,
                block(&state.body)
            )
        }
        StatementKind::Function(function) => format!(
            "{}fn {}({}){}={}",
            doc(&function.doc),
            function.name.text,
            joined(&function.parameters, ", ", parameter),
            optional(&function.result, |result| format!("->{}", ty(result))),
            expr(&function.body)
        ),
        StatementKind::Test(test) => format!("test {:?} {}", test.name.text, block(&test.body)),
        StatementKind::Part { name, value } => format!("{}={}", name.text, expr(value)),
        StatementKind::Type { name, ty: aliased } => format!("type {}={}", name.text, ty(aliased)),
        StatementKind::Assert { condition, message } => {
            format!("assert {}, {}", expr(condition), expr(message))
        }
        StatementKind::Project { name } => format!("project {}", expr(name)),
        StatementKind::Broken => "BROKEN".to_owned(),
    }
}

fn doc(doc: &Option<String>) -> String {
    optional(doc, |doc| format!("<{doc}> "))
}

fn qualified(name: &Qualified) -> String {
    optional(&name.module, |module| format!("{}.", module.text)) + &name.name.text
}

fn each(each: &Each, filter: &Option<std::sync::Arc<Expr>>) -> String {
    let key = optional(&each.key, |key| format!("{}, ", key.text));
    format!(
        "for {key}{} in {}{}",
        each.item.text,
        expr(&each.over),
        optional(filter, |it| format!(" if {}", expr(it)))
    )
}

fn parameter(parameter: &Parameter) -> String {
    let default = optional(&parameter.default, |default| format!("={}", expr(default)));
    format!(
        "{}{}: {}{default}",
        doc(&parameter.doc),
        parameter.name.text,
        ty(&parameter.ty)
    )
}

fn ty(written: &TypeExpr) -> String {
    match &written.kind {
        TypeKind::Named { name, arguments } if arguments.is_empty() => qualified(name),
        TypeKind::Named { name, arguments } => {
            let arguments = joined(arguments, ", ", |argument| match argument {
                TypeArgument::Type(inner) => ty(inner),
                TypeArgument::Literal(value) => expr(value),
            });
            format!("{}({arguments})", qualified(name))
        }
        TypeKind::Record(fields) => format!("{{{}}}", joined(fields, ", ", parameter)),
        TypeKind::Optional(inner) => format!("{}?", ty(inner)),
        TypeKind::Union(members) => format!("({})", joined(members, "|", |member| ty(member))),
    }
}

fn expr(written: &Expr) -> String {
    match &written.kind {
        ExprKind::Null => "null".to_owned(),
        ExprKind::Bool(value) => value.to_string(),
        ExprKind::Int(value) => value.to_string(),
        ExprKind::Duration(value) => format!("{value:?}"),
        ExprKind::String(text) => format!("{text:?}"),
        ExprKind::Interpolation(pieces) => {
            let pieces = joined(pieces, " ", |piece| match piece {
                Piece::Text(text) => format!("{text:?}"),
                Piece::Expr(inner) => expr(inner),
            });
            format!("(text {pieces})")
        }
        ExprKind::Name(name) => name.to_string(),
        ExprKind::List(items) => format!("[{}]", joined(items, ", ", |item| expr(item))),
        ExprKind::Map(entries) => format!(
            "{{{}}}",
            joined(entries, ", ", |(k, v)| format!("{}={}", expr(k), expr(v)))
        ),
        ExprKind::ListFor {
            item,
            each: clause,
            filter,
        } => format!("[{} {}]", expr(item), each(clause, filter)),
        ExprKind::MapFor {
            key,
            value,
            each: clause,
            filter,
        } => {
            format!("{{{}={} {}}}", expr(key), expr(value), each(clause, filter))
        }
        ExprKind::Field { of, name } => format!("{}.{}", expr(of), name.text),
        ExprKind::Index { of, index } => format!("{}[{}]", expr(of), expr(index)),
        ExprKind::Call {
            module,
            function,
            arguments,
        } => {
            format!(
                "{}{}({})",
                optional(module, |module| format!("{}.", module.text)),
                function.text,
                joined(arguments, ", ", |it| expr(it))
            )
        }
        ExprKind::At { reference, host } => format!("({} at {})", expr(reference), expr(host)),
        ExprKind::Unary { operator, operand } => format!("({operator:?} {})", expr(operand)),
        ExprKind::Binary {
            operator,
            left,
            right,
        } => format!("({} {} {})", expr(left), operator.symbol(), expr(right)),
        ExprKind::If {
            condition,
            then,
            otherwise,
        } => {
            format!(
                "(if {} {} {})",
                expr(condition),
                expr(then),
                expr(otherwise)
            )
        }
        ExprKind::Parenthesised(inner) => format!("<{}>", expr(inner)),
        ExprKind::Broken => "BROKEN".to_owned(),
    }
}
