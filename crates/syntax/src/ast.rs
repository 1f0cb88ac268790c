//! The syntax tree. Spans are byte ranges of the source, so the formatter can copy literals as they were written.

use std::sync::Arc;
use std::time::Duration;

use kst_core::{Diagnostic, Span};

#[derive(Debug, Clone)]
pub struct File {
    pub statements: Vec<Statement>,
    /// Every comment, in order, with its `#`.
    pub comments: Vec<Span>,
}

impl File {
    /// Whether it holds nothing but imports without `as`. Importing it then offers what they define.
    pub fn is_index(&self) -> bool {
        let is_open_import = |statement: &Statement| {
            matches!(statement.kind, StatementKind::Import { alias: None, .. })
        };
        self.statements.iter().all(is_open_import)
    }
}

#[derive(Debug, Clone)]
pub struct Name {
    pub text: Arc<str>,
    pub span: Span,
}

#[derive(Debug, Clone)]
pub struct Block {
    pub statements: Vec<Statement>,
    pub span: Span,
}

#[derive(Debug, Clone)]
pub struct Statement {
    pub kind: StatementKind,
    pub span: Span,
}

#[derive(Debug, Clone)]
pub enum StatementKind {
    Resource(Resource),
    Let {
        name: Name,
        value: Arc<Expr>,
    },
    If {
        branches: Vec<(Arc<Expr>, Block)>,
        otherwise: Option<Block>,
    },
    For {
        each: Each,
        body: Block,
    },
    On {
        hosts: Arc<Expr>,
        body: Block,
    },
    /// The path is a string without interpolation.
    Import {
        path: Name,
        alias: Option<Name>,
    },
    /// A `state` or a `kind`.
    State(Arc<State>),
    Function(Arc<Function>),
    Test(Arc<Test>),
    /// A part of a kind, such as `observe { … }` or `current = …`, or the `given` of a test.
    Part {
        name: Name,
        value: Arc<Expr>,
    },
    Output {
        name: Name,
        value: Arc<Expr>,
    },
    Type {
        name: Name,
        ty: Arc<TypeExpr>,
    },
    Assert {
        condition: Arc<Expr>,
        message: Arc<Expr>,
    },
    Project {
        name: Arc<Expr>,
    },
    /// Text that did not parse. Its error has been reported.
    Broken,
}

/// `file "/x" { … }` or `k8s.server "main" { … }`.
#[derive(Debug, Clone)]
pub struct Resource {
    pub kind: Qualified,
    pub name: Arc<Expr>,
    pub attributes: Vec<Attribute>,
    /// From brace to brace.
    pub body: Span,
    /// Parts of the body that did not parse. With any, an attribute that seems missing may not be.
    pub broken: Vec<Span>,
}

/// `name`, or `module.name`.
#[derive(Debug, Clone)]
pub struct Qualified {
    pub module: Option<Name>,
    pub name: Name,
}

#[derive(Debug, Clone)]
pub struct Attribute {
    pub name: Name,
    pub value: Arc<Expr>,
}

/// `item in over`, or `key, item in over`.
#[derive(Debug, Clone)]
pub struct Each {
    pub key: Option<Name>,
    pub item: Name,
    pub over: Arc<Expr>,
}

#[derive(Debug, Clone)]
pub struct State {
    pub doc: Option<String>,
    pub name: Name,
    pub parameters: Vec<Parameter>,
    pub body: Block,
    /// Whether it is written with `kind`, and so has parts in place of resources.
    pub is_kind: bool,
}

impl State {
    pub fn keyword(&self) -> &'static str {
        if self.is_kind { "kind" } else { "state" }
    }
}

#[derive(Debug, Clone)]
pub struct Function {
    pub doc: Option<String>,
    pub name: Name,
    pub parameters: Vec<Parameter>,
    pub result: Option<Arc<TypeExpr>>,
    pub body: Arc<Expr>,
}

#[derive(Debug, Clone)]
pub struct Test {
    /// A string without interpolation.
    pub name: Name,
    pub body: Block,
}

