//! What can be named at a place in a file.

use kst_core::Span;
use kst_syntax::CursorContext;
use kst_syntax::ast::{
    Attribute, Each, Expr, ExprKind, Name, Parameter, Resource, Statement, StatementKind,
};

use super::cursor::{Cursor, Step};
use super::imports::Loader;
use super::{declarations, imports};
use crate::reference::{self, Class, Module, Topic};

pub struct Scope<'a> {
    loader: &'a Loader<'a>,
    module: &'a Module,
    offset: usize,
    /// The innermost last.
    names: Vec<Topic>,
    resource: Option<&'a Resource>,
    import: Option<&'a Name>,
}

impl<'a> Scope<'a> {
    pub fn new(loader: &'a Loader<'a>, module: &'a Module, offset: usize) -> Self {
        let names = reference::statements()
            .chain(reference::types())
            .chain(reference::functions());
        let names = names
            .chain(reference::kinds())
            .chain(reference::values())
            .collect();
        let mut scope = Self {
            loader,
            module,
            offset,
            names,
            resource: None,
            import: None,
        };
        scope.enter_block(&module.file.statements);
        scope
    }

    fn holds(&self, span: Span) -> bool {
        (span.range().start..=span.range().end).contains(&self.offset)
    }

    fn enter_block(&mut self, statements: &'a [Statement]) {
        let at_top = std::ptr::eq(statements, &self.module.file.statements[..]);
        for statement in statements {
            if let StatementKind::Import { path, alias } = &statement.kind
                && let Some(mut imported) = self.imported(path)
            {
                // Without an alias its names can be used alone, and also after the name of its file.
                let file_name = path
                    .text
                    .rsplit('/')
                    .next()
                    .unwrap_or_default()
                    .trim_end_matches(".kst");
                imported.name = alias
                    .as_ref()
                    .map_or(file_name, |alias| &alias.text)
                    .to_owned();
                let open = if alias.is_none() {
                    imported.fields.clone()
                } else {
                    Vec::new()
                };
                self.names.extend([imported].into_iter().chain(open));
            }
        }
        // Inside a block, a binding cannot be used above the line that makes it.
        let visible = statements
            .iter()
            .filter(|statement| at_top || statement.span.range().start <= self.offset);
        self.names
            .extend(visible.filter_map(|statement| self.module.declared(statement)));
        if let Some(statement) = statements
            .iter()
            .find(|statement| self.holds(statement.span))
        {
            self.enter(statement);
        }
    }

    fn imported(&self, path: &Name) -> Option<Topic> {
        let module = self.loader.import(&self.module.source.path, &path.text)?;
        let mut topic = module.topic(&path.text, format!("import \"{}\"", path.text));
        if !module.file.is_index() {
            return Some(topic);
        }
        for statement in &module.file.statements {
            if let StatementKind::Import { path: part, .. } = &statement.kind
                && let Some(part) = self.loader.import(&module.source.path, &part.text)
            {
                topic
                    .fields
                    .extend(part.topic(&path.text, String::new()).fields);
            }
        }
        Some(topic)
    }

    fn enter(&mut self, statement: &'a Statement) {
        let values: Vec<&Expr> = match &statement.kind {
            StatementKind::Resource(resource) => {
                self.resource = Some(resource);
                resource
                    .attributes
                    .iter()
                    .map(|attribute| &*attribute.value)
                    .chain([&*resource.name])
                    .collect()
            }
            StatementKind::Import { path, .. } => return self.import = Some(path),
            StatementKind::For { each, .. } => {
                self.bind(each);
                vec![&each.over]
            }
            StatementKind::State(state) => {
                let own = [
                    ("name", "The name that this use of the state was given."),
                    ("ensure", "`\"present\"` or `\"absent\"`."),
                ];
                self.names
                    .extend(own.map(|(name, doc)| Topic::new(Class::Value, name, name, doc)));
                let observed = [
                    ("stdout", "What `observe` has printed."),
                    ("current", "The thing as it is, or null if it is absent."),
                ];
                if state.is_kind {
                    self.names.extend(
                        observed.map(|(name, doc)| Topic::new(Class::Value, name, name, doc)),
                    );
                }
                self.bind_parameters(&state.parameters)
            }
            StatementKind::Function(function) => [
                self.bind_parameters(&function.parameters),
                vec![&*function.body],
            ]
            .concat(),
            StatementKind::If { branches, .. } => {
                branches.iter().map(|(condition, _)| &**condition).collect()
            }
            StatementKind::Let { value, .. }
            | StatementKind::Output { value, .. }
            | StatementKind::Part { value, .. } => vec![value],
            StatementKind::On { hosts: value, .. } | StatementKind::Project { name: value } => {
                vec![value]
            }
            StatementKind::Assert { condition, message } => vec![condition, message],
            StatementKind::Type { .. } | StatementKind::Test(_) | StatementKind::Broken => {
                Vec::new()
            }
        };
        self.enter_values(values);
        if let Some(block) = statement
            .blocks()
            .into_iter()
            .find(|block| self.holds(block.span))
        {
            self.enter_block(&block.statements);
        }
    }

