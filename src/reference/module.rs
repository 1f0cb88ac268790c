//! What a file of states declares, with its doc comments.

use std::sync::Arc;

use kst_core::{Source, Span};
use kst_syntax::ast::{
    ExprKind, File, Name, Parameter, State, Statement, StatementKind, TypeArgument, TypeExpr,
    TypeKind,
};
use kst_syntax::doc_above;

use super::{Class, Topic};

/// A value or a type is quoted up to this many bytes.
const LONGEST_QUOTE: usize = 200;

/// A parsed file, which may have syntax errors.
pub struct Module {
    pub source: Arc<Source>,
    pub file: File,
}

impl Module {
    pub fn new(source: Arc<Source>) -> Self {
        Self {
            file: kst_syntax::parse(&source).0,
            source,
        }
    }

    /// The module itself, known by `name`, with what it offers to a file that imports it.
    pub fn topic(&self, name: &str, form: String) -> Topic {
        let fields = self
            .file
            .statements
            .iter()
            .filter_map(|statement| self.declared(statement))
            .collect();
        Topic {
            fields,
            ..Topic::new(Class::Module, name, form, self.heading()).at(self.source.span(0..0))
        }
    }

    /// The comment that opens the file, unless it documents the first statement.
    fn heading(&self) -> String {
        let lines = self
            .source
            .text
            .lines()
            .map_while(|line| line.strip_prefix('#'));
        let lines: Vec<_> = lines
            .map(|line| line.trim_start_matches('#').trim())
            .collect();
        let next = self.source.text.lines().nth(lines.len());
        let documents_next =
            self.source.text.starts_with("##") && next.is_some_and(|line| !line.trim().is_empty());
        if documents_next {
            String::new()
        } else {
            lines.join("\n")
        }
    }

    /// The binding, type, function, state or kind that the statement declares.
    pub fn declared(&self, statement: &Statement) -> Option<Topic> {
        let described = |class, name: &Name| {
            Topic::new(
                class,
                &*name.text,
                self.quote(statement.span),
                self.doc(statement),
            )
            .at(name.span)
        };
        match &statement.kind {
            StatementKind::Let { name, value } => {
                let entries = if let ExprKind::Map(entries) = &value.kind {
                    &entries[..]
                } else {
                    &[]
                };
                let fields = entries.iter().filter_map(|(key, value)| match &key.kind {
                    ExprKind::String(text) => Some(
                        Topic::new(Class::Field, &**text, self.quote(value.span), "").at(key.span),
                    ),
                    _ => None,
                });
                Some(Topic {
                    fields: fields.collect(),
                    ..described(Class::Value, name)
                })
            }
            StatementKind::Type { name, .. } => Some(described(Class::Type, name)),
            StatementKind::State(state) => Some(self.state(state)),
            StatementKind::Function(function) => {
                let parameters =
                    Vec::from_iter(function.parameters.iter().map(|it| self.quote(it.span)));
                let result = function
                    .result
                    .as_ref()
                    .map(|ty| format!(" → {}", self.quote(ty.span)));
                let form = format!(
                    "{}({}){}",
                    function.name.text,
                    parameters.join(", "),
                    result.unwrap_or_default()
                );
                Some(Topic {
                    form,
                    ..described(Class::Function, &function.name)
                })
            }
            _ => None,
        }
    }

    fn state(&self, state: &State) -> Topic {
        let (name, doc) = (&*state.name.text, state.doc.clone().unwrap_or_default());
        let output = |statement: &Statement| match &statement.kind {
            StatementKind::Output { name, .. } => {
                Some(Topic::new(Class::Field, &*name.text, "", self.doc(statement)).at(name.span))
            }
            _ => None,
        };
        Topic {
            attributes: state
                .parameters
                .iter()
                .map(|parameter| self.parameter(parameter))
                .collect(),
            fields: state.body.statements.iter().filter_map(output).collect(),
            ..Topic::new(Class::State, name, format!("{name} \"name\" {{ … }}"), doc)
                .at(state.name.span)
        }
    }

