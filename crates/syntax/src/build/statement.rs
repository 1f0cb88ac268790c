//! Statements, blocks and the bodies of resources.

use std::sync::Arc;

use kst_core::Diagnostic;

use super::builder::Builder;
use crate::ast::{
    Attribute, Block, ExprKind, Function, Name, Resource, State, Statement, StatementKind, Test,
};
use crate::lines::doc_above;
use crate::mistake::{self, Context, Place};
use crate::tree::{Node, Nodes, Rule};

impl Builder<'_> {
    pub(super) fn statements(&mut self, nodes: &mut Nodes) -> Vec<Statement> {
        let mut statements = Vec::new();
        while let Some(node) = nodes.next_if(|rule| rule != Rule::unclosed_brace) {
            let part_of_a_mistake = self.recovery.is_quiet(node.start);
            let kind = self.unit(Place::Statement, node.start, |this| {
                this.statement(node, nodes)
            });
            let kind = match kind {
                Some(kind) if !part_of_a_mistake => kind,
                _ => StatementKind::Broken,
            };
            let span = self
                .source
                .span(node.start..node.start + self.text(node).trim_end().len());
            match (statements.last_mut(), &kind) {
                (
                    Some(Statement {
                        kind: StatementKind::Broken,
                        span: run,
                    }),
                    StatementKind::Broken,
                ) => *run = run.to(span),
                _ => statements.push(Statement { kind, span }),
            }
        }
        statements
    }

    /// Also takes from `following` what is left over on the statement's line.
    fn statement(&mut self, node: Node, following: &mut Nodes) -> Option<StatementKind> {
        let mut parts = node.children;
        let kind = self.statement_kind(node, &mut parts);
        self.close(node, parts);
        if let Some(trailing) = following.next_of(Rule::trailing) {
            self.mark(trailing, Some(node));
        }
        if !self.recovery.unit_failed {
            return kind;
        }
        // A name stays defined, so that its uses are not reported as well.
        match kind? {
            StatementKind::Let { name, value } => Some(StatementKind::Let {
                name,
                value: self.broken(value.span.range()),
            }),
            StatementKind::Output { name, value } => Some(StatementKind::Output {
                name,
                value: self.broken(value.span.range()),
            }),
            StatementKind::Part { name, value } => Some(StatementKind::Part {
                name,
                value: self.broken(value.span.range()),
            }),
            StatementKind::Function(function) => {
                Some(StatementKind::Function(Arc::new(Function {
                    body: self.broken(function.body.span.range()),
                    ..Arc::unwrap_or_clone(function)
                })))
            }
            StatementKind::Assert { .. } | StatementKind::Project { .. } => None,
            kind => Some(kind),
        }
    }

    fn statement_kind(&mut self, node: Node, parts: &mut Nodes) -> Option<StatementKind> {
        Some(match node.rule {
            Rule::resource => StatementKind::Resource(self.resource(parts)?),
            Rule::let_statement => {
                let name = self.binding_name(parts)?;
                StatementKind::Let {
                    name,
                    value: self.value(parts, node.end),
                }
            }
            Rule::output_statement => {
                let name = self.expect(parts, Rule::word)?;
                StatementKind::Output {
                    name: self.name(name),
                    value: self.value(parts, node.end),
                }
            }
            Rule::if_statement => self.if_statement(node, parts)?,
            Rule::for_statement => {
                let each = self.each(parts, node.end);
                let body = self.block(parts)?;
                StatementKind::For { each: each?, body }
            }
            Rule::on_statement => StatementKind::On {
                hosts: self.value(parts, node.end),
                body: self.block(parts)?,
            },
            Rule::import_statement => StatementKind::Import {
                path: self.literal(parts, mistake::computed_import)?,
                alias: self.binding_name(parts),
            },
            Rule::state_statement | Rule::kind_statement => {
                StatementKind::State(Arc::new(self.state(node, parts)?))
            }
            Rule::fn_statement => StatementKind::Function(Arc::new(self.function(node, parts)?)),
            Rule::test_statement => StatementKind::Test(Arc::new(Test {
                name: self.literal(parts, mistake::computed_test_name)?,
                body: self.block(parts)?,
            })),
            Rule::part => {
                let name = self.expect(parts, Rule::word)?;
                StatementKind::Part {
                    name: self.name(name),
                    value: self.value(parts, node.end),
                }
            }
            Rule::type_statement => {
                let name = self.expect(parts, Rule::word)?;
                let ty = self.type_expression(parts)?;
                if self.recovery.unit_failed {
                    return None;
                }
                StatementKind::Type {
                    name: self.name(name),
                    ty,
                }
            }
            Rule::assert_statement => StatementKind::Assert {
                condition: self.value(parts, node.end),
                message: self.value(parts, node.end),
            },
            Rule::project_statement => StatementKind::Project {
                name: self.value(parts, node.end),
            },
            _ => {
                self.mark(node, None);
                return None;
            }
        })
    }

    fn block(&mut self, nodes: &mut Nodes) -> Option<Block> {
        let node = self.expect(nodes, Rule::block)?;
        let mut children = node.children;
        self.depth += 1;
        let statements = self.isolated(|this| {
            let statements = this.statements(&mut children);
            this.close(node, children);
            statements
        });
        self.depth -= 1;
        Some(Block {
            statements,
            span: self.span(node),
        })
    }

    fn if_statement(&mut self, node: Node, parts: &mut Nodes) -> Option<StatementKind> {
        let mut branches = Vec::new();
        while parts
            .peek()
            .is_some_and(|next| !matches!(next.rule, Rule::block | Rule::no_block))
        {
            branches.push(self.unit(Place::Statement, node.start, |this| {
                let condition = this.value(parts, node.end);
                this.block(parts).map(|block| (condition, block))
            }));
        }
        let otherwise = self.block(parts);
        Some(StatementKind::If {
            branches: branches.into_iter().collect::<Option<_>>()?,
            otherwise,
        })
    }

    /// A string that must have no interpolation.
    fn literal(
        &mut self,
        parts: &mut Nodes,
        refusal: fn(&Context, Node) -> Diagnostic,
    ) -> Option<Name> {
        let string = parts.next_if(|rule| rule.quotes().is_some())?;
        match self.string(string) {
            ExprKind::String(text) => Some(Name {
                text,
                span: self.span(string),
            }),
            ExprKind::Interpolation(_) => {
                self.report(string.start, |context| refusal(context, string));
                None
            }
            _ => None,
        }
    }

    fn function(&mut self, node: Node, parts: &mut Nodes) -> Option<Function> {
        let (name, list) = (parts.next_of(Rule::word)?, parts.next_of(Rule::parameters)?);
        let parameters = self.parameters(list);
        let result = match parts.peek() {
            Some(next) if next.rule == Rule::type_expression => self.type_expression(parts),
            _ => None,
        };
        Some(Function {
            doc: doc_above(&self.source.text, &self.tree.comments, node.start),
            name: self.name(name),
            parameters,
            result,
            body: self.value(parts, node.end),
        })
    }

    fn state(&mut self, node: Node, parts: &mut Nodes) -> Option<State> {
        let name = self.expect(parts, Rule::word).map(|word| self.name(word));
        let parameters = parts
            .next_of(Rule::parameters)
            .map(|list| self.parameters(list))
            .unwrap_or_default();
        let body = self.block(parts)?;
        Some(State {
            doc: doc_above(&self.source.text, &self.tree.comments, node.start),
            name: name?,
            parameters,
            body,
            is_kind: node.rule == Rule::kind_statement,
        })
    }

    fn resource(&mut self, parts: &mut Nodes) -> Option<Resource> {
        let kind = self.qualified(parts)?;
        // Without a body the line is probably no resource at all, and its supposed name is not worth a complaint.
        if let Some(mark) = (*parts).last().filter(|last| last.rule != Rule::body) {
            let unterminated = parts.find(|part| {
                part.children
                    .last()
                    .is_some_and(|end| end.rule == Rule::unterminated)
            });
            match unterminated {
                Some(string) => self.close(string, string.children),
                None => self.mark(mark, None),
            }
            return None;
        }
        let unquoted = parts
            .peek()
            .is_some_and(|name| name.rule.quotes().is_none());
        if unquoted && (*parts).last()?.children.any(|part| part.rule.is_mistake()) {
            self.fail_if(self.unit.start, mistake::foreign_block);
            if self.recovery.unit_failed {
                return None;
            }
        }
        let name = self.value(parts, kind.name.span.range().end);
        let body = self.expect(parts, Rule::body)?;
        let mut resource = Resource {
            kind,
            name,
            attributes: Vec::new(),
            body: self.span(body),
            broken: Vec::new(),
        };
        self.isolated(|this| this.attributes(body, &mut resource));
        Some(resource)
    }

    fn attributes(&mut self, body: Node, resource: &mut Resource) {
        let mut nodes = body.children;
        // Each attribute is a name and at least one node of its value.
        resource.attributes.reserve_exact(nodes.count() / 2);
        while let Some(node) = nodes.next() {
            if node.rule == Rule::unclosed_brace {
                self.mark(node, Some(body));
                resource.broken.push(self.span(node));
                continue;
            }
            self.unit(Place::Attribute, node.start, |this| {
                let mut end = node.end;
                if node.rule == Rule::word {
                    let value = this.value(&mut nodes, node.end);
                    end = value.span.range().end;
                    if !this.recovery.is_quiet(node.start) || this.recovery.unit_failed {
                        resource.attributes.push(Attribute {
                            name: this.name(node),
                            value,
                        });
                    }
                } else {
                    this.mark(node, Some(body));
                }
                if this.recovery.unit_failed {
                    resource.broken.push(this.source.span(node.start..end));
                }
            });
        }
    }
}
