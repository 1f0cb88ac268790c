//! Types and parameters.

use std::ops::Range;

use super::printer::Printer;
use super::sequence::{Brackets, Commas, Item, Sequence};
use crate::ast::{Parameter, Qualified, TypeArgument, TypeExpr, TypeKind};

impl Printer<'_> {
    pub(super) fn parameters(
        &mut self,
        brackets: Brackets,
        range: Range<usize>,
        parameters: &[Parameter],
    ) {
        let items = parameters.iter().map(|it| Item {
            range: it.span.range(),
            key_width: it.name.text.len(),
        });
        self.sequence(
            &Sequence::new(brackets, Commas::Always, range, items),
            |this, index, padding| {
                let parameter = &parameters[index];
                this.write(&format!("{}: {padding}", parameter.name.text));
                this.type_expression(&parameter.ty);
                if let Some(default) = &parameter.default {
                    this.write(" = ");
                    this.expression(default);
                }
            },
        );
    }

    pub(super) fn type_expression(&mut self, ty: &TypeExpr) {
        match &ty.kind {
            TypeKind::Named { name, arguments } => {
                self.qualified(name);
                let range = name.name.span.range().end..ty.span.range().end;
                if !range.is_empty() {
                    self.type_arguments(range, arguments);
                }
            }
            TypeKind::Record(fields) => self.parameters(Brackets::Curly, ty.span.range(), fields),
            TypeKind::Optional(inner) => {
                self.type_term(inner, |kind| {
                    matches!(kind, TypeKind::Union(_) | TypeKind::Optional(_))
                });
                self.write("?");
            }
            TypeKind::Union(members) => {
                for (index, member) in members.iter().enumerate() {
                    self.type_term(member, |kind| matches!(kind, TypeKind::Union(_)));
                    if let Some(next) = members.get(index + 1) {
                        self.write(" |");
                        self.space_between(member.span, next.span);
                    }
                }
            }
        }
    }

    pub(super) fn qualified(&mut self, name: &Qualified) {
        name.module
            .iter()
            .for_each(|module| self.write(&format!("{}.", module.text)));
        self.write(&name.name.text);
    }

    /// The tree keeps no parentheses around types, so they are written where they are needed.
    fn type_term(&mut self, ty: &TypeExpr, needs_parentheses: fn(&TypeKind) -> bool) {
        let (open, close) = if needs_parentheses(&ty.kind) {
            ("(", ")")
        } else {
            ("", "")
        };
        self.write(open);
        self.type_expression(ty);
        self.write(close);
    }

    fn type_arguments(&mut self, range: Range<usize>, arguments: &[TypeArgument]) {
        let items = arguments.iter().map(|argument| match argument {
            TypeArgument::Type(ty) => ty.span.range().into(),
            TypeArgument::Literal(value) => value.span.range().into(),
        });
        let sequence = Sequence::new(Brackets::Round, Commas::Always, range, items);
        self.sequence(&sequence, |this, index, _| match &arguments[index] {
            TypeArgument::Type(ty) => this.type_expression(ty),
            TypeArgument::Literal(value) => this.expression(value),
        });
    }
}