impl Test {
    /// Whether the mistake is in this test.
    pub fn holds(&self, diagnostic: &Diagnostic) -> bool {
        let (body, place) = (self.body.span, diagnostic.labels.first());
        place.is_some_and(|it| {
            it.span.file == body.file && body.range().contains(&it.span.range().start)
        })
    }

    pub fn is_meant_to_fail(&self) -> bool {
        let Some(ExprKind::Map(entries)) = self.body.part("given").map(|given| &given.kind) else {
            return false;
        };
        entries
            .iter()
            .any(|(key, _)| matches!(&key.kind, ExprKind::String(key) if &**key == "fails"))
    }
}

/// A parameter of a state or a function, or a field of a record type.
#[derive(Debug, Clone)]
pub struct Parameter {
    pub doc: Option<String>,
    pub name: Name,
    pub ty: Arc<TypeExpr>,
    pub default: Option<Arc<Expr>>,
    pub span: Span,
}

#[derive(Debug, Clone)]
pub struct TypeExpr {
    pub kind: TypeKind,
    pub span: Span,
}

#[derive(Debug, Clone)]
pub enum TypeKind {
    /// `String`, `List(T)`, `Int(1, 64)`, `Ref(file)`, `k8s.Role`.
    Named {
        name: Qualified,
        arguments: Vec<TypeArgument>,
    },
    Record(Vec<Parameter>),
    Optional(Arc<TypeExpr>),
    Union(Vec<Arc<TypeExpr>>),
}

#[derive(Debug, Clone)]
pub enum TypeArgument {
    /// Also the kind in `Ref(kind)`.
    Type(Arc<TypeExpr>),
    /// An int, perhaps negated, or a string.
    Literal(Arc<Expr>),
}

#[derive(Debug, Clone)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Debug, Clone)]
pub enum ExprKind {
    Null,
    Bool(bool),
    /// May be written with leading zeros (`0644`); the span gives the digits.
    Int(i64),
    Duration(Duration),
    /// Any string without interpolation, with escapes, indentation and CRLF resolved.
    String(Arc<str>),
    Interpolation(Vec<Piece>),
    Name(Arc<str>),
    List(Vec<Arc<Expr>>),
    /// A key is a string; a bare key is a [`ExprKind::String`] too.
    Map(Vec<(Arc<Expr>, Arc<Expr>)>),
    ListFor {
        item: Arc<Expr>,
        each: Box<Each>,
        filter: Option<Arc<Expr>>,
    },
    MapFor {
        key: Arc<Expr>,
        value: Arc<Expr>,
        each: Box<Each>,
        filter: Option<Arc<Expr>>,
    },
    Field {
        of: Arc<Expr>,
        name: Name,
    },
    /// Also a reference, when `of` names a kind or a state.
    Index {
        of: Arc<Expr>,
        index: Arc<Expr>,
    },
    Call {
        /// The `web` of `web.backend(…)`.
        module: Option<Name>,
        function: Name,
        arguments: Vec<Arc<Expr>>,
    },
    At {
        reference: Arc<Expr>,
        host: Arc<Expr>,
    },
    Unary {
        operator: UnaryOperator,
        operand: Arc<Expr>,
    },
    Binary {
        operator: BinaryOperator,
        left: Arc<Expr>,
        right: Arc<Expr>,
    },
    If {
        condition: Arc<Expr>,
        then: Arc<Expr>,
        otherwise: Arc<Expr>,
    },
    Parenthesised(Arc<Expr>),
    /// Text that did not parse. Its error has been reported.
    Broken,
}

#[derive(Debug, Clone)]
pub enum Piece {
    Text(Arc<str>),
    Expr(Arc<Expr>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UnaryOperator {
    Not,
    Negate,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BinaryOperator {
    Multiply,
    Divide,
    Remainder,
    Add,
    Subtract,
    Default,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    And,
    Or,
}

impl Block {
    /// The first part of this name.
    pub fn part(&self, wanted: &str) -> Option<&Arc<Expr>> {
        self.statements
            .iter()
            .find_map(|statement| match &statement.kind {
                StatementKind::Part { name, value } if *name.text == *wanted => Some(value),
                _ => None,
            })
    }
}
