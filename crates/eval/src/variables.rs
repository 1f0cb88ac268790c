//! Which parts of `vars` the states and their templates can read, in any branch and on any host.
//!
//! Names are matched without regard to scope, so this may find too much, but never too little.

use std::collections::{BTreeSet, HashMap};

use kst_syntax::ast::{
    BinaryOperator, Expr, ExprKind, Parameter, Statement, StatementKind, TypeArgument, TypeExpr,
    TypeKind,
};

use crate::load::{Definitions, each_statement};

/// Paths in `vars`. Each is read with everything below it.
#[derive(Debug, Default)]
pub struct VariablesRead(BTreeSet<Vec<String>>);

impl VariablesRead {
    pub fn add(&mut self, path: &[&str]) {
        self.0
            .insert(path.iter().map(|key| (*key).to_owned()).collect());
    }

    /// Whether a value at `path` is read, as a part of a larger one or in any of its own parts.
    pub fn covers(&self, path: &[&str]) -> bool {
        self.0
            .iter()
            .any(|read| read.iter().zip(path).all(|(one, other)| one == other))
    }

    /// The keys that are read in the map at `parent`.
    pub fn keys_in(&self, parent: &[&str]) -> Vec<&str> {
        let below = self
            .0
            .iter()
            .filter(|read| read.iter().zip(parent).all(|(one, other)| one == other));
        below
            .filter_map(|read| read.get(parent.len()))
            .map(String::as_str)
            .collect()
    }

    pub(crate) fn of(definitions: &Definitions, facts_were_known: bool) -> Self {
        let mut scan = Scan::default();
        for module in &definitions.modules {
            scan.statements(&module.file.statements);
        }
        let mut read = Self::default();
        if scan.computes_template_path && !facts_were_known {
            read.add(&[]);
        }
        for name in definitions.files.jinja.engine.templates().names_read() {
            // These reach variables by computed names.
            read.add(&Vec::from_iter(
                Some(&*name).filter(|it| !["vars", "hostvars"].contains(it)),
            ));
        }
        for chain in &scan.chains {
            for (index, name) in chain.iter().enumerate() {
                let rest = &chain[index + 1..];
                if *name == "vars" {
                    read.add(rest);
                }
                for start in scan.aliases.get(name).into_iter().flatten() {
                    read.add(&[start, rest].concat());
                }
            }
        }
        for template in definitions.files.loaded_templates() {
            template.each_variable_read(&mut |path| read.add(path));
        }
        read
    }
}

#[derive(Default)]
struct Scan<'p> {
    /// Each run of a name and literal keys, as in `host.vars.app["port"]`.
    chains: Vec<Vec<&'p str>>,
    /// For `let app = vars.app`, the paths in `vars` that the name stands for.
    aliases: HashMap<&'p str, Vec<Vec<&'p str>>>,
    computes_template_path: bool,
}

impl<'p> Scan<'p> {
    fn statements(&mut self, statements: &'p [Statement]) {
        each_statement(statements, &mut |statement| match &statement.kind {
            StatementKind::Resource(resource) => {
                self.expr(&resource.name);
                resource
                    .attributes
                    .iter()
                    .for_each(|attribute| self.expr(&attribute.value));
            }
            StatementKind::Let { name, value } => self.binding(&name.text, value),
            StatementKind::If { branches, .. } => branches
                .iter()
                .for_each(|(condition, _)| self.expr(condition)),
            StatementKind::For { each, .. } => self.expr(&each.over),
            StatementKind::On { hosts: value, .. }
            | StatementKind::Output { value, .. }
            | StatementKind::Part { value, .. }
            | StatementKind::Project { name: value } => self.expr(value),
            StatementKind::State(state) => {
                self.parameters(&state.parameters);
                self.statements(&state.body.statements);
            }
            StatementKind::Function(function) => {
                self.parameters(&function.parameters);
                self.expr(&function.body);
            }
            StatementKind::Test(test) => self.statements(&test.body.statements),
            StatementKind::Type { ty, .. } => self.ty(ty),
            StatementKind::Assert { condition, message } => {
                [condition, message].iter().for_each(|it| self.expr(it))
            }
            StatementKind::Import { .. } | StatementKind::Broken => {}
        });
    }

    fn parameters(&mut self, parameters: &'p [Parameter]) {
        for parameter in parameters {
            self.ty(&parameter.ty);
            parameter
                .default
                .iter()
                .for_each(|default| self.expr(default));
        }
    }

    /// The fields of a record type can have defaults.
    fn ty(&mut self, ty: &'p TypeExpr) {
        match &ty.kind {
            TypeKind::Named { arguments, .. } => {
                for argument in arguments {
                    if let TypeArgument::Type(inner) = argument {
                        self.ty(inner);
                    }
                }
            }
            TypeKind::Record(fields) => self.parameters(fields),
            TypeKind::Optional(inner) => self.ty(inner),
            TypeKind::Union(members) => members.iter().for_each(|member| self.ty(member)),
        }
    }

    /// Giving a part of `vars` a name, or merging it with defaults, does not read it yet.
    fn binding(&mut self, name: &'p str, value: &'p Expr) {
        match &value.kind {
            ExprKind::Parenthesised(inner) => self.binding(name, inner),
            ExprKind::Binary {
                operator: BinaryOperator::Default,
                left,
                right,
            } => {
                self.binding(name, left);
                self.binding(name, right);
            }
            ExprKind::Call {
                function,
                arguments,
                module: None,
            } if &*function.text == "merge" => {
                arguments
                    .iter()
                    .for_each(|argument| self.binding(name, argument));
            }
            _ => {
                let chain = self.chain(value);
                match chain.as_slice() {
                    ["vars", path @ ..] if name == "vars" && path.is_empty() => {}
                    ["vars", path @ ..] if name != "vars" => {
                        self.aliases.entry(name).or_default().push(path.to_vec())
                    }
                    _ => self.chains.push(chain),
                }
            }
        }
    }

    fn expr(&mut self, expr: &'p Expr) {
        let chain = self.chain(expr);
        if !chain.is_empty() {
            self.chains.push(chain);
        }
    }

    /// The names and literal keys that `expr` ends in. Its other parts are scanned.
    fn chain(&mut self, expr: &'p Expr) -> Vec<&'p str> {
        match &expr.kind {
            ExprKind::Name(name) => return vec![name],
            ExprKind::Parenthesised(inner) => return self.chain(inner),
            ExprKind::Field { of, name } => return self.chain_to(of, &name.text),
            ExprKind::Index { of, index } => {
                if let ExprKind::String(key) = &index.kind {
                    return self.chain_to(of, key);
                }
            }
            ExprKind::Binary {
                operator: BinaryOperator::In,
                left,
                right,
            } => {
                if let ExprKind::String(key) = &left.kind {
                    let tested = self.chain_to(right, key);
                    self.chains.push(tested);
                    return Vec::new();
                }
            }
            ExprKind::Call {
                function,
                arguments,
                module: None,
            } if matches!(&*function.text, "template" | "jinja") => {
                let is_literal = arguments
                    .first()
                    .is_some_and(|path| matches!(path.kind, ExprKind::String(_)));
                self.computes_template_path |= !is_literal;
            }
            _ => {}
        }
        expr.parts().into_iter().for_each(|part| self.expr(part));
        Vec::new()
    }

    fn chain_to(&mut self, container: &'p Expr, key: &'p str) -> Vec<&'p str> {
        let mut chain = self.chain(container);
        chain.push(key);
        chain
    }
}
