//! Types and parameters.

use std::sync::Arc;

use super::builder::Builder;
use crate::ast::{Name, Parameter, Qualified, TypeArgument, TypeExpr, TypeKind};
use crate::lines::doc_above;
use crate::mistake::Place;
use crate::tree::{Node, Nodes, Rule};

impl Builder<'_> {
    /// The parameters of a state, or the fields of a record.
    pub(super) fn parameters(&mut self, list: Node) -> Vec<Parameter> {
        let mut nodes = list.children;
        let mut parameters = Vec::new();
        while let Some(node) =
            nodes.next_if(|rule| matches!(rule, Rule::parameter | Rule::junk_parameter))
        {
            parameters.extend(self.unit(Place::Parameter, node.start, |this| {
                let parameter = this.parameter(node);
                if let Some(trailing) = nodes.next_of(Rule::trailing_parameter) {
                    this.mark(trailing, Some(list));
                }
                if this.recovery.unit_failed {
                    this.untyped_parameter(node)
                } else {
                    parameter
                }
            }));
        }
        self.close(list, nodes);
        parameters
    }

    fn parameter(&mut self, node: Node) -> Option<Parameter> {
        let mut parts = node.children;
        let Some(name) = parts.next_of(Rule::word) else {
            self.mark(node, None);
            return None;
        };
        let ty = self.type_expression(&mut parts)?;
        let default = parts.peek().map(|_| self.value(&mut parts, node.end));
        let doc = doc_above(&self.source.text, &self.tree.comments, node.start);
        Some(Parameter {
            doc,
            name: self.name(name),
            ty,
            default,
            span: self.span(node),
        })
    }

    /// A parameter that did not parse keeps its name and takes anything, so that its uses are not reported as well.
    fn untyped_parameter(&self, node: Node) -> Option<Parameter> {
        let name = self
            .text(node)
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .next()?;
        let span = self.source.span(node.start..node.start + name.len());
        let any = Qualified {
            module: None,
            name: Name {
                text: "Any".into(),
                span,
            },
        };
        (!name.is_empty()).then(|| Parameter {
            doc: None,
            name: Name {
                text: name.into(),
                span,
            },
            ty: Arc::new(TypeExpr {
                kind: TypeKind::Named {
                    name: any,
                    arguments: Vec::new(),
                },
                span,
            }),
            default: Some(self.broken(node.range())),
            span: self.span(node),
        })
    }

    pub(super) fn type_expression(&mut self, nodes: &mut Nodes) -> Option<Arc<TypeExpr>> {
        let node = self.expect(nodes, Rule::type_expression)?;
        let mut terms = node.children;
        let mut members = Vec::new();
        while let Some(term) = terms.next() {
            let ty = self.type_term(term)?;
            members.push(match terms.next_of(Rule::optional) {
                Some(mark) => Arc::new(TypeExpr {
                    kind: TypeKind::Optional(ty),
                    span: self.source.span(term.start..mark.end),
                }),
                None => ty,
            });
        }
        if members.len() == 1 {
            return members.pop();
        }
        Some(Arc::new(TypeExpr {
            kind: TypeKind::Union(members),
            span: self.span(node),
        }))
    }

    fn type_term(&mut self, term: Node) -> Option<Arc<TypeExpr>> {
        let mut parts = term.children;
        let kind = match term.rule {
            Rule::named_type => {
                let name = self.qualified(&mut parts)?;
                let arguments = parts
                    .next()
                    .map_or(Some(Vec::new()), |list| self.type_arguments(list))?;
                TypeKind::Named { name, arguments }
            }
            Rule::record_type => TypeKind::Record(self.parameters(term)),
            Rule::grouped_type => {
                let inner = self.type_expression(&mut parts);
                self.close(term, parts);
                return inner;
            }
            _ => {
                self.mark(term, None);
                return None;
            }
        };
        Some(Arc::new(TypeExpr {
            kind,
            span: self.span(term),
        }))
    }

    fn type_arguments(&mut self, list: Node) -> Option<Vec<TypeArgument>> {
        let mut nodes = list.children;
        let mut arguments = Vec::new();
        while let Some(next) = nodes.peek().filter(|next| !next.rule.is_mistake()) {
            arguments.push(match next.rule {
                Rule::type_expression => TypeArgument::Type(self.type_expression(&mut nodes)?),
                _ => TypeArgument::Literal(self.expression(&mut nodes, list.end)),
            });
        }
        self.close(list, nodes);
        Some(arguments)
    }
}
