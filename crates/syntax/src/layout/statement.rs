//! Statements and blocks.

use kst_core::Span;

use super::printer::Printer;
use super::sequence::{Brackets, Commas, Item, Sequence, Shape};
use crate::ast::{Block, Expr, Function, Name, Parameter, Resource, Statement, StatementKind};
use crate::lines::skip_gap;

impl Printer<'_> {
    pub(super) fn statement(&mut self, statement: &Statement) {
        match &statement.kind {
            StatementKind::Resource(resource) => self.resource(resource),
            StatementKind::Let { name, value } => self.binding("let", name, value),
            StatementKind::Output { name, value } => self.binding("output", name, value),
            StatementKind::If {
                branches,
                otherwise,
            } => {
                let shape = Some(self.shared_shape(statement.span.range()));
                for (index, (condition, body)) in branches.iter().enumerate() {
                    self.write("if ");
                    self.expression(condition);
                    self.block(body, shape);
                    if index + 1 < branches.len() || otherwise.is_some() {
                        self.else_after(body.span.range().end, self.item_level);
                    }
                }
                otherwise.iter().for_each(|body| self.block(body, shape));
            }
            StatementKind::For { each, body } => {
                self.each(each);
                self.block(body, None);
            }
            StatementKind::On { hosts, body } => {
                self.write("on ");
                self.expression(hosts);
                self.block(body, None);
            }
            StatementKind::Import { path, alias } => {
                self.write("import ");
                self.literal(path.span);
                alias
                    .iter()
                    .for_each(|alias| self.write(&format!(" as {}", alias.text)));
            }
            StatementKind::State(state) => {
                self.signature(state.keyword(), &state.name, &state.parameters);
                self.block(&state.body, None);
            }
            StatementKind::Function(function) => self.function(function),
            StatementKind::Test(test) => {
                self.write("test ");
                self.literal(test.name.span);
                self.block(&test.body, None);
            }
            StatementKind::Part { name, value } => {
                let has_equals =
                    self.text[skip_gap(self.text, name.span.range().end)..].starts_with('=');
                self.write(&format!(
                    "{} {}",
                    name.text,
                    if has_equals { "= " } else { "" }
                ));
                self.expression(value);
            }
            StatementKind::Type { name, ty } => {
                self.write(&format!("type {} = ", name.text));
                self.type_expression(ty);
            }
            StatementKind::Assert { condition, message } => {
                self.write("assert ");
                self.expression(condition);
                self.write(",");
                self.space_between(condition.span, message.span);
                self.expression(message);
            }
            StatementKind::Project { name } => {
                self.write("project ");
                self.expression(name);
            }
            StatementKind::Broken => self.literal(statement.span),
        }
    }

    fn binding(&mut self, keyword: &str, name: &Name, value: &Expr) {
        self.write(&format!("{keyword} {} = ", name.text));
        self.expression(value);
    }

    fn block(&mut self, block: &Block, shape: Option<Shape>) {
        let items = block
            .statements
            .iter()
            .map(|statement| statement.span.range().into());
        let sequence = Sequence::new(Brackets::Curly, Commas::Never, block.span.range(), items);
        self.space();
        self.sequence(
            &Sequence {
                level: Some(self.item_level),
                shape,
                ..sequence
            },
            |this, index, _| {
                this.statement(&block.statements[index]);
            },
        );
    }

    fn resource(&mut self, resource: &Resource) {
        self.qualified(&resource.kind);
        self.write(" ");
        self.expression(&resource.name);
        self.write(" ");
        let items = resource.attributes.iter().map(|attribute| Item {
            range: attribute.name.span.to(attribute.value.span).range(),
            key_width: attribute.name.text.len(),
        });
        let sequence = Sequence::new(
            Brackets::Curly,
            Commas::Inline,
            resource.body.range(),
            items,
        );
        self.sequence(
            &Sequence {
                level: Some(self.item_level),
                ..sequence
            },
            |this, index, padding| {
                let attribute = &resource.attributes[index];
                this.write(&format!("{}{padding} = ", attribute.name.text));
                this.expression(&attribute.value);
            },
        );
    }

    fn function(&mut self, function: &Function) {
        self.signature("fn", &function.name, &function.parameters);
        let mut last = function
            .parameters
            .last()
            .map_or(function.name.span, |it| it.span);
        if let Some(result) = &function.result {
            self.write(" -> ");
            self.type_expression(result);
            last = result.span;
        }
        self.write(" =");
        // Only a line break after the `=` counts, not one before the closing parenthesis.
        let between = &self.text[last.range().end..function.body.span.range().start];
        let equals = last.range().end + between.rfind('=').unwrap_or_default();
        self.space_between(Span::new(last.file, equals..equals + 1), function.body.span);
        self.expression(&function.body);
    }

    fn signature(&mut self, keyword: &str, name: &Name, parameters: &[Parameter]) {
        self.write(&format!("{keyword} {}", name.text));
        // The tree does not say where the parentheses are, and a state without parameters may have none.
        let open = name.span.range().end;
        let mut close = parameters.last().map_or(open, |last| last.span.range().end);
        while let next = skip_gap(self.text, close)
            && self.text[next..].starts_with(['(', ',', ')'])
        {
            close = next + 1;
        }
        self.parameters(Brackets::Round, open..close, parameters);
    }
}