    /// Gives their defaults.
    fn bind_parameters(&mut self, parameters: &'a [Parameter]) -> Vec<&'a Expr> {
        for parameter in parameters
            .iter()
            .map(|parameter| self.module.parameter(parameter))
        {
            let (form, fields) = (
                format!("{}: {}", parameter.name, parameter.form),
                parameter.attributes.clone(),
            );
            self.names.push(Topic {
                class: Class::Value,
                form,
                fields,
                ..parameter
            });
        }
        parameters
            .iter()
            .filter_map(|parameter| parameter.default.as_deref())
            .collect()
    }

    fn enter_values(&mut self, mut values: Vec<&Expr>) {
        while let Some(value) = values.iter().find(|value| self.holds(value.span)) {
            if let ExprKind::ListFor { each, .. } | ExprKind::MapFor { each, .. } = &value.kind {
                self.bind(each);
            }
            values = value.parts();
        }
    }

    fn bind(&mut self, each: &Each) {
        let form = format!(
            "for {}",
            self.module.quote(
                each.key
                    .as_ref()
                    .unwrap_or(&each.item)
                    .span
                    .to(each.over.span)
            )
        );
        let over_hosts = ["hosts", "groups.", "groups["]
            .iter()
            .any(|start| self.module.quote(each.over.span).starts_with(start));
        for name in each.key.iter().chain([&each.item]) {
            let fields = if over_hosts {
                host_fields()
            } else {
                Vec::new()
            };
            self.names.push(Topic {
                fields,
                ..Topic::new(Class::Value, &*name.text, &form, "").at(name.span)
            });
        }
    }

    /// Everything that could stand at the cursor, the nearest declarations first.
    pub fn candidates(&self, cursor: &Cursor) -> Vec<Topic> {
        let visible = match &cursor.path[..] {
            [] => self.names.iter().rev().cloned().collect(),
            path => self
                .follow(path)
                .map(|topic| topic.fields.clone())
                .unwrap_or_default(),
        };
        let of = |classes: &[Class]| {
            visible
                .iter()
                .filter(|topic| classes.contains(&topic.class))
                .cloned()
                .collect()
        };
        match cursor.context {
            CursorContext::Comment => Vec::new(),
            CursorContext::Text { .. } => self.strings(cursor),
            CursorContext::Statement => {
                of(&[Class::Keyword, Class::Kind, Class::State, Class::Module])
            }
            CursorContext::Attribute => self.attributes(),
            CursorContext::Key => self
                .attribute()
                .map(|attribute| attribute.attributes)
                .unwrap_or_default(),
            CursorContext::Type => of(&[Class::Type, Class::Module, Class::Kind]),
            CursorContext::NewName => of(&[Class::Value, Class::State, Class::Type, Class::Module]),
            CursorContext::Value if cursor.path.is_empty() => {
                let names: Vec<_> = of(&[
                    Class::Value,
                    Class::Function,
                    Class::Kind,
                    Class::State,
                    Class::Module,
                ]);
                [self.choices().collect(), names].concat()
            }
            CursorContext::Value => visible
                .iter()
                .filter(|topic| topic.class != Class::Type)
                .cloned()
                .collect(),
        }
    }

    fn follow(&self, path: &[Step]) -> Option<&Topic> {
        // `KIND[…]` is a reference, even beside a binding of that name.
        let fits = |topic: &&Topic, step: &Step| {
            let is_kind = matches!(topic.class, Class::Kind | Class::State);
            topic.name == step.name && topic.class != Class::Function && is_kind == step.is_indexed
        };
        let (first, rest) = path.split_first()?;
        let first = self.names.iter().rev().find(|topic| fits(topic, first))?;
        rest.iter().try_fold(first, |topic, step| {
            topic.fields.iter().find(|field| fits(field, step))
        })
    }

    /// Those that the enclosing resource takes.
    fn attributes(&self) -> Vec<Topic> {
        let Some(Resource { kind, .. }) = self.resource else {
            return Vec::new();
        };
        let module = kind.module.iter().map(|module| Step {
            name: &module.text,
            is_indexed: false,
        });
        let path: Vec<_> = module
            .chain([Step {
                name: &kind.name.text,
                is_indexed: true,
            }])
            .collect();
        let own = self
            .follow(&path)
            .map(|kind| kind.attributes.clone())
            .unwrap_or_default();
        [own, reference::common().attributes].concat()
    }

    /// The attributes that the enclosing resource already has, but for the one at the cursor.
    pub fn given(&self) -> impl Iterator<Item = &Attribute> {
        self.resource
            .iter()
            .flat_map(|resource| &resource.attributes)
            .filter(|it| !self.holds(it.name.span))
    }

    /// The one whose value the cursor is in.
    fn attribute(&self) -> Option<Topic> {
        let written = self
            .given()
            .find(|attribute| self.holds(attribute.value.span))?;
        self.attributes()
            .into_iter()
            .find(|attribute| attribute.name == *written.name.text)
    }

    fn choices(&self) -> impl Iterator<Item = Topic> {
        let choices = self
            .attribute()
            .map(|attribute| attribute.choices)
            .unwrap_or_default();
        choices
            .into_iter()
            .map(|choice| Topic::new(Class::Choice, choice, "", ""))
    }

    fn strings(&self, cursor: &Cursor) -> Vec<Topic> {
        let source = &self.module.source;
        let is_import = source.text[..cursor.start]
            .trim_end_matches(' ')
            .ends_with("import");
        match cursor.path.last() {
            Some(kind) => declarations::of_kind(self.loader, self.module, kind.name),
            None if is_import => {
                let others = imports::candidates(&source.path, &source.text[cursor.range.clone()]);
                self.import
                    .and_then(|path| self.imported(path))
                    .into_iter()
                    .chain(others)
                    .collect()
            }
            None => {
                let unquoted = |choice: Topic| {
                    Some(Topic {
                        name: choice.name.strip_prefix('"')?.strip_suffix('"')?.to_owned(),
                        ..choice
                    })
                };
                self.choices().filter_map(unquoted).collect()
            }
        }
    }
}

fn host_fields() -> Vec<Topic> {
    reference::values()
        .find(|value| value.name == "host")
        .map(|host| host.fields)
        .unwrap_or_default()
}