    pub fn parameter(&self, parameter: &Parameter) -> Topic {
        let presence = match (&parameter.default, &parameter.ty.kind) {
            (Some(default), _) if !matches!(default.kind, ExprKind::Null) => {
                format!("Default: `{}`.", self.quote(default.span))
            }
            (Some(_), _) | (None, TypeKind::Optional(_)) => String::new(),
            (None, _) => "Required.".to_owned(),
        };
        let doc = format!(
            "{} {presence}",
            parameter.doc.as_deref().unwrap_or_default()
        );
        let mut topic = Topic::new(
            Class::Attribute,
            &*parameter.name.text,
            self.quote(parameter.ty.span),
            doc.trim(),
        );
        self.add_shape(&mut topic, &parameter.ty, Aliases::Follow);
        topic.at(parameter.name.span)
    }

    fn add_shape(&self, topic: &mut Topic, ty: &TypeExpr, aliases: Aliases) {
        match &ty.kind {
            TypeKind::Record(keys) if aliases == Aliases::Follow => {
                topic
                    .attributes
                    .extend(keys.iter().map(|key| self.parameter(key)));
            }
            TypeKind::Record(keys) => topic.attributes.extend(keys.iter().map(|key| {
                let doc = key.doc.clone().unwrap_or_default();
                Topic::new(
                    Class::Attribute,
                    &*key.name.text,
                    self.quote(key.ty.span),
                    doc,
                )
                .at(key.name.span)
            })),
            TypeKind::Optional(inner) => self.add_shape(topic, inner, aliases),
            TypeKind::Union(members) => members
                .iter()
                .for_each(|member| self.add_shape(topic, member, aliases)),
            TypeKind::Named { name, arguments } => match (&*name.name.text, &arguments[..]) {
                ("Bool", _) => topic.choices.extend(["true", "false"].map(String::from)),
                ("List", [TypeArgument::Type(item)]) => self.add_shape(topic, item, aliases),
                ("Enum", words) => {
                    topic
                        .choices
                        .extend(words.iter().filter_map(|word| match word {
                            TypeArgument::Literal(word) => Some(self.quote(word.span)),
                            TypeArgument::Type(_) => None,
                        }))
                }
                (alias, _) => {
                    if aliases == Aliases::Follow
                        && let Some(aliased) = self.alias(alias)
                    {
                        self.add_shape(topic, aliased, Aliases::Leave);
                    }
                }
            },
        }
    }

    fn alias(&self, wanted: &str) -> Option<&TypeExpr> {
        self.file
            .statements
            .iter()
            .find_map(|statement| match &statement.kind {
                StatementKind::Type { name, ty } if *name.text == *wanted => Some(&**ty),
                _ => None,
            })
    }

    fn doc(&self, statement: &Statement) -> String {
        doc_above(
            &self.source.text,
            &self.file.comments,
            statement.span.range().start,
        )
        .unwrap_or_default()
    }

    /// Source text on one line, without its comments and secrets.
    pub fn quote(&self, span: Span) -> String {
        let (text, range) = (self.source.printable(), span.range());
        let end = text.floor_char_boundary(range.end.min(range.start + 10 * LONGEST_QUOTE));
        let comments = &self.file.comments[self
            .file
            .comments
            .partition_point(|comment| comment.start < span.start)..];
        let (mut code, mut from) = (String::new(), range.start);
        for comment in comments
            .iter()
            .map(|comment| comment.range())
            .take_while(|comment| comment.start < end)
        {
            code.push_str(&text[from..comment.start]);
            from = comment.end.min(end);
        }
        code.push_str(&text[from..end]);
        let line = code.split_whitespace().collect::<Vec<_>>().join(" ");
        match line.floor_char_boundary(LONGEST_QUOTE) {
            cut if cut < line.len() || end < range.end => format!("{}…", &line[..cut]),
            _ => line,
        }
    }
}

/// An alias is followed only once, since it may refer to itself.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Aliases {
    Follow,
    Leave,
}
